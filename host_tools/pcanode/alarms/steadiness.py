"""Tells residuals that are plain noise from those that wander with the weather.

Calling a drifting array steady leaves it in alarm for good, while the reverse only costs
sensitivity, so doubt counts as drift.
"""

import numpy as np

from pcanode.alarms.series import running_mean
from pcanode.model import Floats

_MAX_MEMORY = 4
_MAX_BURSTS = 3  # the memory of the sizes of changes, which is about 1.6 for noise
_WHITE = 0.1  # a mean correlation between neighbouring rows below this does not matter
_MAX_FILTER_MEMORY = 32
_LEAST_FILTER_ROWS = 500
_ROWS_A_COMPONENT = 20


def is_steady(errors: Floats, components: int) -> bool:
    """Whether the columns are white noise, or noise that went through one low-pass filter."""
    rows, channels = errors.shape
    if not channels or rows < 3:
        return True
    sizes = np.abs(np.diff(errors, axis=0))
    if np.quantile(memory(sizes - sizes.mean(axis=0)), 0.75) > _MAX_BURSTS:
        return False
    correlation, longest = _correlation(errors), memory(errors).max()
    shared = correlation.mean()
    if shared < _WHITE + 2 / np.sqrt(errors.size):
        return bool(longest <= _MAX_MEMORY)
    alike = correlation.std() < 0.02 + 1.5 * np.sqrt((1 - shared**2) / rows)
    explained = longest <= min(2 * (1 + shared) / (1 - shared), _MAX_FILTER_MEMORY)
    # With few independent rows for each, the components have soaked up this log's wandering.
    needed = _ROWS_A_COMPONENT * (components + 1) * (1 + shared) / (1 - shared)
    return bool(alike and explained and rows >= max(needed, _LEAST_FILTER_ROWS))


def memory(table: Floats) -> Floats:
    """How many times more a long mean of each column varies than independent rows would make it.

    It is 1 unless the excess is beyond chance.
    """
    rows, correlation = len(table), _correlation(table)
    short = np.where(correlation > 4 / np.sqrt(rows), (1 + correlation) / (1 - correlation), 1)
    long = short
    for width in (16, 64, 256):
        if (blocks := rows // width) >= 6:
            found = width * _power(running_mean(table, width)) / _power(table)
            beyond_chance = found > short * (1 + 5 * np.sqrt(2 / blocks))
            long = np.where(beyond_chance, np.maximum(long, found), long)
    return long


def _correlation(table: Floats) -> Floats:
    products = (table[1:] * table[:-1]).sum(axis=0) / len(table)
    return np.asarray(np.minimum(products / _power(table), 0.999))


def _power(table: Floats) -> Floats:
    return np.asarray((table**2).mean(axis=0) + 1e-12)
