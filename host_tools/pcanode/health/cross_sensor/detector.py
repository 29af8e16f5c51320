"""Opens and closes the faults of the cross-sensor test."""

import math
from typing import Any

import numpy as np

from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS, ContrastStatistics
from pcanode.health.cross_sensor.decision import Decision, Detection
from pcanode.health.cross_sensor.dropouts import MIN_GAP_ROWS, Dropouts
from pcanode.health.cross_sensor.fault import END_BLOCKS, Fault
from pcanode.health.cross_sensor.features import find_candidates
from pcanode.health.cross_sensor.gaps import GapBridge
from pcanode.health.cross_sensor.history import History, average_blocks
from pcanode.health.findings import Change, Finding, Grade
from pcanode.health.priors import Priors
from pcanode.health.relation import Mask, zero_nan
from pcanode.health.state import Stateful, decode_value
from pcanode.model import Floats

NAME = "cross-sensor"
_ALARM_MARGIN = 1.7  # log-odds; a step with less is only suspect, as drift always is
_CERTAIN_PEAKS, _CERTAIN_SHARE = 3, 0.1  # of the largest error, and of the range
_END_MARGIN_ROWS = 3
_ABSORBED_HALF_LIFE = 4096  # rows
_RESIDUAL_Z = 3


class CrossSensorTest(Stateful):
    STATE = (
        "statistics",
        "history",
        "dropouts",
        "bridge",
        "decision",
        "faults",
        "absorbed_errors",
        "estimated_counts",
    )

    def __init__(self, priors: Priors) -> None:
        self._priors = priors
        self.statistics = ContrastStatistics(priors)
        self.history = History(priors.mean)
        self.dropouts = Dropouts(priors.mean)
        self.bridge = GapBridge(priors, self.statistics, self.history)
        self.decision = Decision(priors)
        self.faults: dict[int, Fault] = {}  # by channel, the oldest first
        # Each channel's last fault that ended without a repair, which may still come:
        self.absorbed_errors = np.zeros(len(priors.mean))
        self.estimated_counts = np.zeros(len(priors.mean))  # rows of this epoch

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.faults = {c: Fault(**fields) for c, fields in decode_value(state["faults"]).items()}

    def update(self, readings: Floats, gaps: Floats, first_row: int) -> tuple[list[Change], Mask]:
        """Test whole blocks of `readings`, (n, d), within one epoch, after `gaps`, (n,).

        Returns the changes, and in which blocks each channel had a step.
        """
        has_step = np.zeros((len(readings) // BLOCK_ROWS, readings.shape[1]), bool)
        start, changes = 0, list[Change]()
        while start < len(readings):
            has_step[start // BLOCK_ROWS :] = False
            for channel, fault in self.faults.items():
                has_step[start // BLOCK_ROWS :, channel] = fault.finding.cause == "offset"
            start += self._test_blocks(readings[start:], gaps[start:], first_row + start, changes)
        return changes, has_step

    def learn(self, row_count: int) -> None:
        """Update the statistics with the epoch of the last `row_count` rows."""
        is_measured = self.estimated_counts < row_count / 3
        self.statistics.learn(self.history.blocks, row_count // BLOCK_ROWS, is_measured)
        self.estimated_counts = np.zeros(len(is_measured))
        self.history.truncate()
        self.absorbed_errors *= 0.5 ** (row_count / _ABSORBED_HALF_LIFE)
        self.decision.decay(row_count)

    def accept(self, channel: int, row: int) -> list[Change]:
        """End the channel's fault at `row`, and take its next level as healthy."""
        channel = next(
            (c for c, f in self.faults.items() if f.ambiguous_channel == channel), channel
        )
        self.bridge.is_accepted[channel] = True
        return self._close(channel, row, row) if channel in self.faults else []

    def resume(self, channel: int, finding: Finding) -> None:
        """Follow a fault that was found earlier, taking it to be unchanged at the next reading."""
        fault = self.faults[channel] = self._create_fault(channel, finding, math.inf, 1)
        fault.intercept, fault.lifetime, fault.ambiguous_channel = math.nan, math.inf, None
        self.bridge.is_accepted[channel] = True
        fault.other_weights *= 0
        fault.other_intercepts *= 0
        fault.level_intercept = math.inf  # the model may have learnt the fault

    def confirm_step(self, channel: int, step: Finding) -> bool:
        """Count a node's alarm as evidence. Return whether it is beyond doubt by its size alone."""
        self.decision.node_onsets[channel] = step.start
        peak, extent = self.statistics.peaks[1, channel], self._priors.family_range[channel]
        return bool(abs(step.size or np.inf) > max(_CERTAIN_PEAKS * peak, _CERTAIN_SHARE * extent))

    def _test_blocks(
        self, readings: Floats, gaps: Floats, first_row: int, changes: list[Change]
    ) -> int:
        """Test blocks up to the first that adds to `changes`, and return their row count."""
        filled = self.dropouts.fill(readings, gaps, self.statistics.regularised[0])
        is_missing = np.isnan(readings)
        rows, errors = self._remove_faults(filled.rows, is_missing)
        is_healthy = np.ones(rows.shape[1], bool)
        is_healthy[list(self.faults)] = False
        # At least half of the channels must be left to vouch for the others.
        is_open = is_healthy & (2 * (len(self.faults) + 1) <= len(is_healthy))
        absences = np.where(is_missing, gaps[:, None], filled.absences)
        count, detection = self.bridge.remove_jumps(rows, absences, is_missing, is_open)

        courses = {
            c: fault.evaluate(*(t[:count] for t in errors[c])) for c, fault in self.faults.items()
        }
        count = min([count, *(course.length for course in courses.values() if course.length)])
        rows, is_present = rows[: count * BLOCK_ROWS], ~is_missing[BLOCK_ROWS - 1 :: BLOCK_ROWS]
        is_present &= is_present.sum(axis=1, keepdims=True) > 1  # one alone has no relation
        blocks = average_blocks(rows)
        detection = detection or self.detect(
            rows, blocks, first_row, is_present[:count] & (is_open | ~is_healthy)
        )
        count = detection.block + 1 if detection else count

        self.history.extend(rows[: count * BLOCK_ROWS], blocks[:count])
        self.dropouts.advance(filled, is_missing, count * BLOCK_ROWS)
        self.estimated_counts += BLOCK_ROWS * (
            count - (is_present[:count] & is_healthy).sum(axis=0)
        )
        last_row = first_row + count * BLOCK_ROWS - 1
        for channel, course in courses.items():
            self.faults[channel].advance(course, count)
            if detection and detection.channel == channel:
                changes += self._end(channel, True, detection.row_count, last_row)
                detection = None
            elif course.length == count and course.has_ended:
                changes += self._end(channel, course.is_repaired, END_BLOCKS * BLOCK_ROWS, last_row)
            elif course.length == count:
                changes += self._report(channel, last_row)
        changes += self._open(detection, last_row) if detection else []
        return count * BLOCK_ROWS

    def detect(
        self, rows: Floats, blocks: Floats, first_row: int, is_testable: Mask
    ) -> Detection | None:
        """Return the first new fault in the `rows` and `blocks` that follow the history."""
        rows = np.concatenate([self.history.rows, rows])
        blocks = np.concatenate([self.history.blocks, blocks])
        candidates = find_candidates(
            self.statistics, self._priors, rows, blocks, first_row // BLOCK_ROWS, is_testable
        )
        if candidates is None:
            return None
        sizes = np.zeros(rows.shape[1])
        sizes[list(self.faults)] = [fault.size for fault in self.faults.values()]
        return self.decision.select(candidates, first_row, blocks, self.statistics.weights, sizes)

    def _remove_faults(
        self, readings: Floats, is_missing: Mask
    ) -> tuple[Floats, dict[int, tuple[Floats, Floats]]]:
        """Return the rows as the history holds them, and the blocks and errors of each fault."""
        rows, errors = readings.copy(), {}
        for channel, fault in reversed(self.faults.items()):  # an older one uses a newer estimate
            if math.isnan(fault.intercept) and not is_missing[0, channel]:
                fault.intercept = float(rows[0] @ fault.weights) - fault.size
            error = zero_nan(rows @ fault.weights - fault.intercept)
            errors[channel] = (
                average_blocks(rows),
                average_blocks(np.where(is_missing[:, channel], np.nan, error)),
            )
            rows[:, channel] -= fault.get_corrections(error)
        return rows - self.history.offsets, errors

    def _create_fault(self, channel: int, finding: Finding, margin: float, row_count: int) -> Fault:
        is_predictor = self.dropouts.missing_counts < MIN_GAP_ROWS
        is_predictor[[channel, *self.faults]] = False
        return Fault.create(
            channel,
            finding,
            margin,
            row_count,
            is_predictor,
            self._priors,
            self.statistics,
            self.history,
        )

    def _open(self, detection: Detection, row: int) -> list[Change]:
        _, channel, cause, size, row_count, margin, node_bonus = detection
        grade: Grade = "alarm" if cause == "offset" and margin > _ALARM_MARGIN else "suspect"
        # The first third of a drift is within what the channel does by itself.
        flagged_count = row_count if cause == "offset" else 2 * row_count // 3
        finding = Finding(grade, cause, size, row + 1 - flagged_count)
        fault = self._create_fault(channel, finding, max(margin - node_bonus, 0), row_count)
        effect = np.eye(len(fault.weights))[channel]
        for other, older in self.faults.items():
            effect[other] = -older.weights[channel]
        errors = (self.history.blocks[-END_BLOCKS:] + self.history.offsets) @ fault.weights
        self.history.subtract(
            lambda rows: fault.get_corrections(rows @ fault.weights - fault.intercept),
            effect,
            row_count,
        )
        if abs(size + self.absorbed_errors[channel]) < abs(size) / 2:  # that fault's late repair
            self.absorbed_errors[channel] = 0
            self.history.offsets[channel] += np.median(
                fault.get_corrections(errors - fault.intercept)
            )
            return []
        self.faults[channel] = fault
        return self._report(channel, row)

    def _report(self, channel: int, row: int) -> list[Change]:
        fault = self.faults[channel]
        if fault.ambiguous_channel is None:
            return [Change(row, NAME, channel, fault.finding)]
        finding = fault.finding._replace(cause="ambiguous", size=None)
        return [Change(row, NAME, slot, finding) for slot in (channel, fault.ambiguous_channel)]

    def _end(self, channel: int, is_repaired: bool, row_count: int, row: int) -> list[Change]:
        """End a fault, in the last `row_count` rows, and join the history to the next readings."""
        fault, history = self.faults[channel], self.history
        errors = zero_nan(fault.recent_errors[1 - END_BLOCKS :])
        if is_repaired:  # so the history should show neither the fault nor the step back
            effect, limit = np.eye(len(fault.weights))[channel], _RESIDUAL_Z * fault.wander[0]

            def get_excess(rows: Floats) -> Floats:
                levels = rows @ fault.weights - fault.intercept
                return np.asarray(levels - (levels - np.median(levels)).clip(-limit, limit))

            history.subtract(get_excess, effect, row_count)
            history.subtract(get_excess, effect, fault.age * BLOCK_ROWS, row_count)
            history.offsets[channel] += errors.mean()
        else:
            history.offsets[channel] += fault.get_corrections(errors).mean()
            self.absorbed_errors[channel] = fault.size
            self.decision.penalise(channel)
            peaks = self.statistics.peaks[:, channel]
            peaks[:] = np.clip(abs(fault.size), peaks, 2 * peaks)
        # The first rows that seem to agree may still hold a faulty reading.
        return self._close(channel, row, row + _END_MARGIN_ROWS - row_count)

    def _close(self, channel: int, row: int, end: int) -> list[Change]:
        ambiguous_channel = self.faults.pop(channel).ambiguous_channel
        slots = (
            [channel]
            if ambiguous_channel is None or ambiguous_channel in self.faults
            else [channel, ambiguous_channel]
        )
        return [Change(row, NAME, slot, None, end) for slot in slots]
