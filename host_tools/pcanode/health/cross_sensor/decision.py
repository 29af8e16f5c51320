"""Decides which candidate is a fault, and dates it."""

import math
from typing import NamedTuple

import numpy as np

from pcanode.health.cross_sensor.classifier import load_classifier
from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS, EARLIER, LENGTH, RECENT
from pcanode.health.cross_sensor.features import Candidates
from pcanode.health.priors import DEFAULT_FALSE_ALARM_RATE, Priors
from pcanode.health.state import Stateful
from pcanode.model import Floats

# In log-odds:
_THRESHOLDS = 0.5, -0.1  # of a step and of drift, at the default rate of false alarms
_EARLY_MARGIN = 4.0  # a weaker step waits for _EARLY_ROWS, so that its margin is its full one
_REPAIR_SHARE = 0.45
_REPAIR_BONUS = 1.5
_ROUNDING_PENALTY = 1.5
_NODE_BONUS = 2.0  # for a step that the node saw too, in its exact readings
_CHANNEL_PENALTY, _ARRAY_PENALTY, _MAX_ARRAY_PENALTY = 1.2, 0.3, 3.0

# In rows:
_EARLY_ROWS = 16
_PENALTY_HALF_LIFE = 1500


class Detection(NamedTuple):
    block: int  # counted from the first new one
    channel: int
    cause: str  # "offset" or "drift"
    size: float
    row_count: int  # from the onset to the end of that block
    margin: float  # the log-odds over the threshold
    node_bonus: float = 0.0  # the part of it that rules out rounding, but not a natural step


class Decision(Stateful):
    """The thresholds rise on an array whose faults fade away, since those were probably natural."""

    STATE = ("penalties", "node_onsets")

    def __init__(self, priors: Priors) -> None:
        self.classifier, self._min_error = load_classifier(), priors.min_relation_error
        self._rounding_step = 2.2 * priors.rounding
        caution = math.log(DEFAULT_FALSE_ALARM_RATE / priors.false_alarm_rate)
        self._thresholds = np.add(_THRESHOLDS, caution)
        self.penalties = np.zeros(len(priors.mean))
        self.node_onsets = np.full(len(priors.mean), -math.inf)  # the row of its latest alarm

    def select(
        self,
        candidates: Candidates,
        first_row: int,
        blocks: Floats,
        weights: Floats,
        fault_sizes: Floats,
    ) -> Detection | None:
        """Return the first fault among the `candidates`, whose blocks start at `first_row`.

        `blocks` end with the last tested one. `weights`, (k, d, d), give each contrast's errors.
        """
        channels, ages = candidates.channels, candidates.step_ages
        margins = self.classifier.score(candidates.features) - self._thresholds
        step_margins, drift_margins = margins.T - self.penalties[channels]
        onsets = first_row + (candidates.blocks + 1) * BLOCK_ROWS - ages
        # One level of the coder, or of the sensor, is often only rounding.
        step_margins -= _ROUNDING_PENALTY * (
            np.abs(candidates.step_sizes) < self._rounding_step[channels]
        )
        bonuses = _NODE_BONUS * (np.abs(onsets - self.node_onsets[channels]) <= BLOCK_ROWS)
        step_margins += bonuses
        step_margins *= np.abs(candidates.step_sizes) > self._min_error[channels]
        faults = fault_sizes[channels]  # a faulty channel is tested only for the step back
        is_repair = (np.abs(candidates.step_sizes + faults) < _REPAIR_SHARE * np.abs(faults)) & (
            ages >= 2 * BLOCK_ROWS
        )
        step_margins = np.where(faults, is_repair * (step_margins + _REPAIR_BONUS), step_margins)
        drift_margins *= faults == 0
        is_step = step_margins > drift_margins
        scores = np.where(is_step, step_margins, drift_margins)
        scores[is_step & (ages < _EARLY_ROWS) & (scores < _EARLY_MARGIN)] = 0
        if scores.max() <= 0:
            return None
        block = int(candidates.blocks[(scores > 0).argmax()])
        best = np.where(candidates.blocks == block, scores, 0).argmax()
        channel, margin = int(channels[best]), float(scores[best])
        if is_step[best]:
            size = float(candidates.step_sizes[best])
            return Detection(block, channel, "offset", size, int(ages[best]), margin, bonuses[best])
        contrast, end = candidates.contrasts[best], len(blocks) - candidates.block_count + block + 1
        size, row_count = _locate_drift(blocks[:end] @ weights[contrast, :, channel], contrast)
        return Detection(block, channel, "drift", size, row_count, margin)

    def penalise(self, channel: int) -> None:
        """Take note of a fault that ended without a repair."""
        self.penalties = np.minimum(self.penalties + _ARRAY_PENALTY, _MAX_ARRAY_PENALTY)
        self.penalties[channel] += _CHANNEL_PENALTY

    def decay(self, row_count: int) -> None:
        self.penalties = self.penalties * 0.5 ** (row_count / _PENALTY_HALF_LIFE)


def _locate_drift(errors: Floats, contrast: int) -> tuple[float, int]:
    """Return the size and the rows of the drift that `contrast` shows at the end of `errors`."""
    errors = errors[-LENGTH[contrast] :]
    errors = errors - errors[: EARLIER[contrast]].mean()
    size = float(errors[-RECENT[contrast] :].mean())
    # A ramp began twice as long ago as it passed half of its size.
    count = int(np.cumsum((errors[::-1] / size - 0.5).clip(-1, 1)).argmax()) + 1
    return size, 2 * count * BLOCK_ROWS
