"""The residual test for a tracked baseline: it names the channel behind a run of Q flags.

The baseline soon absorbs a step, so the alarm is held against the level from before the step.
"""

from array import array

import micropython
from micropython import const

from node.alarms.alarms import NOISE, OFFSET, Q_CAUSE
from node.alarms.array_alarm import ArrayAlarm
from node.alarms.baseline import Baseline
from node.alarms.exclusion import exclude_channels, find_leader, get_ratio, measure_q
from node.alarms.residual_test import ResidualTest
from node.words import joined, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.alarms.alarms import Alarms
    from node.block import Block

_MISSING = const(-(1 << 29))
_MAX_ERROR = const(1 << 28)
_COUNTER_MASK = const((1 << 30) - 1)
_Q_FLAG = const(2)
_SHIFT_MASK = const(31)
_OFFSET = const(1)

_STEP_PERSISTENCE = const(4)  # samples in a row, so that a glitch of three raises nothing
_REPAIR_PERSISTENCE = const(8)  # net samples
_Q_PERSISTENCE = const(12)
_FOLLOW_INTERVAL = const(8)  # samples between two looks at a step that the baseline has absorbed
_PRECISION_BITS = const(12)  # of an engine's residuals, from the largest
_AGE_BITS = const(9)  # in 512 samples a healthy residual may wander by its spread in training

# A record for each channel:
_SLACK = const(0)  # a smaller residual is within the sensor's resolution
_VISIBILITY = const(1)  # the 4096ths of an error that its residual shows
_SPREAD = const(2)
_ERROR = const(3)  # the part of the step that is left, as a residual
_REPAIR_COUNT = const(4)
_RECORD_WORDS = const(5)

# The state of the whole array:
_ALARM_RATIO = const(0)  # the 16ths of the flag's limit that count towards an alarm
_CANDIDATE = const(1)  # 2 * channel + sign bit, for the step that the last sample suggested
_CANDIDATE_COUNT = const(2)
_Q_COUNT = const(3)
_NEEDS_REFERENCES = const(4)  # when the baseline is next reset


