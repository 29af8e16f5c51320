"""What a model's detector can see, and what it needs."""

import numpy as np

from pcanode.alarms.integers import MIN_VISIBILITY
from pcanode.model import Floats, Model
from pcanode.quantities import samples_in_words


def smallest_faults(model: Model) -> Floats:
    """For each channel, in its unit, about the smallest sudden offset that the node names.

    It is inf for a channel that has a component to itself, so that no other can vouch for it.
    """
    is_hidden = model.visibility < MIN_VISIBILITY
    return np.where(is_hidden, np.inf, model.detector_settings.smallest_faults)


def t2_limit(model: Model) -> float:
    """With a fixed baseline, a jump of T^2 beyond this raises an alarm."""
    return model.detector_settings.t2_limit


def suits(model: Model, period: float) -> bool:
    """Alarms are calibrated in samples, on how much one resembles the last."""
    return not model.period or 0.5 <= period / model.period <= 2


def rows_advised(channel_count: int, is_tracking: bool = True) -> int:
    """How long a log should be, for its false alarms to be as aimed. Most real arrays drift."""
    return max(2000 if is_tracking else 500, 20 * channel_count)


def summary(model: Model) -> str:
    """What kind of array this is, and what to expect of its alarms."""
    kind = (
        "The baseline is tracked, as for sensors that wander against each other: the node finds "
        "a sudden fault, and the receiver a slow one once it is large"
        if model.is_tracking
        else "The baseline is fixed, as for sensors that keep a steady relation: even a small or "
        "slow fault shows"
    )
    interval = samples_in_words(round(1 / model.detector_settings.false_alarm_rate), model.period)
    return f"{kind}.\nThe detector aims at one false alarm in {interval}."
