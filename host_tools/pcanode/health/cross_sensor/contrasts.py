"""Contrasts between recent and earlier readings, and their statistics on a healthy array.

A contrast is the mean of a recent window of blocks less that of an earlier window. With P the
inverse of its covariance, (P y)_c / P_cc is the error of channel c alone that best explains the
contrast y: its reconstruction-based contribution.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcanode.health.priors import Priors
from pcanode.health.relation import Mask, compute_error_weights
from pcanode.health.state import Stateful
from pcanode.model import Floats

BLOCK_ROWS = 4

# For each contrast, in blocks:
RECENT = np.array([1, 3, 2, 4, 16, 8, 24])
GAP = np.array([1, 1, 6, 20, 32, 72, 72])
EARLIER = np.array([1, 3, 12, 24, 32, 64, 64])
_DELAY = np.array([0, 0, 8, 16, 32, 48, 48])  # so that a fault is tested before it is learnt
_HALF_LIFE = np.array([192, 192, 256, 384, 512, 768, 768])

LENGTH = RECENT + GAP + EARLIER
LAG = GAP + (RECENT + EARLIER) / 2  # between the middles of the two windows
SHORT_COUNT = 3  # the contrasts that find steps; the others find drift
HISTORY_BLOCKS = 2 * int(LENGTH.max()) + 16  # before an epoch; a drift is dated this far back

# A contrast is a weighted sum of four cumulative sums, this many blocks back:
_BOUNDS = np.transpose([0 * RECENT, RECENT, RECENT + GAP, LENGTH])
_COEFFICIENTS = np.transpose([1 / RECENT, -1 / RECENT, -1 / EARLIER, 1 / EARLIER])[:, None]
_PEAK_HALF_LIFE = 768  # blocks
_RIDGE = 0.01  # of the variance of like channels: no relation is trusted to be closer
_MAX_GROWTH = 4  # of one channel's variance in an epoch, beyond that of any other
_OUTLIER_Z = 10  # a larger contrast is scaled down to this before it is learnt


def compute_contrasts(blocks: Floats, count: int, delays: Floats | int = 0) -> Floats:
    """Return the contrasts, (k, count, d), that end with each of the last `count` blocks."""
    sums = np.cumsum(blocks - blocks[-1], axis=0)
    windows = sliding_window_view(sums.ravel(), count * blocks.shape[1])[:: blocks.shape[1]]
    bounds = windows[len(blocks) - count - np.reshape(delays, (-1, 1)) - _BOUNDS]
    return np.asarray(_COEFFICIENTS @ bounds).reshape(len(LENGTH), count, -1)


class ContrastStatistics(Stateful):
    """Running statistics of each contrast. Arrays have a leading axis of k contrasts."""

    STATE = ("covariances", "variances", "peaks", "block_count")

    def __init__(self, priors: Priors) -> None:
        self._priors = priors
        self.block_count = 0  # learnt so far
        self.covariances = np.array([priors.covariance] * len(LENGTH))
        self.variances = self.peaks = np.zeros(self.covariances.shape[:2])
        self.derive()
        weights = self.weights[0]
        variances = (weights * (priors.covariance @ weights)).sum(axis=0)
        self.variances = np.array([variances] * len(LENGTH))  # of each channel's error
        self.peaks = 3 * np.sqrt(self.variances)
        self.derive()

    def learn(self, blocks: Floats, count: int, is_measured: Mask) -> None:
        """Learn the epoch of the last `count` of `blocks`.

        A channel that `is_measured` is False for holds estimates, which have no errors.
        """
        if 2 * is_measured.sum() < len(is_measured):
            return
        self.block_count += count
        contrasts = compute_contrasts(blocks, count, _DELAY)
        errors = contrasts @ self.weights
        largest_z = np.abs(errors / self.rms[:, None]).max(axis=2, keepdims=True)
        shrinkage = _OUTLIER_Z / np.maximum(largest_z, _OUTLIER_Z)
        # One erratic channel must not teach the test that it is always so.
        growths = np.sort(((shrinkage * errors) ** 2).mean(axis=1) / self.rms**2)
        limits = _MAX_GROWTH * np.maximum(growths[:, -2], 1)
        shrinkage *= np.sqrt(limits / np.maximum(growths[:, -1], limits))[:, None, None]
        contrasts *= shrinkage
        errors *= shrinkage
        # A contrast is not learnt until its windows hold mostly real readings.
        valid_counts = self.block_count - _DELAY - LENGTH / 2
        rates = np.maximum(1 - 0.5 ** (count / _HALF_LIFE), count / np.maximum(valid_counts, count))
        rates = np.where(valid_counts > 0, rates, 0)[:, None]
        scatters = contrasts.transpose(0, 2, 1) @ contrasts / count
        self.covariances += rates[:, None] * (scatters - self.covariances)
        rates = rates * is_measured
        self.variances += rates * ((errors * errors).mean(axis=1) - self.variances)
        decay = np.where(rates < 1, 0.5 ** (count / _PEAK_HALF_LIFE), 0)
        peaks = np.maximum(decay * self.peaks, np.abs(errors).max(axis=1))
        self.peaks = np.where(rates > 0, peaks, self.peaks)
        self.derive()

    def derive(self) -> None:
        """Derive the error weights and scales from the running statistics."""
        variances = self.covariances.diagonal(axis1=1, axis2=2)
        channel_count, rounding = variances.shape[1], self._priors.rounding
        like_variances = self._priors.compute_family_medians(variances)
        share = _RIDGE * (1 + 8 * channel_count / (self.block_count + 8))  # few blocks overfit
        ridge = np.minimum(share * like_variances, variances) + 1e-4 * variances + rounding**2 / 12
        self.regularised = self.covariances + ridge[:, None] * np.eye(channel_count)
        self.weights = compute_error_weights(self.regularised)
        self.rms = np.sqrt(self.variances + rounding**2 / 48)
        self.spread = np.sqrt(variances + rounding**2 / 12)
        self.like_spread = np.sqrt(like_variances + rounding**2 / 12)