class TrackingTest(ResidualTest):
    STATE = ("_baseline", "_records", "_state", "_steps", "_references", "_excluded", "_q_alarm")

    def __init__(self, integers: Any, block: Block, engine: Any, alarms: Alarms) -> None:
        super().__init__(integers, block, engine, alarms)
        self._channel_count = count = block.channel_count
        self._baseline = Baseline(integers, block, *integers["alarm_q_limit"])
        self._baseline.watch()
        settings = zip(integers["slacks"], integers["visibilities"], integers["spreads"])
        self._records = joined(row + (0, 0) for row in settings)
        self._state = array("i", (integers["alarm_ratio"], 0, 0, 0, 0))
        self._weights = array("i", integers["contribution_weights"])
        self._steps = zeros(count)  # the step of each residual that has not been repaired, or 0
        self._references = zeros(count)  # its level before that step
        self.persistent_buffers = [self._steps, self._references]
        # A channel stays excluded after its alarm, and at boot, until the baseline agrees with it.
        self._excluded = bytearray(b"\1" * count)
        self._q_alarm = ArrayAlarm(alarms, count, Q_CAUSE, _Q_PERSISTENCE)
        self._inspect_row = self._inspect  # binding a method allocates

    def process(self, start: int, stop: int, seq: int) -> int:
        return self._baseline.track(start, stop, self._inspect_row)

    def release(self, channel: int) -> None:
        """A step from before the reading fault is in alarm again, unless it has been repaired."""
        step, error = self._steps[channel], self._records[channel * _RECORD_WORDS + _ERROR]
        if step and 2 * (error if step > 0 else -error) > abs(step):
            self._raise_alarm(channel, error, self._alarms.onsets[channel])
        else:
            self._end_alarm(channel)

    def synchronise(self) -> None:
        for channel in range(self._channel_count):
            if self._alarms.causes[channel]:
                self._excluded[channel] = 1
        self._baseline.watch()

    def resume(self) -> None:
        """An offset that comes without its step is taken to be present in the first samples."""
        alarms, records = self._alarms, self._records
        for slot, cause in enumerate(alarms.causes):
            if cause == NOISE or cause > Q_CAUSE:  # only a fixed baseline has a test to end it
                alarms.clear(slot)
            elif cause == OFFSET and not self._steps[slot]:
                index = slot * _RECORD_WORDS
                step = alarms.sizes[slot] * records[index + _VISIBILITY] >> 12
                self._steps[slot] = records[index + _ERROR] = step | 1
                self._state[_NEEDS_REFERENCES] = 1
        self._q_alarm.resume()
        self._state[_Q_COUNT] = 1

    def acknowledge(self, channel: int) -> None:
        self._steps[channel], self._alarms.has_unsaved_change = 0, True
        if self._alarms.causes[channel] == OFFSET:
            self._alarms.clear(channel)

    @micropython.viper
    def _inspect(self, index: int, limit: int, shift: int, reset_count: int) -> int:
        """Test one row, as `Baseline.track` specifies."""
        if reset_count > 1:
            return 1
        block = self._block
        state = ptr32(self._state)
        channel_count = int(self._channel_count)
        row = ptr32(uint(ptr32(block.words)) + 4 * index * int(block.row_words))
        seq = (int(block.seq) + index) & _COUNTER_MASK
        is_flagged = row[int(block.q_index) + _Q_FLAG]
        if reset_count and state[_NEEDS_REFERENCES]:
            self._set_references()
        ratio = 0
        if is_flagged:
            baseline = self._baseline
            buffer = baseline.deviations
            count = exclude_channels(buffer, baseline.table, block.words, index, self._excluded)
            largest = 0
            for channel in range(channel_count, 2 * channel_count):
                largest |= row[channel] >> 31 ^ row[channel]
            ratio = int(self._test_for_step(seq, limit, shift, count, largest >> _PRECISION_BITS))
        else:
            state[_CANDIDATE_COUNT] = 0
        if ratio | state[_Q_COUNT]:
            state[_Q_COUNT] = int(self._q_alarm.update(ratio, seq))

        alarms = self._alarms
        causes = ptr8(alarms.causes)
        excluded = ptr8(self._excluded)
        steps = ptr32(self._steps)
        is_settled = is_flagged | state[_Q_COUNT] == 0
        countdown = 0
        for channel in range(channel_count):
            if excluded[channel]:
                if steps[channel]:
                    if self._follow_step(channel, is_flagged, seq):
                        is_settled = False
                elif not (causes[channel] | is_flagged) and row[channel] != _MISSING:
                    excluded[channel] = 0
                countdown = _FOLLOW_INTERVAL
        return -1 if alarms.has_unsent_change else countdown if is_settled else 1

    @micropython.viper
    def _test_for_step(
        self, seq: int, limit: int, shift: int, excluded_count: int, rounding: int
    ) -> int:
        """Return the Q of the channels that are not excluded, in 16ths of `limit`, if it counts."""
        buffer = self._baseline.deviations
        weights = self._weights
        state = ptr32(self._state)
        channel_count = int(self._channel_count)
        q = int(measure_q(buffer, channel_count, shift))
        ratio = int(get_ratio(q, limit, shift))
        if ratio < state[_ALARM_RATIO]:
            state[_CANDIDATE_COUNT] = 0
            return 0
        leader = int(find_leader(buffer, weights, channel_count))
        step = ptr32(buffer)[leader]
        size = step ^ (step >> 31)
        slack = ptr32(self._records)[leader * _RECORD_WORDS + _SLACK]
        if size <= slack + rounding:
            state[_CANDIDATE_COUNT] = 0
            return 0
        # The leader must explain three quarters of Q, with enough channels left to compare with.
        root = (size >> (q & _SHIFT_MASK)) * ptr32(weights)[leader] >> 8
        if (root < 1 << 15 and root * root < q - (q >> 2)) or 2 * excluded_count >= channel_count:
            state[_CANDIDATE_COUNT] = 0
            return ratio
        candidate = 2 * leader - (step >> 31)
        if candidate != state[_CANDIDATE]:
            state[_CANDIDATE] = candidate
            state[_CANDIDATE_COUNT] = 0
        state[_CANDIDATE_COUNT] += 1
        if state[_CANDIDATE_COUNT] == _STEP_PERSISTENCE:
            ptr32(buffer)[channel_count + leader] = step
            self._begin_step(leader, (seq - _STEP_PERSISTENCE + 1) & _COUNTER_MASK)
        return ratio

    @micropython.viper
    def _follow_step(self, channel: int, is_flagged: int, seq: int) -> bool:
        """Update what is left of a step, and end its alarm if little is. Return if that is near."""
        record = ptr32(uint(ptr32(self._records)) + 4 * _RECORD_WORDS * channel)
        baseline = self._baseline
        alarms = self._alarms
        step = ptr32(self._steps)[channel]
        deviation = ptr32(baseline.deviations)[int(self._channel_count) + channel] * is_flagged
        error = ptr32(baseline.levels)[channel] - ptr32(self._references)[channel] + deviation
        if error ^ (error >> 31) > _MAX_ERROR:
            error = _MAX_ERROR ^ (error >> 31)
        record[_ERROR] = error
        ptr32(self._state)[_NEEDS_REFERENCES] = is_flagged
        if ptr8(alarms.causes)[channel] == _OFFSET:
            sign = step >> 31 | 1
            half = step * sign >> 1
            # However far the level has wandered, a step back of the same size is a repair.
            mismatch = deviation + step
            is_repaired = error * sign < half or mismatch ^ (mismatch >> 31) < half
            excess = half // record[_SPREAD]
            age = (seq - ptr32(alarms.onsets)[channel]) & _COUNTER_MASK
            if is_repaired or (excess < 1 << 11 and excess * excess < age >> _AGE_BITS):
                record[_REPAIR_COUNT] += 1
                if record[_REPAIR_COUNT] == _REPAIR_PERSISTENCE:
                    self._end_step(channel)
            else:
                record[_REPAIR_COUNT] -= int(record[_REPAIR_COUNT] > 0)
                sizes = ptr32(alarms.sizes)
                size = int(_to_reading(error, record[_VISIBILITY]))
                sizes[channel] += (size - sizes[channel]) >> 3
        return record[_REPAIR_COUNT] > 0

    def _begin_step(self, channel: int, onset: int) -> None:
        level = self._baseline.levels[channel]
        step = self._baseline.deviations[self._channel_count + channel]
        self._excluded[channel] = 1
        step = max(-_MAX_ERROR, min(step, _MAX_ERROR))
        # A step back to the level of training is the repair of a fault that came gradually.
        is_far = abs(level) >> 2 > self._records[channel * _RECORD_WORDS + _SPREAD]
        if not is_far or abs(level + step) > abs(step) >> 2:
            self._references[channel] = level
            self._raise_alarm(channel, step, onset)

    def _end_step(self, channel: int) -> None:
        step, error = self._steps[channel], self._records[channel * _RECORD_WORDS + _ERROR]
        if step ^ error < 0 and abs(error) > abs(step):  # it has stepped to the other side
            self._raise_alarm(channel, error, self._alarms.onsets[channel])
        else:
            self._end_alarm(channel)

    def _raise_alarm(self, channel: int, step: int, onset: int) -> None:
        index = channel * _RECORD_WORDS
        self._steps[channel], self._records[index + _REPAIR_COUNT] = step, 0
        self._alarms.set(
            channel, OFFSET, _to_reading(step, self._records[index + _VISIBILITY]), onset
        )

    def _end_alarm(self, channel: int) -> None:
        self._steps[channel] = self._records[channel * _RECORD_WORDS + _REPAIR_COUNT] = 0
        self._alarms.clear(channel)

    def _set_references(self) -> None:
        """The baseline has been reset: keep each error, whatever other channels have added."""
        self._state[_NEEDS_REFERENCES] = 0
        for channel in range(self._channel_count):
            if step := self._steps[channel]:
                error = self._records[channel * _RECORD_WORDS + _ERROR]
                reference = self._baseline.levels[channel] - error
                if abs(reference - self._references[channel]) > abs(step) >> 3:
                    self._alarms.has_unsaved_change = True
                self._references[channel] = reference


@micropython.viper
def _to_reading(residual: int, visibility: int) -> int:
    """Return the error of the reading that causes `residual`, up to the end of the scale."""
    whole = residual // visibility
    if whole ^ (whole >> 31) >= 1 << 15:
        return ((1 << 27) - 1) * (whole >> 31 | 1)
    return (whole << 12) + ((residual - whole * visibility) << 12) // visibility
