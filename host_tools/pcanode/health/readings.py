"""The tests of single readings: gross range, spike and a jump of the whole array."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcanode.health.relation import Mask, zero_nan
from pcanode.health.scales import Scales
from pcanode.model import Floats

CONTEXT_ROWS = 3  # on each side of a reading; a longer glitch is no spike


def find_gross_range(readings: Floats, scales: Scales, margin: float = 2.0) -> Mask:
    """Return which `readings`, (n, d), no working sensor could give.

    That is one outside the sensor's range, or one that is `margin` times the channel's range so far
    beyond that range and beyond its like sensors, while most of those have stayed within theirs.
    """
    priors = scales.priors
    lowest, highest = priors.sensor_range
    is_gross = (readings < lowest - priors.rounding) | (readings > highest + priors.rounding)
    reach = margin * scales.ranges
    is_outside = (readings < scales.low - reach) | (readings > scales.high + reach)
    for family in priors.families if is_outside.any() else ():
        values, outside = readings[:, family], is_outside[:, family]
        inside = np.where(outside, np.nan, values)
        low, high = (f.reduce(inside, axis=1, keepdims=True) for f in (np.fmin, np.fmax))
        is_apart = np.fmax(low - values, values - high) > np.maximum(reach[family], high - low)
        has_majority = (inside == inside).sum(axis=1) > outside.sum(axis=1)
        is_gross[:, family] |= outside & is_apart & has_majority[:, None]
    return np.asarray(is_gross)


def find_spikes(
    readings: Floats,
    changes: Floats,
    scales: Scales,
    limit_in_changes: float = 12.0,
    limits_in_ranges: tuple[float, float] = (0.05, 1.25),
) -> Floats:
    """Return the height of each spike over the median of the seven readings around it, or 0.

    The first and last CONTEXT_ROWS of `readings`, (n, d), get no result. `changes` are their
    absolute differences. A spike exceeds `limit_in_changes` times the channel's mean change, kept
    within `limits_in_ranges`. Unless it exceeds the upper one, no other channel may swing half as
    far in those rows, as it would in a gust or a busy spell.
    """
    lower, upper = np.outer(limits_in_ranges, scales.ranges)
    limit = np.clip(limit_in_changes * scales.mean_change, lower, upper)
    limit = np.maximum(limit, 4 * scales.priors.rounding)
    heights = np.zeros((len(readings) - 2 * CONTEXT_ROWS, readings.shape[1]))
    is_abrupt = (changes > limit / 2).any(axis=1)
    if is_abrupt.any():
        rows = np.flatnonzero(np.convolve(is_abrupt, np.ones(2 * CONTEXT_ROWS), "valid"))
        windows = sliding_window_view(readings, 2 * CONTEXT_ROWS + 1, axis=0)[rows]
        counts = (windows == windows).sum(axis=2, keepdims=True)
        ordered = np.sort(windows)  # with NaN last
        median, high = (
            np.take_along_axis(ordered, i, 2)[..., 0] for i in (counts // 2, counts - 1)
        )
        deviations = zero_nan(windows[..., CONTEXT_ROWS] - median)
        ratios = np.abs(deviations) / limit
        is_alone = ratios > 2 * np.sort(zero_nan(high - ordered[..., 0]) / limit)[:, -2:-1]
        heights[rows] = deviations * (ratios > 1) * (is_alone | (np.abs(deviations) > upper))
    return heights


def find_array_jumps(changes: Floats, limits: Floats) -> Mask:
    """Return the rows of absolute `changes`, (n, d), in which most channels pass `limits`."""
    return np.asarray(2 * (changes > limits).sum(axis=1) > changes.shape[1])
