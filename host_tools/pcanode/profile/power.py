"""The [power] section of a profile: the sensors' supply, the battery and sleep."""

from dataclasses import dataclass

from pcanode.errors import UserError
from pcanode.profile.chips import Board
from pcanode.profile.pins import Pins, listed
from pcanode.profile.section import Section, optional, setting
from pcanode.profile.values import choice, gpio, integer, number
from pcanode.quantities import MICROSECONDS, SECONDS, VOLTS, duration

_MILLIAMP_HOURS = {"": 1.0, "mah": 1.0, "ah": 1000.0}
_MICROAMPS = {"": 1.0, "ua": 1.0, "µa": 1.0, "μa": 1.0, "ma": 1000.0}
_SLEEP = {name: name for name in ("auto", "light", "deep", "off")}
_SHORTEST_SLEEPING_PERIOD = 0.1
_SHORTEST_DEEP_SLEEP = 10.0  # seconds; waking takes up to three


@dataclass(frozen=True)
class Power:
    sensors: tuple[int, int, int] | None = None  # the pin, its level for on, microseconds to settle
    gauge: tuple[int, float, int] | None = None  # the arguments of the node's Battery
    capacity: float | None = None  # mAh
    board_microamps: float = 0.0
    sleeps: bool = False
    deep_from: float = 0.0  # the shortest wait, in seconds, that is spent in deep sleep; 0 for none
    listen: float = 0.0


class _Power(Section):
    sensor_pin = optional(gpio)
    sensor_level = setting(choice({"high": 1, "low": 0}), 1)
    sensor_settle = setting(integer(0, 5_000_000, MICROSECONDS), 10_000)
    battery = optional(number(10, 1e7, _MILLIAMP_HOURS))
    battery_pin = optional(gpio)
    battery_divider = setting(number(1, 20), 2.0)
    battery_low = setting(number(1, 30, VOLTS), 3.5)
    board_current = setting(number(0, 1e6, _MICROAMPS), 10.0)
    sleep = optional(choice({**_SLEEP, "true": "auto", "on": "auto", "false": "off"}))
    listen = setting(number(0, 3600, SECONDS), 30.0)


def read_power(values: object, pins: Pins, period: float, alarm_pin: int | None) -> Power:
    section, board = _Power(values, "[power]"), pins.board
    sensors = None
    if section.sensor_pin is not None:
        sensors = pins.output(section, "sensor_pin"), section.sensor_level, section.sensor_settle
        if section.sensor_settle / 1e6 >= period:
            raise section.error("sensor_settle", f"must be under the period, {duration(period)}")
    for key in section.given:
        owner = key.partition("_")[0] + "_pin"
        if "_" in key and getattr(section, owner, 0) is None:
            raise section.error(key, f"has no effect without {owner}; add that")
    sleep = section.sleep or ("auto" if section.battery else "off")
    if sleep != "off" and board.is_unix:
        raise section.error("sleep", 'is for boards; set sleep = "off"')
    if sleep != "off" and period < _SHORTEST_SLEEPING_PERIOD:
        raise section.error(
            "sleep", 'needs a rate of 10 Hz or less; lower it, or set sleep = "off"'
        )
    deep_from = _deep_from(section, sleep, board, period)
    if deep_from and alarm_pin is not None and alarm_pin not in board.rtc_pins:
        raise UserError(
            f"alarm_pin {alarm_pin} cannot hold its level in deep sleep; "
            f"use {listed(set(board.rtc_pins) & set(board.pins))}"
        )
    gauge = _gauge(section, pins)
    drawn = section.board_current
    return Power(sensors, gauge, section.battery, drawn, sleep != "off", deep_from, section.listen)


def _deep_from(section: _Power, sleep: str, board: Board, period: float) -> float:
    if sleep == "deep" and not board.is_esp32:
        raise section.error(
            "sleep", f'cannot be deep on {board.name}, where it saves nothing; use "light"'
        )
    if sleep == "deep" and period <= 2 * _SHORTEST_DEEP_SLEEP:
        raise section.error("sleep", 'cannot be deep at a period of 20 s or less; use "auto"')
    pays_from = board.currents.deep_sleep_pays_from
    if sleep == "auto" and period > pays_from:
        return pays_from
    return _SHORTEST_DEEP_SLEEP if sleep == "deep" else 0.0


def _gauge(section: _Power, pins: Pins) -> tuple[int, float, int] | None:
    if section.battery_pin is None:
        return None
    (pin,) = pins.analog(section, "battery_pin")
    if section.battery_low / section.battery_divider > (top := pins.board.linear_volts[1]):
        raise section.error("battery_divider", f"leaves the pin over {top} V; use a larger one")
    return pin, section.battery_divider, round(1000 * section.battery_low)
