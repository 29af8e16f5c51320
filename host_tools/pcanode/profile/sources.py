"""The [source] section of a profile: which driver reads the sensors, and how they are wired."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pcanode.errors import UserError
from pcanode.profile.pins import Pins
from pcanode.profile.section import Section, optional, setting
from pcanode.profile.user_code import UserCode, UserCodeSection
from pcanode.profile.values import choice, gpio, integer, number, one_of, several, unread
from pcanode.quantities import BUS_HERTZ, HERTZ, MICROSECONDS, VOLTS

_MAX_OVERSAMPLE = 64
_MAX_INPUTS = 256
_12_BIT_CODES = 0, 4094  # the top code stands for any higher voltage too
_RP2040_CODES = -17, 4094 + 17  # as its driver corrects them
_ADS1115_RANGES = (6.144, 4.096, 2.048, 1.024, 0.512, 0.256)  # by the value of the PGA field
_ADS1115_RATES = (8, 16, 32, 64, 128, 250, 475, 860)  # by the value of the DR field
_ADS1115_SINGLE_SHOT_NO_COMPARATOR = 0x0103


@dataclass(frozen=True)
class Source:
    driver: str  # a module of node.sources
    settings: Mapping[str, object]  # the arguments of its Source
    scan_seconds: float  # no scan is quicker than this
    faster: str  # what would shorten it
    unit: str  # of count * per_count
    per_count: float
    volts: tuple[float, float] | None = None  # where an analog input can be trusted
    supply: float = 3.3  # of a thermistor's divider, unless the profile says otherwise
    counts: tuple[int, int] | None = None  # beyond these, its converter clips or bends
    user_code: UserCode | None = None
    unfinished: str = ""  # what the profile must still be given, with doctor's help


class _Driver(Section):
    kind = setting(unread)

    def source(self, pins: Pins, count: int, directory: Path) -> Source:
        raise NotImplementedError


class _NumberedInputs(_Driver):
    inputs = optional(several(integer(0, _MAX_INPUTS - 1)))

    def chosen_inputs(self, count: int, available: int) -> tuple[int, ...]:
        """Each channel's input; by default the first ones, in order."""
        if count > available:
            problem = f"has {available} inputs for {count} channels"
            raise self.error("the wiring", f"{problem}; add pins or chips, or remove names")
        inputs = range(count) if self.inputs is None else self.inputs
        if not len(set(inputs)) == len(inputs) == count:
            raise self.error("inputs", f"must list {count} different inputs, one a channel")
        if max(inputs) >= available:
            raise self.error("inputs", f"must be from 0 to {available - 1}, not {max(inputs)}")
        return tuple(inputs)


class _Adc(_NumberedInputs):
    adc_pins = setting(several(gpio, 1, 20))
    oversample = setting(integer(1, _MAX_OVERSAMPLE), 1)
    reference = setting(number(1.8, 3.6, VOLTS), 3.3)
    select_pins: tuple[int, ...] = ()  # these two are settings only of a multiplexer
    settle_us = 0

    def source(self, pins: Pins, count: int, directory: Path) -> Source:
        select_pins, adc_pins = pins.outputs(self, "select_pins"), pins.analog(self, "adc_pins")
        board, bits = pins.board, len(select_pins)
        inputs = self.chosen_inputs(count, len(adc_pins) << bits)
        settings: dict[str, object] = {
            "adc_pins": adc_pins,
            "select_pins": select_pins,
            "inputs": inputs,
            "settle_us": self.settle_us,
            "oversample": self.oversample,
        }
        if board.chip != "RP2040":
            settings["microvolts"] = board.is_esp32
        per_count = (256e-6 if board.is_esp32 else self.reference / 4096) / self.oversample
        if board.is_esp32:
            low, high = (round(volts / per_count) for volts in board.linear_volts)
        else:
            codes = _RP2040_CODES if board.chip == "RP2040" else _12_BIT_CODES
            low, high = (code * self.oversample for code in codes)
        return Source(
            "analog_rp2040" if board.chip == "RP2040" else "analog",
            settings,
            count * (self.settle_us + self.oversample * (20 if board.is_esp32 else 2)) * 1e-6,
            "lower oversample or settle_us" if bits else "lower oversample",
            "V",
            per_count,
            board.linear_volts if board.is_esp32 else (0.0, self.reference),
            self.reference,
            (low, high),
        )


class _Mux(_Adc):
    select_pins = setting(several(gpio, 1, 6))
    settle_us = setting(integer(0, 10_000, MICROSECONDS), 10)


