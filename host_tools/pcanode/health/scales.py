"""Each channel's running range and typical change, from which the simple tests take limits."""

import numpy as np

from pcanode.health.priors import Priors
from pcanode.health.state import Stateful
from pcanode.model import Floats

_CLIP_IN_CHANGES = 4  # so that the steps of a fault do not raise the mean change
_HALF_LIFE = 512  # rows
_MAX_GROWTH = 0.5  # of a range, at each end, in one epoch


class Scales(Stateful):
    """Arrays have the shape (d,). `observe` collects an epoch, and `learn` applies it."""

    STATE = ("low", "high", "mean_change", "learnt_counts", "epoch_totals", "epoch_extremes")

    def __init__(self, priors: Priors) -> None:
        self.priors = priors
        self.low, self.high = priors.low, priors.high
        self.mean_change = np.sqrt(priors.covariance.diagonal())  # absolute, from row to row
        self.learnt_counts = np.zeros(len(priors.mean))
        self.epoch_totals = np.zeros((2, len(priors.mean)))  # of changes, and their count
        self.epoch_extremes = np.array([self.low, self.high])
        self.derive()

    def observe(self, changes: Floats, readings: Floats) -> None:
        """Collect absolute `changes` from row to row, and the `readings` that were plausible."""
        clipped = np.minimum(changes, _CLIP_IN_CHANGES * self.mean_change + self.ranges / 100)
        is_known = clipped == clipped
        self.epoch_totals += [clipped.sum(axis=0, where=is_known), is_known.sum(axis=0)]
        low, high = self.epoch_extremes
        np.fmin(low, np.fmin.reduce(readings), out=low)
        np.fmax(high, np.fmax.reduce(readings), out=high)

    def learn(self) -> None:
        sums, counts = self.epoch_totals
        self.learnt_counts += counts
        share = counts / np.maximum(self.learnt_counts, 1)
        rate = np.maximum(1 - 0.5 ** (counts / _HALF_LIFE), share)
        self.mean_change += rate * (sums / np.maximum(counts, 1) - self.mean_change)
        growth = _MAX_GROWTH * self.ranges
        self.include(self.epoch_extremes.clip(self.low - growth, self.high + growth))
        self.epoch_totals = np.zeros_like(self.epoch_totals)
        self.epoch_extremes = np.array([self.low, self.high])

    def include(self, readings: Floats) -> None:
        """Widen the ranges to hold `readings`, (n, d)."""
        self.low = np.fmin(self.low, np.fmin.reduce(readings))
        self.high = np.fmax(self.high, np.fmax.reduce(readings))
        self.derive()

    def derive(self) -> None:
        """Derive `ranges`: each channel's own or, if larger, the median of its unit's."""
        ranges = np.maximum(self.high - self.low, 16 * self.priors.rounding)
        self.like_ranges = self.priors.compute_family_medians(ranges)
        self.ranges = np.maximum(ranges, self.like_ranges)
