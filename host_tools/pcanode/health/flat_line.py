"""The flat line test, for exact readings. A node runs its own before the coder rounds them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode.health.priors import Priors
from pcanode.model import Floats

_RESTING_VALUES = (0, 100)  # a switched-off load, freezing water, saturated air
_RESTING_MARGIN = 0.01  # of the range, for the error of calibration
_NEAR_ROWS, _FAR_ROWS = 16, 512  # on each side of a run
_LIVELY_STEPS = 3  # of the resolution, from one reading to the next
_LONG_RUN_FACTOR = 6
_MIN_SWING_STEPS = 20


class Run(NamedTuple):
    """The rows from `start` to before `end` are stuck at `reading`."""

    channel: int
    start: int
    end: int
    reading: float


def find_flat_lines(readings: Floats, priors: Priors, min_rows: int = 8) -> Iterator[Run]:
    """Find the runs of one value in `readings`, (n, d), that a working sensor would not give.

    A run has at least `min_rows` readings, and three times as many as 98 % of the channel's runs.
    The channel is lively on both sides of it, or else the run is six times longer still and the
    channel swings by 20 steps in as many rows beside it, while the array is not calm.
    A reading may rest at 0, 100 or a limit of the sensor, if it got there by an ordinary change.
    """
    for channel in range(readings.shape[1]):
        rows = np.flatnonzero(~np.isnan(readings[:, channel]))
        values = readings[rows, channel]
        resting_values = [*_RESTING_VALUES, *(limit[channel] for limit in priors.sensor_range)]
        margin, resolution = (
            _RESTING_MARGIN * priors.like_range[channel],
            2 * priors.rounding[channel],
        )
        runs, min_length = _find_long_runs(values[1:] != values[:-1], min_rows)
        for start, end in runs:
            sides = _get_sides(values, start, end, _FAR_ROWS)
            changes = np.abs(np.concatenate([np.diff(side) for side in sides]))
            is_ordinary = start < 1 or changes[0] <= 3 * np.quantile(changes, 0.98)
            if is_ordinary and np.abs(values[start] - resting_values).min() <= margin:
                continue
            lively_count = sum(_is_lively(side, resolution) for side in sides)
            is_stuck = 0 < lively_count == len(sides)
            if not is_stuck and sides and end - start >= _LONG_RUN_FACTOR * min_length:
                small, large = np.quantile(changes[changes > 0], [0.25, 0.9])
                swing = max(np.ptp(side[: end - start]) for side in sides)
                is_stuck = lively_count > 0 or swing >= _MIN_SWING_STEPS * max(small, large / 8)
                is_stuck &= _do_others_move(readings, rows[start], rows[end - 1], channel)
            if is_stuck:
                first = start + 1 if is_ordinary and start else start  # a jump is part of the fault
                yield Run(channel, int(rows[first]), int(rows[end - 1]) + 1, float(values[start]))


def find_frozen_rows(readings: Floats, priors: Priors, min_rows: int = 4) -> Iterator[Run]:
    """Find where every channel repeats its reading, as when a logger writes a stale buffer.

    Such a run has at least `min_rows` rows, and three times as many as 98 % of the array's runs.
    On both sides of it at least two channels are lively or, if it is three times longer, change.
    """
    changes = np.abs(np.diff(readings, axis=0))
    has_changed = (changes > 0).any(axis=1) | ((changes == 0).sum(axis=1) < 2)
    runs, min_length = _find_long_runs(has_changed, min_rows)
    for start, end in runs:
        sides, row = _get_sides(readings, start, end, _NEAR_ROWS), readings[start]
        min_change = 0 if end - start >= 3 * min_length else 2 * priors.rounding
        if sides and all(_is_lively(side, min_change).sum() > 1 for side in sides):
            is_resting = np.isin(row, _RESTING_VALUES) | (row == priors.sensor_range).any(axis=0)
            for channel in np.flatnonzero(~np.isnan(row) & ~is_resting).tolist():
                yield Run(channel, start + 1, end, float(row[channel]))


def _do_others_move(readings: Floats, first: int, last: int, channel: int) -> bool:
    """Whether a third of the other channels swing a third as far in a run as around it."""
    count = min(last - first, _FAR_ROWS)
    inside, outside = readings[first:last], readings[max(first - count, 0) : last + count]
    own, wider = (np.fmax.reduce(rows) - np.fmin.reduce(rows) for rows in (inside, outside))
    return bool(3 * np.delete(3 * own >= wider, channel).sum() >= len(own) - 1)


def _get_sides(values: Floats, start: int, end: int, count: int) -> list[Floats]:
    """Return up to `count` rows before a run and after it, each from the run's value outwards."""
    sides = values[max(start - count, 0) : start + 1][::-1], values[end - 1 : end + count]
    return [side for side in sides if len(side) > 1]


def _is_lively(side: Floats, resolution: Floats | float) -> NDArray[np.bool_]:
    """Whether three in four of the changes next to a run are of several steps."""
    changes = np.abs(np.diff(side[: _NEAR_ROWS + 1], axis=0))
    return np.asarray((changes > (_LIVELY_STEPS - 0.5) * resolution).mean(axis=0) >= 0.75)


def _find_long_runs(
    has_changed: NDArray[np.bool_], min_rows: int
) -> tuple[list[tuple[int, int]], int]:
    """Return the start and end of each unusually long run, and the least length of such a run.

    Each run counts once, however long it is, so earlier faults do not raise that length.
    """
    bounds = np.flatnonzero(np.concatenate([[True], has_changed, [True]]))
    lengths = np.diff(bounds)
    usual = int(np.searchsorted(np.bincount(lengths).cumsum(), 0.98 * len(lengths)))
    long_runs = np.flatnonzero(lengths >= (min_length := max(min_rows, 3 * usual)))
    return list(
        zip(bounds[long_runs].tolist(), bounds[long_runs + 1].tolist(), strict=True)
    ), min_length
