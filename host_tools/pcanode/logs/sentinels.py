"""Numbers that stand for no reading: infinity, declared values, and codes such as -9999."""

from collections.abc import Sequence

import numpy as np

from pcanode.logs.cells import parse_number
from pcanode.logs.notes import Note, Notes
from pcanode.logs.source import Floats, Options

# A sensor often reads these for real. A DS18B20 also reads 85 degC (185 degF) after power-up.
_PLAUSIBLE = [85, 185, 850, 888, 888.8, 99, 99.9, 99.99, 999, 999.9, 999.99, -9.9, -9.99, -9.999]
_PLAUSIBLE += [-50, -100, -150, -300, -500, -1000]
_DIGITS = ("99", "999", "9999", "99999", "999999", "9999999", "888", "8888", "88888", "7777")
_REPEATED = [float(f"{digits}e{power}") for digits in _DIGITS for power in range(-3, 3)]
_LIMITS = (-32768, -32767, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1)
_CODES = (
    *(*_PLAUSIBLE, 6999, 7999, 11111, -1111, -6999, -7999),
    *(code for code in _REPEATED if code > 1000),
    *(-code for code in _REPEATED if code > 50),
    *(limit / scale for limit in _LIMITS for scale in (1, 10, 100)),
    *(-127, -196.6, -200, -273, -273.1, -273.15),  # no DS18B20, in degC and degF; absolute zero
)
_OVERFLOW = 1e36  # instruments write 9.9e37, netCDF 9.97e36, and others float32's largest
_UNDERFLOW = -9.99e-29  # Sea-Bird's
_NEIGHBOUR_COUNT = 10
_MISSING = "Read {0:.10g} as missing in {{count}} of {{examples}}"
_CODE = (
    "Took {0:.10g} for a logger's code, not a reading, in {{count}} of {{examples}} (see --keep)"
)


class Sentinels:
    """Replaces these numbers with NaN in one pass over a log, and tests each code per channel."""

    def __init__(
        self, channels: Sequence[str], options: Options, declared: Sequence[str], notes: Notes
    ) -> None:
        self._channels, self._notes, self._keep = channels, notes, options.keep
        given = filter(None, map(parse_number, [*options.missing_cells, *declared]))
        self._missing = _add_float32([_UNDERFLOW, *(next(iter(n.values.values())) for n in given)])
        self._codes = _add_float32(_CODES)
        # Most channels span the small codes, which are therefore tested only as extremes.
        spanned = {*self._missing, *(code for code in self._codes if abs(code) > 10)}
        self._spanned = np.array(sorted(code for code in spanned if not 0 < -code < 1e-28))
        # The range of each channel's other readings so far, and the latest result for each code.
        self._low, self._high = np.full(len(channels), np.inf), np.full(len(channels), -np.inf)
        self._results: dict[tuple[int, float], bool] = {}

    def blank(self, block: Floats) -> None:
        """Put NaN in place of every number in the (n, d) `block` that is no reading."""
        low, high = np.fmin.reduce(block), np.fmax.reduce(block)
        is_suspect = self._spanned.searchsorted(low) < self._spanned.searchsorted(high, "right")
        is_suspect |= (block == _UNDERFLOW).any(axis=0) | np.isin(low, list(self._codes))
        with np.errstate(invalid="ignore", over="ignore"):  # NaN and infinity are suspect too
            is_suspect |= ~(high - low <= 2 * (self._high - self._low))
        for channel in np.flatnonzero(is_suspect).tolist():
            low[channel] = high[channel] = np.nan
            self._blank_channel(channel, block[:, channel])
        self._low, self._high = np.fmin(self._low, low), np.fmax(self._high, high)

    def _blank_channel(self, channel: int, readings: Floats) -> None:
        def blank_cells(is_blank: np.ndarray, template: str) -> None:
            note = Note(template, "cell", len(self._channels))
            self._notes.add(note, self._channels[channel], count=int(is_blank.sum()))
            readings[is_blank] = np.nan

        blank_cells(abs(readings) >= _OVERFLOW, "Read infinity as missing in {count} of {examples}")
        values, counts = np.unique(readings[~np.isnan(readings)], return_counts=True)
        is_suspect = np.isin(values, [*self._missing, *self._codes])
        if len(unlisted := values[~is_suspect]) > 2 * _NEIGHBOUR_COUNT:
            # So is any value that repeats at five times all others, unless the sensor is pinned.
            is_repeated = (counts >= 3) & (counts < len(readings) / 4)
            is_suspect |= is_repeated & (abs(values) > 5 * abs(unlisted[1:-1]).max())
        others, other_counts = values[~is_suspect], counts[~is_suspect]
        self._low[channel] = others.min(initial=self._low[channel])
        self._high[channel] = others.max(initial=self._high[channel])
        for value in values[is_suspect].tolist():
            if value in self._missing:
                blank_cells(readings == value, _MISSING.format(self._missing[value]))
            elif (code := self._codes.get(value, value)) not in self._keep:
                is_code = self._is_code(channel, value, readings, others, other_counts)
                self._results[channel, value] = is_code
                blank_cells((readings == value) & is_code, _CODE.format(code))

    def _is_code(
        self, channel: int, value: float, readings: Floats, others: Floats, counts: np.ndarray
    ) -> bool:
        """`others` are the block's distinct other values, and `counts` their frequencies."""
        low, high = self._low[channel], self._high[channel]
        is_stepped = len(others) < 3 and np.isin(readings, _PLAUSIBLE).any()  # like a set point
        if is_stepped or not len(others):  # too little in this block to decide
            is_far = not low - abs(value) / 10 <= value <= high + abs(value) / 10
            return self._results.get((channel, value), is_far and not is_stepped)
        nearest = np.argsort(abs(others - value))[:_NEIGHBOUR_COUNT]
        gap, reach = abs(others[nearest[[0, -1]]] - value)
        is_hit = readings == value
        count, is_in_range = np.count_nonzero(is_hit), low < value < high
        # A channel that ranges here has readings nearby, about as dense as those beyond them.
        is_unlikely = self._codes.get(value) not in _PLAUSIBLE and (count >= 3 or value < 0 <= low)
        if gap > abs(value) / 10 and gap > (1 if is_unlikely else 5) * (reach - gap):
            return bool(not is_in_range or count >= 3)
        # Amid real readings, a code is far more frequent than they, and comes by a jump.
        is_frequent = is_in_range and count >= max(20, 10 * counts[nearest].max())
        is_jump = abs(np.diff(readings))[is_hit[1:] != is_hit[:-1]] > reach
        return bool(is_frequent and 2 * np.count_nonzero(is_jump) > len(is_jump))


def _add_float32(values: Sequence[float]) -> dict[float, float]:
    """Map each value, and the number that float32 makes of it, to the value."""
    with np.errstate(over="ignore"):
        return {float(np.float32(v)): v for v in values} | {float(v): v for v in values}
