"""The alarms that a node's frames report as active, through lost frames and restarts."""

from collections.abc import Callable
from itertools import compress

import numpy as np

from pcanode import alarms
from pcanode.health.findings import (
    AMBIGUOUS_LIKENESS,
    READING_CAUSES,
    Finding,
    Grade,
    has_size_changed,
)
from pcanode.health.state import Stateful
from pcanode.model import Model

_RESTART_TIMEOUT = 64  # rows in which a restarted node reports twice what is still active
_NEW_ROWS = 40  # from the onset of a step, in which the receiver finds it if it is real
_OUTLIER_RATIO = 3  # times the median error of a crowd: a fault, not the stale model
_STALE_TIMEOUT = 400  # rows of a misfit that no sensor explains


class NodeAlarms(Stateful):
    """Alarms by slot: a channel's index, or one of the three after the last: Q, T^2 and model."""

    STATE = ("alarms", "expiry_rows", "accepted_sizes", "latest_seqs", "row")

    def __init__(self, model: Model) -> None:
        self._model = model
        self.alarms: dict[int, Finding] = {}
        self.expiry_rows: dict[int, int] = {}  # at which an unconfirmed alarm ends
        self.accepted_sizes: dict[int, float | None] = {}  # of errors that the user acknowledged
        self.latest_seqs: dict[int, int] = {}  # of the newest frame about each slot
        self.row = 0  # of the newest frame
        residual = np.eye(len(model.channels)) - model.basis.T @ model.basis
        self._is_ambiguous = residual**2 > AMBIGUOUS_LIKENESS * np.outer(
            model.visibility, model.visibility
        )

    def get_findings(self) -> dict[int, Finding]:
        """Return the alarms, less those that were acknowledged or that a stale model explains."""
        width = len(self._model.channels)
        findings = {s: alarm for s, alarm in self.alarms.items() if s not in self.accepted_sizes}
        blamed = [c for c, f in self.alarms.items() if c < width and f.cause not in READING_CAUSES]
        for channel in findings.keys() & blamed:
            if len(similar := np.flatnonzero(self._is_ambiguous[channel]).tolist()) > 1:
                either = Finding("suspect", "ambiguous", None, self.alarms[channel].start)
                findings |= {c: either for c in similar if c == channel or c not in self.alarms}
        if self._model.is_tracking:  # the baseline follows the seasons, so it is never stale
            return {slot: finding for slot, finding in findings.items() if slot != width + 2}
        misfit_rows = [findings[width].start] if width in findings else []
        is_crowd = 3 * len(blamed) > width
        if is_crowd and 2 * sum(slot < width for slot in self.alarms) >= max(width, 5):
            misfit_rows.append(max(self.alarms[c].start for c in blamed))  # it blames no more
        if misfit_rows and self.row - min(misfit_rows) >= _STALE_TIMEOUT:
            # A few names may still be right, but a crowd is due to the model, less its outliers.
            for slot in [width, *(self._drop_outliers(blamed) if is_crowd else [])]:
                findings.pop(slot, None)
            findings[width + 2] = Finding("stale", "model", None, min(misfit_rows))
        return findings

    def handle_frame(
        self, seq: int, row: int, payload: bytes, confirm: Callable[[int, Finding], bool] | None
    ) -> None:
        """Take an alarm frame that the node sent at `seq`, which is `row` of the stream.

        With `confirm` the receiver tests the relations itself. The node's new steps are passed to
        it, and those that it returns True for count until its own test has seen them.
        """
        for slot, event in alarms.read_frame(self._model, seq, payload).items():
            if seq <= self.latest_seqs.get(slot, -1):
                continue
            self.latest_seqs[slot] = seq
            if not event:
                self._end_alarm(slot)
                continue
            grade: Grade = "stale" if event.event == "stale" else "alarm"
            alarm = Finding(grade, event.cause, event.size, row - (seq - event.seq))
            is_new_step = alarm.cause == "offset" and row - alarm.start < _NEW_ROWS
            if not confirm or alarm.cause in READING_CAUSES:
                self._set_alarm(slot, alarm)
            elif is_new_step and confirm(slot, alarm):
                self._set_alarm(slot, alarm)
                self.expiry_rows[slot] = alarm.start + _NEW_ROWS
            elif slot in self.alarms and self.alarms[slot].cause != alarm.cause:
                self._end_alarm(slot)
        self.row = row

    def restart(self, row: int) -> None:
        """Keep the alarms until the node has had the time to report them again."""
        self.latest_seqs = {}
        self.expiry_rows = dict.fromkeys(self.alarms, row + _RESTART_TIMEOUT)

    def expire(self, row: int) -> None:
        """End the alarms that were not confirmed by `row`."""
        for slot in [slot for slot, expiry in self.expiry_rows.items() if expiry <= row]:
            self._end_alarm(slot)

    def accept(self, channel: int) -> None:
        """Report nothing of a channel's error until it changes."""
        if (alarm := self.alarms.get(channel)) and alarm.cause not in READING_CAUSES:
            self.accepted_sizes[channel] = alarm.size

    def _drop_outliers(self, channels: list[int]) -> list[int]:
        """Return the channels whose errors are like those of the others."""
        sizes = np.abs([self.alarms[channel].size or np.inf for channel in channels])
        sizes = sizes / self._model.scale[channels]
        return list(compress(channels, sizes <= _OUTLIER_RATIO * np.median(sizes)))

    def _set_alarm(self, slot: int, alarm: Finding) -> None:
        old = self.alarms.get(slot)
        if not old or old.cause != alarm.cause:
            self.accepted_sizes.pop(slot, None)
        elif slot not in self.accepted_sizes:
            alarm = alarm._replace(start=old.start)
        elif has_size_changed(self.accepted_sizes[slot], alarm.size):
            del self.accepted_sizes[slot]
            alarm = alarm._replace(start=max(alarm.start, self.row))  # a new fault
        self.alarms[slot] = alarm
        self.expiry_rows.pop(slot, None)

    def _end_alarm(self, slot: int) -> None:
        for table in (self.alarms, self.expiry_rows, self.accepted_sizes):
            table.pop(slot, None)
