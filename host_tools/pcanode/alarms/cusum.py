"""Sets the sums of node.alarms.cusum from the residuals of the training log."""

import math

import numpy as np

from pcanode import firmware
from pcanode.alarms import steadiness
from pcanode.alarms.series import running_mean
from pcanode.detector_settings import Steps
from pcanode.model import Floats, Model

DEFAULT_RATE = 5e-6  # false alarms for each sample
MAX_CLIP = 1 << 24  # keeps the node's sums within 32 bits
_MIN_CLIP = 8
_WINDOW = 30  # the smallest offset is the one found within this many samples

# As shares of the clip:
_NODE = firmware.load("node.alarms.cusum")
SLACK: float = _NODE.SLACK / _NODE.CLIP
_LIMIT: float = _NODE.LIMIT / _NODE.CLIP
_NOISE_SLACK = math.sqrt(_NODE.NOISE_SLACK / _NODE.CLIP)


class HealthyResiduals:
    """Each array has an entry for each channel, in grid steps."""

    def __init__(self, model: Model, rows: Floats, resolutions: Floats) -> None:
        """`rows` are complete and in time order, (n, d)."""
        self._model, self._resolutions = model, resolutions
        reach = np.maximum(model.high - model.mean, model.mean - model.low) / model.step
        engine_error = max(math.sqrt(model.q_limit) / model.grid / 200, reach.max() / 2**21, 4)
        floor = np.maximum(engine_error, model.visibility * resolutions / 3)
        residuals = model.residuals(model.mean + model.step * rows) / model.grid
        bound = 2.5 * np.maximum(np.quantile(np.abs(residuals), 0.9, axis=0), floor)
        self._residuals = residuals.clip(-bound, bound)  # no single one counts for much
        self.spreads: Floats = np.maximum(np.sqrt((self._residuals**2).mean(axis=0)), floor)
        # A channel that is quieter than its resolution has a long memory that does no harm.
        self._is_quiet = np.abs(running_mean(self._residuals, 16)).max(axis=0) < resolutions
        self._is_quiet &= 2 * (np.diff(rows, axis=0) == 0).sum(axis=0) > len(rows)
        self._is_exempt = self._is_quiet | (self._residuals.std(axis=0) < engine_error / 4)

    def is_steady(self) -> bool:
        return steadiness.is_steady(self._residuals[:, ~self._is_exempt], len(self._model.basis))

    def choose_clips(self, false_alarm_rate: float) -> Steps:
        """Return the residual that counts most. The slack and the limit are fixed shares of it."""
        residuals, visibility = self._residuals, self._model.visibility
        row_count, channel_count = residuals.shape
        memory = np.where(self._is_exempt, 1, steadiness.memory(residuals))
        # Gaussian noise fills a sum at a rate that falls with the exponential of the clip's square.
        caution = math.log(channel_count / false_alarm_rate) / math.log(16 / DEFAULT_RATE)
        # The fit has used up part of these rows' error, and a short log measures it poorly.
        fitted_count = len(self._model.basis) + 1
        short_log = 1 + (fitted_count + 20 * (row_count < 500)) / max(row_count - fitted_count, 1)
        # Spend the false alarms on the channels whose faults show least.
        weights = np.clip(0.87 + 0.16 * visibility / visibility.mean(), 0.96, 1.06)
        lower_bounds = (
            3 * weights * self.spreads * np.sqrt(caution * memory) * short_log,
            # No part of the training log may fill a sum,
            np.abs(running_mean(residuals, 256)).max(axis=0) / SLACK,
            np.abs(running_mean(residuals, 32)).max(axis=0) / (SLACK + _LIMIT / 32),
            np.sqrt(running_mean(residuals**2, 100).max(axis=0)) / _NOISE_SLACK,
            # nor may an error of one quantisation step.
            np.where(self._is_quiet, 1.5, visibility) * self._resolutions / SLACK,
        )
        return np.array(np.ceil(np.max(lower_bounds, axis=0)).clip(_MIN_CLIP, MAX_CLIP), np.int64)

    def get_smallest_offsets(self, clips: Steps) -> Floats:
        """Return the lasting errors that the sums find within the window nearly every time."""
        residuals = (SLACK + _LIMIT / _WINDOW) * clips + 0.35 * self.spreads
        return np.asarray(residuals / np.maximum(self._model.visibility, 1e-9))
