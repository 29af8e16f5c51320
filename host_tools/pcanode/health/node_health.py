"""The health of one node's sensors, from its alarm frames and the receiver's own tests."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from pcanode.alarms import Event
from pcanode.errors import UserError
from pcanode.health import checkpoints
from pcanode.health.cross_sensor.dropouts import UNKNOWN_GAP
from pcanode.health.findings import READING_CAUSES, Change
from pcanode.health.node_alarms import NodeAlarms
from pcanode.health.priors import Priors
from pcanode.health.state import Stateful
from pcanode.health.suite import Suite
from pcanode.health.verdicts import Verdicts
from pcanode.model import Floats, Model

Reason = Literal["seen", "replaced", "real"]

_NODE = "node"  # as the name of a test
_NEVER = 1 << 62
_MAX_ROWS_AHEAD = 1024  # in a batch; beyond that, frames were lost


class Health(Stateful):
    """Follows one node. Give it the node's frames in the order in which they were sent.

    Each method returns the events that it causes. `state` is from `save`, under this model or an
    earlier one: channels are matched by name and unit.
    """

    STATE = (
        "row",
        "next_seq",
        "latest_seq",
        "gap",
        "is_measured",
        "invalid_until",
        "node_alarms",
        "suite",
        "verdicts",
    )

    def __init__(self, model: Model, state: bytes | None = None) -> None:
        self.model = model
        self.row = 0  # the number read so far, over all boots
        self.next_seq = 0
        self.latest_seq = 0  # of the last event
        self.gap = UNKNOWN_GAP  # periods without a sample, before `next_seq`
        self.is_measured = True  # whether the frames hold readings, and not just scores
        self.invalid_until: dict[int, int] = {}  # a row, for each channel that the node rejects
        self.node_alarms = NodeAlarms(model)
        self.suite = Suite(Priors.from_model(model))
        self.verdicts = Verdicts(model.channels)
        self._is_restored = state is not None
        if state is not None:
            checkpoints.restore_health(self, state)

    @property
    def standing(self) -> list[Event]:
        """The active verdicts, at most one for each sensor, each with its latest size."""
        return [event for _, event in sorted(self.verdicts.reported.items())]

    @property
    def seen(self) -> set[str]:
        """The channels whose active verdict the user has acknowledged as seen."""
        return {self.model.channels[channel] for channel in self.verdicts.seen}

    def read(
        self,
        seq: NDArray[np.int64],
        readings: Floats,
        measured: bool = True,
        gaps: Floats | None = None,
    ) -> list[Event]:
        """Take decoded `readings`, (n, d), of one boot. Those of plain frames are not `measured`.

        `gaps`, (n,), counts the periods before each sample in which the node took none.
        """
        gaps = np.diff(seq, prepend=self.next_seq - 1) - 1.0 + (0 if gaps is None else gaps)
        events, start = [], 0
        if self._is_restored and len(seq):  # report what did not outlast a change of channels
            events += self._publish(self._get_node_changes(self.row), int(seq[0]), self.row)
            self._is_restored = False
        while start < len(seq):
            if (expiry := min(self.node_alarms.expiry_rows.values(), default=_NEVER)) <= self.row:
                self.node_alarms.expire(self.row)
                events += self._publish(self._get_node_changes(self.row), int(seq[start]), self.row)
                continue
            rows = slice(start, start + expiry - self.row)
            events += self._test_rows(seq[rows], readings[rows], gaps[rows], measured)
            start = rows.stop
        return events

    def handle_alarm_frame(self, seq: int, payload: bytes) -> list[Event]:
        """Take an alarm frame. A malformed one raises ValueError and changes nothing."""
        row = self.row + min(seq - self.next_seq, _MAX_ROWS_AHEAD)
        is_advisory = self.model.is_tracking and self.is_measured
        confirm = self.suite.cross_sensor.confirm_step if is_advisory else None
        self.node_alarms.handle_frame(seq, row, payload, confirm)
        return self._publish(self._get_node_changes(row), seq, row)

    def restart(self, gap: float = 0) -> None:
        """The node has started again after `gap` periods. Faults last while the sensor is wrong."""
        self.next_seq = self.latest_seq = 0
        self.gap += gap
        self.node_alarms.restart(self.row)

    def acknowledge(self, channel: str, reason: Reason) -> list[Event]:
        """Take the user's acknowledgement of a sensor.

        With "seen" its verdict stays, and is not reported again. With "replaced" and "real" it
        ends and the sensor's next level is taken as right; "real" also withdraws its flags.
        """
        if channel not in self.model.channels:
            raise UserError(f"no channel is named {channel!r}")
        if reason not in get_args(Reason):
            raise UserError(f"the reason must be one of {', '.join(get_args(Reason))}")
        slot, verdicts = self.model.channels.index(channel), self.verdicts
        verdict = verdicts.reported.get(slot)
        if reason == "seen":
            verdicts.seen += [slot] if verdict else []
            return []
        end = verdicts.starts.get(slot, self.row) if reason == "real" else self.row
        size = verdict.size if verdict and verdict.cause in ("offset", "drift") else None
        self.node_alarms.accept(slot)
        changes = self.suite.accept(slot, self.row, size or 0) + self._get_node_changes(self.row)
        return self._publish([c._replace(end=end) for c in changes], self.next_seq, self.row)

    def save(self) -> bytes:
        return checkpoints.save_health(self)

    def _test_rows(
        self, seq: NDArray[np.int64], readings: Floats, gaps: Floats, measured: bool
    ) -> list[Event]:
        first_row, events = self.row, []
        gaps[0] += self.gap
        if self.is_measured and not measured:  # from now on only the node can tell
            changes = [
                Change(first_row, test, slot, None, first_row)
                for slot, findings in self.verdicts.findings.items()
                for test in findings.keys() - {_NODE}
            ]
            events += self._publish(changes, int(seq[0]), first_row)
        self.row, self.next_seq, self.gap = first_row + len(seq), int(seq[-1]) + 1, 0
        self.is_measured = measured
        self.invalid_until = {c: row for c, row in self.invalid_until.items() if row > first_row}
        if self.model.is_blank:
            return events
        if not measured:
            readings = np.full(readings.shape, np.nan)
        elif self.invalid_until:
            readings = readings.copy()
            for channel, row in self.invalid_until.items():
                readings[: row - first_row, channel] = np.nan
        for row, group in groupby(self.suite.update(readings, gaps), attrgetter("row")):
            events += self._publish(group, int(seq[row - first_row]), row) if measured else []
        return events

    def _get_node_changes(self, row: int) -> list[Change]:
        """Compare the node's alarms with those that the verdicts know."""
        old, new = self.verdicts.get_findings(_NODE), self.node_alarms.get_findings()
        changes = [Change(row, _NODE, slot, new.get(slot), row) for slot in old.keys() | new.keys()]
        for channel in range(len(self.model.channels)):
            if (finding := new.get(channel)) and finding.cause in READING_CAUSES:
                self.invalid_until[channel] = _NEVER
                changes += self.suite.dismiss(channel, row, finding.start)
            elif channel in self.invalid_until:
                self.invalid_until[channel] = min(self.invalid_until[channel], row)
        return changes

    def _publish(self, changes: Iterable[Change], seq: int, row: int) -> list[Event]:
        """An alarm frame can be ahead of the readings, but events never go back in `seq`."""
        delay = max(self.latest_seq - seq, 0)
        events = self.verdicts.apply(changes, seq + delay, row + delay)
        self.latest_seq = seq + delay if events else self.latest_seq
        return events
