"""Three ways to set the limit that Q passes on 1 % of healthy samples."""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import Literal

import numpy as np

from pcanode.fitting.decomposition import decompose
from pcanode.fitting.summary import Moments
from pcanode.model import Floats

Limit = Literal["auto", "percentile", "jackson-mudholkar"]

CONFIDENCE = 0.99
_NORMAL_QUANTILE = NormalDist().inv_cdf(CONFIDENCE)
_FOLDS = 5
_ROWS_FOR_A_PERCENTILE = 2000  # with fewer, the top 1 % is too few rows to rely on alone


def held_out(rows: Floats, scale: Floats, components: int) -> float:
    """From the Q of each fifth of the log, in time order, under a model of the other four."""
    folds = np.array_split(rows, _FOLDS)
    held_out_q = []
    for index, fold in enumerate(folds):
        others = Moments(rows.shape[1]).add(np.vstack(folds[:index] + folds[index + 1 :]))
        dropped_axes = decompose(others.factor, scale).axes[components:]
        held_out_q.append((((fold - others.mean) / scale @ dropped_axes.T) ** 2).sum(axis=1))
    q = np.concatenate(held_out_q)
    percentile = float(np.quantile(q, CONFIDENCE))
    if len(q) >= _ROWS_FOR_A_PERCENTILE:
        return percentile
    return max(percentile, _matched_chi_square(float(q.mean()), float(q.var(ddof=1))))


def percentile(q_blocks: Iterable[Floats], count: int) -> float:
    """numpy's 99th percentile of `count` values, exactly, holding only the largest 1 %."""
    position = CONFIDENCE * (count - 1)
    needed = count - math.floor(position)
    largest = np.empty(0)
    for q in q_blocks:
        largest = np.concatenate([largest, q[np.isfinite(q)]])
        if len(largest) > 2 * needed:
            largest = np.partition(largest, -needed)[-needed:]
    below, above = np.sort(largest)[-needed:][:2]
    return float(below + (above - below) * (position % 1))


def jackson_mudholkar(dropped_variances: Floats) -> float:
    """The classical limit for independent Gaussian samples (Technometrics 21, 1979)."""
    total = float(dropped_variances.sum())
    if total <= 0:
        return 0.0
    theta2, theta3 = (float(((dropped_variances / total) ** power).sum()) for power in (2, 3))
    h0 = 1 - 2 * theta3 / (3 * theta2**2)
    if h0 <= 1e-3:  # the formula turns over here, and would flag nearly every sample
        return total * _matched_chi_square(1, 2 * theta2)
    base = _NORMAL_QUANTILE * h0 * math.sqrt(2 * theta2) + 1 + theta2 * h0 * (h0 - 1)
    return total * math.pow(base, 1 / h0)


def _matched_chi_square(mean: float, variance: float) -> float:
    """The quantile of the scaled chi-square with these moments, by Wilson and Hilferty."""
    if mean**2 <= 0:
        return 0.0
    spread = min(variance / (9 * mean**2), 1.0)
    return mean * (1 - spread + _NORMAL_QUANTILE * math.sqrt(spread)) ** 3
