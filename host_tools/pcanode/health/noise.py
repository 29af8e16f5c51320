"""The noise test: one channel becomes far rougher than it has been, and than the others become."""

from collections.abc import Iterator

import numpy as np

from pcanode.health.findings import Change, Finding
from pcanode.health.priors import Priors
from pcanode.health.relation import Mask, zero_nan
from pcanode.health.state import Stateful
from pcanode.health.windows import Windows
from pcanode.model import Floats

NAME = "roughness"
_WINDOW_ROWS = 32
_LIMIT = 3.0  # times the channel's peak roughness, for two windows in a row
_MIN_NOISE = 0.03  # of the range of like channels
_MIN_WHITENESS = 1.25  # second against first differences: 1.73 for white noise, less for a signal
_MAX_GROWTH = 1.2  # of the peak, in a window
_PEAK_DECAY = 0.5 ** (_WINDOW_ROWS / 4096)
_NOISE_PER_ROUGHNESS = 0.605  # white noise's standard deviation, in median second differences
_WARM_UP_WINDOWS = 4


class NoiseTest(Stateful):
    """Roughness is the median absolute second difference in a window. Arrays are (d,)."""

    STATE = ("windows", "peaks", "noisy_counts", "window_count")

    def __init__(self, priors: Priors) -> None:
        self._floor = np.maximum(_MIN_NOISE * priors.like_range, 2 * priors.rounding) / _LIMIT
        self._floor /= _NOISE_PER_ROUGHNESS
        self.windows = Windows(_WINDOW_ROWS, len(priors.mean))
        self.peaks = self._floor.copy()
        self.noisy_counts = np.zeros(len(priors.mean), int)  # windows in a row
        self.window_count = 0

    def update(self, readings: Floats, first_row: int) -> Iterator[Change]:
        """Test the next `readings`, (n, d), at the end of each window."""
        windows, ends = self.windows.extend(readings)
        changes = np.diff(windows, axis=1)
        roughness = _get_median_size(np.diff(changes, axis=1))
        for index, end in enumerate(ends):
            peaks, self.window_count = roughness[index], self.window_count + 1
            if self.window_count > _WARM_UP_WINDOWS:
                ratios = peaks / self.peaks
                if ratios.max() > _LIMIT or self.noisy_counts.any():
                    is_white = peaks > _MIN_WHITENESS * _get_median_size(changes[index])
                    yield from self._follow(ratios, is_white, first_row + end)
                peaks = np.where(
                    self.noisy_counts, self.peaks, np.minimum(peaks, _MAX_GROWTH * self.peaks)
                )
            self.peaks = np.maximum(np.maximum(_PEAK_DECAY * self.peaks, self._floor), peaks)

    def accept(self, channel: int, row: int) -> list[Change]:
        """Take the channel's present noise as healthy."""
        if self.noisy_counts[channel]:
            self.noisy_counts[channel], self.window_count = 0, 0
        return [Change(row, NAME, channel, None, row)]

    def _follow(self, ratios: Floats, is_white: Mask, end_row: int) -> Iterator[Change]:
        limit = _LIMIT * max(1, np.sort(ratios)[-2])
        was_noisy = self.noisy_counts > 1
        is_noisy = np.where(was_noisy, ratios > _LIMIT / 2, (ratios > limit) & is_white)
        self.noisy_counts = (self.noisy_counts + 1) * is_noisy
        for channel in np.flatnonzero(self.noisy_counts == 2).tolist():
            size = float(_NOISE_PER_ROUGHNESS * ratios[channel] * self.peaks[channel])
            finding = Finding("suspect", "noise", size, end_row - 3 * _WINDOW_ROWS)
            yield Change(end_row - 1, NAME, channel, finding)
        for channel in np.flatnonzero(was_noisy & ~is_noisy).tolist():
            yield Change(end_row - 1, NAME, channel, None, end_row - _WINDOW_ROWS // 2)


def _get_median_size(changes: Floats) -> Floats:
    """Return the median absolute value in each window, (..., d); 0 if half are missing."""
    return zero_nan(np.sort(np.abs(changes), axis=-2)[..., changes.shape[-2] // 2, :])
