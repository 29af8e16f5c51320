"""The PCA: the scores of one set of readings, their Q, and whether that is over its limit.

import model
from node.pca import PCA

pca = PCA(model)
scores, q, alarm = pca.project(readings)
"""

try:
    from ulab import numpy as np
except ImportError:
    np = None

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class PCA:
    def __init__(self, model: Any) -> None:
        self.mean = np.array(model.MEAN)
        self.scale = np.array(model.SCALE)
        self.basis = np.array(model.BASIS)
        self.basis_t = self.basis.transpose().copy()
        self.q_limit = model.Q_LIMIT
        self.is_tracking = model.DETECTOR["drifting"]
        self.min_limit = min(model.Q_LIMIT, model.DETECTOR["q_limit"])
        self.baseline, self.mean_q, self.flag_count, self.reset_count = 0.0, 0.0, 0, 4

    def project(self, readings: list[float]) -> tuple[np.ndarray, float, bool]:
        """`readings` are in the order and units of model.CHANNELS. A NaN raises the alarm.

        If the model tracks its baseline, call this once for each sample, in time order.
        """
        if len(readings) != len(self.mean):
            raise ValueError("the model takes %d readings" % len(self.mean))
        z = (np.array(readings) - self.mean) / self.scale
        scores = np.dot(self.basis, z)
        residual = z - np.dot(self.basis_t, scores)
        q = np.dot(residual, residual)
        if self.is_tracking and q - q == 0:  # neither NaN nor infinite
            q, alarm = self.track(residual)
            return scores, q, alarm
        return scores, q, not q <= self.q_limit

    def track(self, residual: np.ndarray) -> tuple[float, bool]:
        """Return Q and its flag, measured from a baseline that follows the season."""
        if self.reset_count:
            self.baseline, self.reset_count = residual, self.reset_count - 1
        deviation = residual - self.baseline
        q = np.dot(deviation, deviation)
        limit = max(8 * self.mean_q, self.min_limit)
        self.mean_q += (min(q, limit) - self.mean_q) / 256
        self.flag_count = self.flag_count + 1 if q > limit else 0
        if not self.flag_count:
            self.baseline = self.baseline + deviation / 8
        elif self.flag_count == 32:  # the new level has lasted
            self.reset_count = 1
        return q, q > limit


if not np:
    from node.fixed_pca import FixedPCA as PCA  # type: ignore[assignment]  # noqa: F401, N814