class _Ads1115(_NumberedInputs):
    sda = setting(gpio)
    scl = setting(gpio)
    addresses = setting(several(integer(0, 127)), (0x48,))
    full_scale = setting(one_of(_ADS1115_RANGES, VOLTS), 4.096)
    data_rate = setting(one_of(_ADS1115_RATES, HERTZ), 128)
    bus_hz = setting(integer(10_000, 400_000, BUS_HERTZ), 400_000)

    def source(self, pins: Pins, count: int, directory: Path) -> Source:
        sda, scl = pins.output(self, "sda"), pins.output(self, "scl")
        bus = sda >> 1 & 1 if pins.board.is_rp2 else 0
        if pins.board.is_rp2:
            pins.require(self, "sda", range(0, 30, 2))
            pins.require(self, "scl", range(1 + 2 * bus, 30, 4))
        if len({0x48, 0x49, 0x4A, 0x4B}.intersection(self.addresses)) < len(self.addresses):
            raise self.error("addresses", "must be different ones of 0x48, 0x49, 0x4A and 0x4B")
        inputs = self.chosen_inputs(count, 4 * len(self.addresses))
        gain, rate = _ADS1115_RANGES.index(self.full_scale), _ADS1115_RATES.index(self.data_rate)
        settings = {
            "bus": bus,
            "bus_hz": self.bus_hz,
            "sda": sda,
            "scl": scl,
            "addresses": self.addresses,
            "inputs": inputs,
            "setup": gain << 9 | rate << 5 | _ADS1115_SINGLE_SHOT_NO_COMPARATOR,
            "conversion_us": round(1e6 / self.data_rate),
        }
        seconds = len({n & 3 for n in inputs}) / self.data_rate
        per_count, volts = self.full_scale / 32768, (0.0, self.full_scale)
        return Source("ads1115", settings, seconds, "raise data_rate", "V", per_count, volts)


class _Mcp3208(_NumberedInputs):
    sck = setting(gpio)
    mosi = setting(gpio)
    miso = setting(gpio)
    cs_pins = setting(several(gpio, 1, 2))
    oversample = setting(integer(1, _MAX_OVERSAMPLE), 1)
    reference = setting(number(0.25, 5.5, VOLTS), 3.3)
    bus_hz = setting(integer(10_000, 2_000_000, BUS_HERTZ), 1_000_000)

    def source(self, pins: Pins, count: int, directory: Path) -> Source:
        # An ESP32's input-only pins lack the pull-up that MISO needs.
        sck, mosi, miso = (pins.output(self, key) for key in ("sck", "mosi", "miso"))
        bus = sck >> 3 & 1 if pins.board.is_rp2 else 1
        if pins.board.is_rp2:
            pins.require(self, "sck", range(2, 30, 4))
            pins.require(self, "mosi", (n for n in range(3, 30, 4) if n >> 3 & 1 == bus))
            pins.require(self, "miso", (n for n in range(0, 30, 4) if n >> 3 & 1 == bus))
        settings = {
            "bus": bus,
            "bus_hz": self.bus_hz,
            "sck": sck,
            "mosi": mosi,
            "miso": miso,
            "cs_pins": pins.outputs(self, "cs_pins"),
            "inputs": self.chosen_inputs(count, 8 * len(self.cs_pins)),
            "oversample": self.oversample,
        }
        seconds = count * self.oversample * 24 / self.bus_hz
        per_count, volts = self.reference / 4096 / self.oversample, (0.0, self.reference)
        counts = 0, _12_BIT_CODES[1] * self.oversample
        faster = "lower oversample"
        return Source(
            "mcp3208", settings, seconds, faster, "V", per_count, volts, self.reference, counts
        )


def _probe_id(typed: object) -> str:
    """From 16 hex digits in the order of the wire, or reversed as ESPHome prints them."""
    digits = re.sub(r"0x|[\s:,-]", "", str(typed).lower())
    rom = bytes.fromhex(digits) if re.fullmatch(r"[0-9a-f]{16}", digits) else b""
    for candidate in (rom, rom[::-1]):
        if candidate[:1] == b"\x28" and not _crc8(candidate):
            return candidate.hex()
    raise UserError(f"has {typed!r}, no DS18B20's id; copy it from `pcanode doctor`")


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x8C if crc & 1 else 0)
    return crc


class _Ds18b20(_Driver):
    pin = setting(gpio)
    ids = setting(several(_probe_id), ())

    def source(self, pins: Pins, count: int, directory: Path) -> Source:
        if self.ids and not len(self.ids) == len(set(self.ids)) == count:
            raise self.error("ids", f"must list {count} different probes, one a channel")
        advice = "ids in [source] is empty; `pcanode doctor --board` lists them"
        return Source(
            "ds18b20",
            {"pin": pins.output(self, "pin"), "ids": self.ids or ("00" * 8,) * count},
            0.75 + 0.011 * count,  # a conversion, then two resets and 19 bytes for each probe
            "use thermistors",
            "degC",
            1 / 16,
            unfinished="" if self.ids else advice,
        )


class _Custom(UserCodeSection, _NumberedInputs):
    resolution = setting(number(1e-20, 1e20), 1e-4)

    def source(self, pins: Pins, count: int, directory: Path) -> Source:
        code = self.user_code(directory, "user_source", "read")
        inputs, per_count = self.chosen_inputs(count, _MAX_INPUTS), self.resolution
        settings = {"inputs": inputs, "counts_per_unit": 1 / per_count}
        return Source(
            "custom", settings, 0, "make its read() quicker", "", per_count, user_code=code
        )


_KINDS: dict[str, type[_Driver]] = {
    "adc": _Adc,
    "mux": _Mux,
    "ads1115": _Ads1115,
    "mcp3208": _Mcp3208,
    "ds18b20": _Ds18b20,
    "custom": _Custom,
}


class _Kind(Section):
    kind = optional(choice(_KINDS))


def read_source(values: object, pins: Pins, count: int, directory: Path) -> Source:
    section = _Kind(values, "[source]", partial=True)
    if section.kind is None:
        raise section.error("kind", f"is missing; add one of {', '.join(_KINDS)}")
    return section.kind(values, section.title).source(pins, count, directory)
