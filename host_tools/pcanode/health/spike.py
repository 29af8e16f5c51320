"""The spike test: a glitch of up to three readings, on one channel."""

import numpy as np
from numpy.typing import NDArray

from pcanode.health.priors import Priors
from pcanode.model import Floats

MAX_SPIKE_ROWS = 3
_LIMIT_IN_CHANGES = 12  # the channel's mean absolute change from one reading to the next
_CLIP_IN_CHANGES = 4  # so that spikes do not raise that mean
_MIN_LIMIT_IN_RANGES, _MAX_LIMIT_IN_RANGES = 0.05, 1.25
_HALF_LIFE = 512  # rows


def measure_spikes(readings: Floats) -> Floats:
    """Return by how much each reading stands out from those around it; 0 on slopes and steps.

    The first and last MAX_SPIKE_ROWS of `readings`, (n, d), are context, and get no result.
    """

    def filter_windows(table: Floats, function: np.ufunc) -> Floats:
        pairs = function(table[1:], table[:-1])
        return np.asarray(function(pairs[2:], pairs[:-2]))

    opening = filter_windows(filter_windows(readings, np.fmin), np.fmax)
    closing = filter_windows(filter_windows(readings, np.fmax), np.fmin)
    return 2 * readings[MAX_SPIKE_ROWS:-MAX_SPIKE_ROWS] - opening - closing


class SpikeTest:
    STATE = ("mean_change", "_sums", "_counts", "_learnt_counts")

    def __init__(self, priors: Priors) -> None:
        ranges = priors.high - priors.low
        self._ranges = np.maximum(ranges, priors.compute_family_medians(ranges))
        self._min_limit = np.maximum(_MIN_LIMIT_IN_RANGES * self._ranges, 4 * priors.rounding)
        self.mean_change = np.sqrt(priors.covariance.diagonal())
        self._sums, self._counts, self._learnt_counts = np.zeros((3, len(ranges)))

    def test(self, readings: Floats) -> tuple[Floats, NDArray[np.bool_]] | None:
        """Return each spike's height, or 0, and whether nature cannot do that; None if no spikes.

        `readings` are as for `measure_spikes`.
        """
        changes = np.abs(np.diff(readings, axis=0))
        own_changes = changes[MAX_SPIKE_ROWS - 1 : -MAX_SPIKE_ROWS]
        clip = np.maximum(_CLIP_IN_CHANGES * self.mean_change, self._min_limit)
        is_known = ~np.isnan(own_changes)
        self._sums = self._sums + np.minimum(own_changes, clip).sum(axis=0, where=is_known)
        self._counts = self._counts + is_known.sum(axis=0)
        limit = np.minimum(
            _LIMIT_IN_CHANGES * self.mean_change, _MAX_LIMIT_IN_RANGES * self._ranges
        )
        limit = np.maximum(limit, self._min_limit)
        heights = np.nan_to_num(measure_spikes(readings), copy=False)
        ratios = np.abs(heights) / limit
        if ratios.max() <= 1:
            return None
        is_gross = np.abs(heights) > np.maximum(_MAX_LIMIT_IN_RANGES * self._ranges, 2 * limit)
        # A gust or a fleck of sun shows on a second channel too.
        is_spike = (ratios > 1) & (is_gross | (ratios > 3 * np.sort(ratios)[:, -2:-1]))
        return heights * is_spike, is_gross

    def learn(self) -> None:
        """Update the mean change with the readings since the last call."""
        self._learnt_counts = self._learnt_counts + self._counts
        counts = np.maximum(self._counts, 1)
        rate = np.maximum(
            1 - 0.5 ** (self._counts / _HALF_LIFE),
            self._counts / np.maximum(self._learnt_counts, 1),
        )
        self.mean_change = self.mean_change + rate * (self._sums / counts - self.mean_change)
        self._sums, self._counts = np.zeros((2, len(counts)))
