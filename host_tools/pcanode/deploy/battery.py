"""How long a battery lasts, from the times measured on a board and its makers' currents."""

from collections.abc import Iterator
from typing import NamedTuple

from pcanode import wire
from pcanode.deploy import airtime
from pcanode.deploy.session import Session
from pcanode.deploy.staging import Stage
from pcanode.model import Model
from pcanode.profile import Profile
from pcanode.profile.chips import BOOT_SECONDS
from pcanode.quantities import DAY, duration
from pcanode.text import table

_TIMEOUT_S = 60
_JUMP_SHARE = 0.02  # of samples, that load the pipeline for a jump: see benchmarks/battery.py
_USABLE = 0.85  # of the capacity; the rest goes to self-discharge, or is left at the cut-off
_LIGHT_SLEEP_S, _LIGHT_WAKE_S = 4, 0.002  # the watchdog limits one light sleep
_WIFI_MA, _WIFI_CONNECTION_S = 100, 3
_MODEM_SENDING_MA, _MODEM_LISTENING_MA, _MODEM_ASLEEP_MA = 111, 6.7, 0.0021
_MODEM_LISTENING_S = 0.5
_MODEM_COMMAND_S, _MODEM_BYTE_S = 0.33, 0.0021  # the board is awake for the commands, at 9,600 baud


class Drain(NamedTuple):
    name: str
    milliamps: float
    seconds: float  # a day

    @property
    def microamps(self) -> float:
        """On average."""
        return 1000 * self.milliamps * self.seconds / DAY


class WakeTimes(NamedTuple):
    """The seconds that the node's code takes at a wake from deep sleep, without the sample."""

    short_path: float = 0.0
    pipeline: float = 0.0  # what a wake that loads the pipeline takes in addition


def time_wakes(profile: Profile, session: Session, stage: Stage) -> WakeTimes:
    """Time the staged node on its board, if it sleeps deeply."""
    if not profile.power.deep_from:
        return WakeTimes()
    session.leftovers.append("pcanode-sleep.bin")
    times_us = stage.follow("service.wake_timing", f"time_wakes({stage.is_bundled})", _TIMEOUT_S)
    return WakeTimes(*(time_us / 1e6 for time_us in times_us))


def compute_mean_wake(profile: Profile, model: Model, wakes: WakeTimes) -> float:
    """Return the seconds from a wake to the next deep sleep, on average and without the sample."""
    if not profile.power.deep_from:
        return 0.0
    batch_share = 1 / _get_batch_size(profile, model)
    pipeline_share = batch_share + (1 - batch_share) * _JUMP_SHARE
    return BOOT_SECONDS + wakes.short_path + pipeline_share * wakes.pipeline


def _get_batch_size(profile: Profile, model: Model) -> float:
    if profile.link.kind == "lorawan":
        return max(DAY / profile.period / airtime.traffic(profile, model).uplinks, 1)
    return int(wire.framing(model, period=profile.period, **profile.link.framing)["batch"])


def drains(profile: Profile, model: Model, sample_s: float, wakes: WakeTimes) -> list[Drain]:
    currents, power, samples = profile.board.currents, profile.power, DAY / profile.period
    awake = [Drain("sampling", currents.awake, samples * sample_s)]
    if power.deep_from:
        awake += [
            Drain("waking", currents.awake, samples * compute_mean_wake(profile, model, wakes))
        ]
    elif power.sleeps:
        awake += [Drain("waking", currents.awake, DAY / _LIGHT_SLEEP_S * _LIGHT_WAKE_S)]
    others = [Drain("the board's other parts", power.board_microamps / 1000, DAY)]
    if profile.link.kind == "lorawan":
        day = airtime.traffic(profile, model)
        command_s = day.uplinks * _MODEM_COMMAND_S + day.payload_bytes * _MODEM_BYTE_S
        awake += [Drain("commanding the modem", currents.awake, command_s)]
        others += [
            Drain(f"sending at SF{airtime.USUAL_FACTOR}", _MODEM_SENDING_MA, day.seconds),
            Drain(
                "listening for the network", _MODEM_LISTENING_MA, day.uplinks * _MODEM_LISTENING_S
            ),
            Drain("the sleeping modem", _MODEM_ASLEEP_MA, DAY),
        ]
    elif profile.link.mqtt:
        connections = samples / _get_batch_size(profile, model)
        online = min(connections * _WIFI_CONNECTION_S, DAY) if power.sleeps else DAY
        awake += [Drain("Wi-Fi", _WIFI_MA, online)]
    if dividers := sum(c.curve.milliamps for c in profile.channels if c.curve):
        others += [Drain("the dividers", dividers, samples * sample_s if power.sensors else DAY)]
    rest = max(DAY - sum(drain.seconds for drain in awake), 0)
    if power.deep_from and currents.deep_sleep:
        return [*awake, *others, Drain("deep sleep", currents.deep_sleep, rest)]
    if power.sleeps:
        return [*awake, *others, Drain("light sleep", currents.light_sleep, rest)]
    return [*awake, *others, Drain("staying awake", currents.awake, rest)]


def life_seconds(capacity: float, found: list[Drain]) -> float:
    return 3600 * _USABLE * capacity * 1000 / sum(drain.microamps for drain in found)


def report(profile: Profile, model: Model, sample_s: float, wakes: WakeTimes) -> Iterator[str]:
    """Nothing for a node without a battery."""
    if not (capacity := profile.power.capacity):
        return
    found = sorted(drains(profile, model, sample_s, wakes), key=lambda drain: -drain.microamps)
    awake = sample_s + compute_mean_wake(profile, model, wakes)
    yield (
        f"Each sample keeps it awake for {duration(awake)} on average. {_USABLE:.0%} of "
        f"{capacity:,.0f} mAh should last {duration(life_seconds(capacity, found))}; "
        f"the largest drain is {found[0].name}. That assumes:"
    )
    rows = [
        [d.name, f"{d.milliamps:.3g}", f"{d.seconds:,.1f}", f"{d.microamps:,.1f}"] for d in found
    ]
    yield from table(["", "mA", "s a day", "uA on average"], rows)
    if not all(c.curve and c.curve.milliamps for c in profile.channels):
        yield "Sensors other than thermistors are left out: add their current to board_current"
