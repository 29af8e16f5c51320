"""Takes the jump after a long gap out of the readings, unless it is the fault of one channel."""

import numpy as np

from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS, LAG, ContrastStatistics
from pcanode.health.cross_sensor.decision import Detection
from pcanode.health.cross_sensor.dropouts import MIN_GAP_ROWS, UNKNOWN_GAP
from pcanode.health.cross_sensor.history import History
from pcanode.health.priors import Priors
from pcanode.health.relation import Mask, Relation, zero_nan
from pcanode.health.state import Stateful
from pcanode.model import Floats

_MIN_Z = 6.0
_UNKNOWN_AGEING = 2  # of the errors over a gap of unknown length, against the longest lag
_MARGIN_PER_DOUBLING = 3.0  # log-odds, for each doubling of the error over its limit


class GapBridge(Stateful):
    STATE = ("is_accepted",)

    def __init__(self, priors: Priors, statistics: ContrastStatistics, history: History) -> None:
        self._min_error, self._statistics, self._history = (
            priors.min_relation_error,
            statistics,
            history,
        )
        self.is_accepted = np.zeros(len(priors.mean), bool)  # the channel's next level is healthy

    def remove_jumps(
        self, rows: Floats, absences: Floats, is_missing: Mask, is_testable: Mask
    ) -> tuple[int, Detection | None]:
        """Shift `rows`, (n, d), so that they continue the history through their first block.

        `absences` are the periods without a reading before each. Returns the number of blocks
        before the next such jump, and a fault that began during a gap.
        """
        is_resumed = (absences >= MIN_GAP_ROWS) | (self.is_accepted & ~is_missing)
        detection, width = None, rows.shape[1]
        for index in np.flatnonzero(is_resumed[:BLOCK_ROWS].any(axis=1)).tolist():
            resumed = (absences[index] >= MIN_GAP_ROWS) | (self.is_accepted & ~is_missing[index])
            before = np.vstack([self._history.rows[-BLOCK_ROWS:], rows[:index]])[-BLOCK_ROWS:]
            change = rows[index:BLOCK_ROWS].mean(axis=0, keepdims=True) - before.mean(axis=0)
            relation = Relation(np.zeros(width), self._statistics.regularised[0])
            jump = (change - zero_nan(relation.predict(change, resumed)))[0] * resumed
            channel, size, ratio = self._test_jump(jump * ~self.is_accepted, absences[index].max())
            is_new = resumed[channel] and is_testable[channel] and not is_missing[index, channel]
            if ratio > 1 and is_new and not detection:
                margin = _MARGIN_PER_DOUBLING * float(np.log2(ratio))
                detection = Detection(0, channel, "offset", size, BLOCK_ROWS - index, margin)
                jump[channel] -= size
            rows[index:] -= jump
            self._history.offsets = self._history.offsets + jump
            self.is_accepted &= is_missing[index]
        later = (absences >= MIN_GAP_ROWS) | (self.is_accepted & ~is_missing)
        later_rows = np.flatnonzero(later[BLOCK_ROWS:].any(axis=1))
        count = later_rows[0] // BLOCK_ROWS + 1 if len(later_rows) else len(rows) // BLOCK_ROWS
        return 1 if detection else int(count), detection

    def _test_jump(self, jump: Floats, gap: float) -> tuple[int, float, float]:
        """Return the channel that best explains `jump`, its error, and that over its limit."""
        statistics, lag = self._statistics, gap / BLOCK_ROWS
        contrast = int(np.searchsorted(LAG[:-2], lag))
        ageing = _UNKNOWN_AGEING if gap >= UNKNOWN_GAP else max(lag / LAG[-1], 1) ** 0.5
        rms = np.maximum(ageing * statistics.rms[: contrast + 1].max(axis=0), 2 * statistics.rms[0])
        weights = statistics.weights[contrast]
        errors = jump @ weights
        channel = int(np.abs(errors / rms).argmax())
        size = float(errors[channel])
        # When other channels have left the relation too, that is the season.
        other_z = np.abs((errors - size * weights[channel]) / rms).max()
        limit = max(_MIN_Z * rms[channel] * max(1, other_z / 2), self._min_error[channel])
        return channel, size, abs(size) / limit
