"""Limits on the readings themselves: the sensor's range, and how long one may repeat.

`rows` are complete rows in time order, (n, d), and all sizes are in grid steps.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from pcanode import firmware
from pcanode.detector_settings import MIN_FROZEN_REPEATS, Steps
from pcanode.model import READING_LIMIT, Floats, Model

_NEVER: int = firmware.load("node.alarms.readings").NEVER
_MIN_REPEATS = 3
_MIN_COARSE_REPEATS = 24  # on a channel that repeats by nature
_RUN_MARGIN = 3  # a stuck run is this many times as long as a long healthy one
_CHANCE = 1e-9  # of a run that is called stuck, were repeats independent
_RARE = 0.01  # a channel that repeats less often than this is never quiet for long


def convert_ranges(model: Model, ranges: Mapping[str, tuple[float, float]]) -> tuple[Steps, Steps]:
    """Return the lowest and highest valid reading. One that is off the node's scale never is."""
    bounds = np.array([ranges.get(name, (-np.inf, np.inf)) for name in model.channels]).T
    steps = np.rint((bounds - model.mean) / model.step).clip(1 - READING_LIMIT, READING_LIMIT - 1)
    lowest, highest = steps.astype(np.int64)
    return lowest, highest


def get_resolutions(model: Model, rows: Floats) -> Floats:
    """Return each sensor's least change, or 0 if it is too fine to have come three times.

    One that never changed is taken to be like the others.
    """
    sizes = np.abs(np.diff(rows, axis=0))
    least = np.where(sizes > 0, sizes, np.inf).min(axis=0, initial=np.inf)
    changed = np.isfinite(least)
    least = np.where(changed & ((sizes <= least + 1).sum(axis=0) > 2), least, 0)
    typical = np.median((least * model.step)[changed]) if changed.any() else 0
    return np.asarray(np.where(changed, least, np.maximum(typical, model.noise) / model.step))


def choose_large_changes(rows: Floats) -> Steps:
    """Return the change from one sample to the next beyond which a reading has jumped."""
    sizes = np.abs(np.diff(rows, axis=0, prepend=rows[:1]))
    return np.array(np.minimum(2 * np.quantile(sizes, 0.999, axis=0), READING_LIMIT), np.int64)


def choose_stuck_limits(
    model: Model, table: Floats, resolutions: Floats, spreads: Floats
) -> tuple[Steps, Steps]:
    """Return how many repeats make a channel stuck, and how far its residual must move then.

    `table`, (n, d), may have gaps: one broken sensor must not shorten the history of the others.
    """
    repeats, is_coarse = [], []
    for column in table.T:
        is_changed = np.diff(column[np.isfinite(column)]) != 0
        share = (len(is_changed) + 1 - is_changed.sum()) / (len(is_changed) + 2)
        by_chance = math.ceil(math.log(_CHANCE) / math.log(share)) - 1
        least = _MIN_COARSE_REPEATS if share > _RARE else _MIN_REPEATS
        limit = max(least, by_chance, _RUN_MARGIN * _get_long_run(is_changed, rank=2))
        repeats.append(min(limit, _NEVER) if is_changed.any() else _NEVER)
        is_coarse.append(share > _RARE)
    moves = np.minimum(model.visibility * (resolutions + spreads / 2), READING_LIMIT)
    return np.array(repeats), np.where(is_coarse, moves, 0).astype(np.int64)


def choose_frozen_repeats(rows: Floats) -> int:
    """Return how many repeats of a whole sample are healthy, as when sensors update slowly."""
    is_changed = (np.diff(rows, axis=0) != 0).any(axis=1)
    return max(MIN_FROZEN_REPEATS, _RUN_MARGIN * _get_long_run(is_changed, rank=4))


def _get_long_run(is_changed: NDArray[np.bool_], rank: int) -> int:
    """Return the repeats in the `rank`th longest run. Longer ones may have been faults."""
    repeats = np.diff([-1, *np.flatnonzero(is_changed), len(is_changed)]) - 1
    return int(np.sort(repeats)[-rank:][0])
