"""Counts to readings: in floats. A node does the same in integers, from the same figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcanode.alarms import Absence
from pcanode.errors import UserError
from pcanode.model import MISSING, READING_LIMIT, Floats

_KELVIN = 273.15
_MAX_SEGMENTS = 128
_PRODUCT_LIMIT = 1 << 30
_WIDEST_SHIFT = 14  # of a straight piece, whose rise times its length is within that


@dataclass(frozen=True)
class Curve:
    """Straight pieces between knots 2^shift counts apart. A count outside it is missing."""

    low: int
    span: int
    shift: int
    knots: tuple[int, ...]
    per_unit: float  # what one unit of a knot is worth
    beyond: tuple[Absence, Absence]  # what a count below it means, and one above
    milliamps: float = 0.0  # through a thermistor's divider, at 25 degC

    @classmethod
    def straight(cls, low: int, high: int, per_count: float) -> "Curve":
        """It leaves the counts from `low` to `high` as they are."""
        knots = range(low, high + 1 + (1 << _WIDEST_SHIFT), 1 << _WIDEST_SHIFT)
        beyond = Absence.UNDER, Absence.OVER
        return cls(low, high - low, _WIDEST_SHIFT, tuple(knots), per_count, beyond)

    @property
    def is_straight(self) -> bool:
        return Absence.UNDER in self.beyond

    @property
    def words(self) -> tuple[int, ...]:
        """As settings.py holds it."""
        return self.low, self.span, self.shift, *map(int, self.beyond), *self.knots

    @property
    def counts(self) -> NDArray[np.int64]:
        return self.low + (np.arange(len(self.knots), dtype=np.int64) << self.shift)

    def values(self, counts: Floats) -> Floats:
        inside = (counts >= self.low) & (counts <= self.low + self.span)
        return np.where(inside, np.interp(counts, self.counts, self.knots), np.nan)


@dataclass(frozen=True)
class Thermistor:
    """An NTC in a divider with a fixed resistor, by the beta equation."""

    r25: float
    beta: float
    resistor: float
    to_ground: bool  # else the thermistor goes to the supply, and the resistor to ground
    supply: float
    celsius_range: tuple[float, float]

    def volts(self, celsius: Floats) -> Floats:
        ohms = self.r25 * np.exp(self.beta * (1 / (celsius + _KELVIN) - 1 / (25 + _KELVIN)))
        return self.supply * (ohms if self.to_ground else self.resistor) / (ohms + self.resistor)

    def celsius(self, volts: Floats) -> Floats:
        ratio = volts / (self.supply - volts)
        ohms = self.resistor * (ratio if self.to_ground else 1 / ratio)
        return 1 / (1 / (25 + _KELVIN) + np.log(ohms / self.r25) / self.beta) - _KELVIN

    def curve(self, volts_per_count: float, trusted: tuple[float, float]) -> Curve:
        """In degC, where both the thermistor and the converter can be trusted."""
        ends = np.sort(self.volts(np.array(self.celsius_range)))
        # Near a rail, a converter's offset could pass off an open or a short as a reading.
        lowest = max(ends[0], trusted[0], 0.015 * self.supply)
        highest = min(ends[1], trusted[1], 0.985 * self.supply)
        low = int(np.ceil(lowest / volts_per_count))
        span = int(highest / volts_per_count) - low
        readable = np.ptp(self.celsius(np.array([lowest, highest]))) if span >= 16 else 0
        if readable < np.ptp(self.celsius_range) / 5:
            raise UserError("is mostly outside the ADC's reach; choose a resistor near r25")
        shift = (
            (round((trusted[1] - trusted[0]) / volts_per_count) - 1) // _MAX_SEGMENTS
        ).bit_length()
        offsets = np.arange((span >> shift) + 2) << shift
        degrees = self.celsius((low + np.minimum(offsets, span)) * volts_per_count)
        # The last knot lies past the end, so it continues the last piece.
        last_piece = span - offsets[-2]
        if last_piece:
            degrees[-1] = degrees[-2] + (degrees[-1] - degrees[-2]) * (1 << shift) / last_piece
        steepest = np.abs(np.diff(degrees)).max() * (1 << shift)
        bits = min(14, int(np.log2(_PRODUCT_LIMIT / steepest)))
        knots = np.rint(degrees * 2.0**bits).astype(int)
        below, above = Absence.SHORTED, Absence.OPEN
        beyond = (below, above) if self.to_ground else (above, below)
        milliamps = 1000 * self.supply / (self.r25 + self.resistor)
        return Curve(low, span, shift, tuple(knots.tolist()), 2.0**-bits, beyond, milliamps)


@dataclass(frozen=True)
class Channel:
    """reading = gain * value + offset; the value is the count, or the curve's at the count."""

    name: str
    unit: str
    gain: float
    offset: float = 0.0
    curve: Curve | None = None

    def readings(self, counts: Floats) -> Floats:
        return self.gain * (self.curve.values(counts) if self.curve else counts) + self.offset

    @property
    def resolution(self) -> float:
        """The smallest change worth writing down."""
        return abs(self.gain) * (2 if self.curve and not self.curve.is_straight else 0.02)

    def why_missing(self, count: float) -> Absence | None:
        """For a count that gave no reading."""
        if self.curve is None or np.isnan(count):
            return None
        return self.curve.beyond[bool(count >= self.curve.low)]

    def counts(self, readings: Floats) -> NDArray[np.int32]:
        """The counts that come nearest to these readings; MISSING for NaN."""
        values = (readings - self.offset) / self.gain
        if curve := self.curve:
            order = np.argsort(curve.knots)
            values = np.interp(values, np.array(curve.knots)[order], curve.counts[order])
            values = values.clip(curve.low, curve.low + curve.span)
        values = np.rint(values).clip(1 - READING_LIMIT, READING_LIMIT - 1)
        return np.nan_to_num(values, nan=MISSING).astype(np.int32)


def readings(channels: Sequence[Channel], counts: Floats) -> Floats:
    """A table of counts, NaN where missing, in the channels' units."""
    return np.column_stack([channel.readings(counts[:, c]) for c, channel in enumerate(channels)])


def counts(channels: Sequence[Channel], table: Floats) -> NDArray[np.int32]:
    return np.column_stack([channel.counts(table[:, c]) for c, channel in enumerate(channels)])
