"""Q from a tracked baseline in float64: the rule of node.pca, and the oracle for the node's."""

import numpy as np
from numpy.typing import NDArray

from pcanode import firmware

_NODE = firmware.load("node.alarms.baseline")


def track_q(
    residuals: NDArray[np.float64],
    is_missing: NDArray[np.bool_],
    basis: NDArray[np.float64],
    min_limit: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each sample's Q and the limit that applies to it, both (n,).

    `residuals` are (n, d), of consecutive samples from the node's start. Where `is_missing`,
    (n, d), any value may have stood in for the reading. `basis` is (k, d). No limit is lower than
    `min_limit`; if that is infinite, the baseline follows every sample.
    """
    projector = np.eye(basis.shape[1]) - basis.T @ basis
    q_values, limits = np.empty((2, len(residuals)))
    baseline, mean_q, flag_count = np.zeros(len(projector)), 0.0, 0
    reset_count = _NODE.WARM_UP_COUNT
    for index, has_gaps in enumerate(np.asarray(is_missing.any(axis=1))):
        deviation = residuals[index] - baseline
        if has_gaps:
            deviation = remove_channels(deviation, projector, is_missing[index])
        if reset_count:
            baseline, deviation, reset_count = baseline + deviation, 0 * deviation, reset_count - 1
        q_values[index] = q = deviation @ deviation
        limits[index] = limit = max(2**_NODE.MARGIN_BITS * mean_q, min_limit)
        mean_q += (min(q, limit) - mean_q) / 2**_NODE.MEMORY_BITS
        flag_count = flag_count + 1 if q > limit else 0
        if not flag_count:
            baseline += deviation / 2**_NODE.GAIN_BITS
        elif flag_count == _NODE.MAX_FLAG_COUNT:
            reset_count = 1
    return q_values, limits


def remove_channels(
    residual: NDArray[np.float64], projector: NDArray[np.float64], channels: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return the residual, (d,), less all that errors on `channels`, a mask (d,), can explain."""
    responses = projector[:, channels]
    return np.asarray(residual - responses @ np.linalg.lstsq(responses, residual, rcond=1e-6)[0])
