"""Carries a channel through its missing readings, by the changes of the other channels."""

from typing import NamedTuple

import numpy as np

from pcanode.health.relation import Mask, Relation, zero_nan
from pcanode.health.state import Stateful
from pcanode.model import Floats

MIN_GAP_ROWS = 16  # after this many periods without a reading, a jump may be natural
UNKNOWN_GAP = 1e9  # as between the training log and the first reading


class Filled(NamedTuple):
    """Both have the shape (n, d)."""

    rows: Floats
    absences: Floats  # the periods without a reading just before each row


class Dropouts(Stateful):
    STATE = ("last_row", "missing_counts")

    def __init__(self, first_row: Floats) -> None:
        self.last_row = first_row
        self.missing_counts = np.zeros(len(first_row))  # periods since each channel's last reading

    def fill(self, readings: Floats, gaps: Floats, change_covariance: Floats) -> Filled:
        """Estimate each NaN of the next `readings`, (n, d). This changes no state."""
        is_missing, width = np.isnan(readings), readings.shape[1]
        if not is_missing.any() and not self.missing_counts.any():
            return Filled(readings, np.broadcast_to(gaps[:, None], readings.shape))
        previous = np.where(self.missing_counts > 0, np.nan, self.last_row)
        changes = np.diff(readings, axis=0, prepend=previous[None])
        changes = Relation(np.zeros(width), change_covariance).fill(changes)
        # Row 0 of these tables stands for the last row of the previous call.
        sums = np.vstack([np.zeros(width), zero_nan(changes).cumsum(axis=0)])
        numbers = np.vstack([np.zeros(width, int), ~is_missing]) * np.arange(len(sums))[:, None]
        last_valid = np.maximum.accumulate(numbers)
        anchors = np.take_along_axis(np.vstack([self.last_row, readings]) - sums, last_valid, 0)
        periods = np.append(0, np.cumsum(gaps + 1))
        absences = periods[1:, None] - 1 - periods[last_valid[:-1]]
        absences += (last_valid[:-1] == 0) * self.missing_counts
        return Filled(np.where(is_missing, (anchors + sums)[1:], readings), absences)

    def advance(self, filled: Filled, is_missing: Mask, row_count: int) -> None:
        """Accept the first `row_count` rows of `filled`."""
        self.last_row = filled.rows[row_count - 1].copy()
        self.missing_counts = (filled.absences[row_count - 1] + 1) * is_missing[row_count - 1]
