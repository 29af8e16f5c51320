"""The detector's settings as the node reads them: its part of INTEGERS in model.py."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pcanode.alarms.cusum import MAX_CLIP, SLACK
from pcanode.model import READING_LIMIT, Model

MIN_VISIBILITY = 1 / 256
TRACKING_RATE = 5e-4  # false alarms for each sample, when any run of Q flags raises one
_RATE_EXPONENT = 0.5  # on real arrays, a limit x times as high is passed 1 / x^2 times as often
_MAX_ALARM_RATIO = 1024
_UNTRAINED_MEAN_REPEATS = 1 << 24  # about 150 changes bring it down to an ordinary limit


def get_alarm_ratio(false_alarm_rate: float) -> float:
    """Return the multiple of a tracked Q's limit that counts towards an alarm."""
    return float(np.clip((TRACKING_RATE / false_alarm_rate) ** _RATE_EXPONENT, 1, _MAX_ALARM_RATIO))


def integers(model: Model) -> dict[str, object]:
    """Return lists with an entry for each channel, and a few numbers. Sizes are in grid steps."""
    values = _get_reading_settings(model) | (
        {} if model.is_blank else _get_residual_settings(model)
    )
    return {name: np.rint(value).astype(int).tolist() for name, value in values.items()}


def _get_reading_settings(model: Model) -> dict[str, ArrayLike]:
    settings, ones = model.detector_settings, np.ones(len(model.channels))
    visibility = np.maximum(model.visibility, MIN_VISIBILITY)
    # Without a training log, any run that has ended counts as a healthy one.
    small_changes = (
        READING_LIMIT * ones if model.is_blank else 2 * settings.stuck_moves / visibility
    )
    # Readings rest at 0 (freezing, darkness, no load), and a percentage at 100.
    floors, ceilings = model.to_grid([0 * ones, np.where(model.high <= 100, 100, 0)])
    return {
        "lowest": settings.lowest,
        "highest": settings.highest,
        "stuck_repeats": settings.stuck_repeats,
        "stuck_moves": settings.stuck_moves,
        "small_changes": np.minimum(small_changes, READING_LIMIT),
        "large_changes": settings.large_changes,
        "rest_margins": np.minimum(3 * settings.resolutions, small_changes),
        "floors": floors,
        "ceilings": ceilings,
        "initial_mean_repeats": ones * model.is_blank * _UNTRAINED_MEAN_REPEATS,
        "frozen_repeats": settings.frozen_repeats,
    }


def _get_residual_settings(model: Model) -> dict[str, ArrayLike]:
    settings, visibility = model.detector_settings, np.maximum(model.visibility, MIN_VISIBILITY)
    # A change of one quantisation step is healthy.
    slacks = (
        1.5 * visibility * settings.resolutions if model.is_tracking else SLACK * settings.clips
    )
    q_limit = model.min_tracked_limit if model.is_tracking else settings.alarm_q_limit
    q_limit /= model.grid**2
    q_shift = max(0, math.ceil(math.log2(q_limit) / 2) - 11)
    score_steps = np.sqrt(model.variances * settings.t2_limit) / model.grid / 64
    return {
        "is_tracking": model.is_tracking,
        "visibilities": 4096 * visibility,
        "contribution_weights": 256 / np.sqrt(visibility),
        "slacks": np.clip(slacks, 2, SLACK * MAX_CLIP),  # a smaller residual is no error
        "alarm_q_limit": [q_limit / 4**q_shift, q_shift],  # as limit << 2 * shift
        # With a tracked baseline:
        "spreads": np.clip(model.noise / model.step, 1, READING_LIMIT),
        "alarm_ratio": 16 * get_alarm_ratio(settings.false_alarm_rate),
        # With a fixed one, for each score a 64th of the size that alone reaches the limit of T^2.
        "score_steps": score_steps.clip(2, 1 << 28),
    }
