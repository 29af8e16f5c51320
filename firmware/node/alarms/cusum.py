"""The residual test for a fixed baseline: cumulative sums find a small offset or noise.

The offset sum is Crosier's two-sided CUSUM: add the residual, then shrink towards 0 by the slack.
A sum stops at its limit, where the alarm is raised, and runs down when the fault ends.
"""

from array import array

import micropython
from micropython import const

from node.alarms.alarms import ABSENT, NOISE, OFFSET, Q_CAUSE, T2_CAUSE
from node.alarms.array_alarm import ArrayAlarm
from node.alarms.exclusion import exclude_channels, find_leader, get_ratio, make_table, measure_q
from node.alarms.residual_test import ResidualTest
from node.block import MISSING
from node.words import joined, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.alarms.alarms import Alarms
    from node.block import Block

_READING_LIMIT = const((1 << 27) - 1)
_COUNTER_MASK = const((1 << 30) - 1)
_Q_SHIFT_FIELD = const(1)
_Q_FLAG = const(2)
_GAP_COUNT = const(3)
_STUCK = const(5)
_OFFSET = const(1)
_ABSENT_BYTE = bytes([ABSENT])
_SHIFT_MASK = const(31)
_HUGE_RESIDUAL = const(1 << 18)
_MAX_PRECISE_Q_SHIFT = const(14)  # beyond it the engine rounds scores by a share of the noise

# The sums count in a unit for each channel, in which a healthy residual's standard deviation is
# about a third of CLIP.
_CLIP_BITS = const(7)
CLIP = const(1 << _CLIP_BITS)  # the most that a residual counts: a sum needs six to fill
SLACK = const(23)
LIMIT = const(540)
NOISE_SLACK = const(28)  # for the square over CLIP: twice a healthy residual's
_NOISE_LIMIT = const(510)
_IDLE_BITS = const(6)  # sums that add up to less than 2^6 hold no evidence of a fault
_FOLLOW_MASK = const(3)  # an active alarm is updated at every fourth sample

# Q and T^2 are in 16ths of their limits. Their alarms take longer than a channel's.
_RATIO_ONE = const(16)
_MAX_RATIO = const(1 << 16)
_Q_PERSISTENCE = const(12)
_T2_PERSISTENCE = const(8)
# A season takes an array far along the model, but slowly. A jump is 2^4 times the recent mean.
_JUMP_BITS = const(4)
_MEAN_BITS = const(12)
_MEMORY_BITS = const(5)  # the time constant of that mean,
_JUMP_MEMORY_BITS = const(11)  # and the same during a jump

# A record for each channel:
_CLIP_RESIDUAL = const(0)  # the residual that counts as CLIP
_FACTOR = const(1)  # 2^29 over that
_OFFSET_SUM = const(2)
_NOISE_SUM = const(3)
_RECENT = const(4)  # a mean of the last few residuals, which gives an offset its first size
_LAST_IDLE = const(5)  # the last sample at which the sums held no evidence
_RAISED_SIZE = const(6)  # the size with which its alarm was last sent at once
_RECORD_WORDS = const(7)

# The state of the whole array:
_Q_LIMIT = const(0)
_Q_SHIFT = const(1)
_CHANNEL_COUNT = const(2)
_COMPONENT_COUNT = const(3)
_ROW_BYTES = const(4)
_ALARM_COUNT = const(5)  # of channels
_LEADER = const(6)  # the channel that explains this sample best, if beyond its clip; else -1
_GROSS_LEADER = const(7)  # the last one that was beyond twice its clip
_MEAN_T2 = const(8)
_ARRAY_COUNTS = const(9)  # not 0 while an ArrayAlarm is counting
_ABSENT_COUNT = const(10)  # of the channels in alarm
_SCORE_STEPS = const(11)  # for each score, a 64th of the size that alone reaches the limit of T^2


class CusumTest(ResidualTest):
    STATE = ("_records", "_state", "_q_alarm", "_t2_alarm")

    def __init__(self, integers: Any, block: Block, engine: Any, alarms: Alarms) -> None:
        super().__init__(integers, block, engine, alarms)
        self._channel_count = count = block.channel_count
        self._words, self._causes = block.words, alarms.causes
        clips = (slack * CLIP // SLACK for slack in integers["slacks"])
        self._records = joined((clip, (1 << 29) // clip, 0, 0, 0, 0, 0) for clip in clips)
        initial_state = count, block.component_count, 4 * block.row_words, 0, 0, 0, 0, 0, 0
        self._state = joined([integers["alarm_q_limit"], initial_state, integers["score_steps"]])
        self._weights = array("i", integers["contribution_weights"])
        self._table = make_table(integers, block, count + block.component_count)
        self._values = zeros(2 * count + block.component_count)  # for `exclude_channels`
        self._engine, self._scratch_row = engine, zeros(block.row_words + count)
        self._scratch_values = memoryview(self._scratch_row)[count:]
        self._isolate_row = self._isolate  # to look a method up takes as long as to call it
        self._q_alarm = ArrayAlarm(alarms, count, Q_CAUSE, _Q_PERSISTENCE)
        self._t2_alarm = ArrayAlarm(alarms, count + 1, T2_CAUSE, _T2_PERSISTENCE)

    def synchronise(self) -> None:
        causes, count = self._causes, self._channel_count
        self._state[_ALARM_COUNT] = count - causes.count(b"\0", 0, count)
        self._state[_ABSENT_COUNT] = causes.count(_ABSENT_BYTE, 0, count)

    def resume(self) -> None:
        """Fill the sum of each active alarm, so that it ends only by running down."""
        alarms, records = self._alarms, self._records
        for channel in range(self._channel_count):
            index = channel * _RECORD_WORDS
            if alarms.causes[channel] == NOISE:
                records[index + _NOISE_SUM] = _NOISE_LIMIT
            elif alarms.causes[channel] == OFFSET:
                records[index + _OFFSET_SUM] = LIMIT if alarms.sizes[channel] > 0 else -LIMIT
            records[index + _LAST_IDLE] = -1
            records[index + _RAISED_SIZE] = abs(alarms.sizes[channel]) + 1
        self._q_alarm.resume()
        self._t2_alarm.resume()
        self._state[_ARRAY_COUNTS] = 1

    @micropython.viper
    def process(self, start: int, stop: int, seq: int) -> int:
        records = ptr32(self._records)
        state = ptr32(self._state)
        causes = ptr8(self._causes)
        channel_count = state[_CHANNEL_COUNT]
        width = channel_count + state[_COMPONENT_COUNT]
        row = ptr32(uint(ptr32(self._words)) + start * state[_ROW_BYTES] + 4 * channel_count)
        while start < stop:
            seq &= _COUNTER_MASK
            values = row
            q = 0
            state[_LEADER] = -1
            # The engine has removed the missing channels.
            if row[width + _Q_FLAG] | (state[_ALARM_COUNT] - state[_ABSENT_COUNT]):
                values = ptr32(self._values)
                column = width
                while column:
                    column -= 1
                    values[column] = row[column]
                q = int(self._isolate_row(start, row[width + _Q_SHIFT_FIELD]))

            t2 = 0
            if row[width + _GAP_COUNT] + state[_ALARM_COUNT] + width < 2 * channel_count:
                component = state[_COMPONENT_COUNT]
                while component:
                    component -= 1
                    size = values[channel_count + component]
                    size = (size >> 31 ^ size) // state[_SCORE_STEPS + component]
                    t2 += 1 << 24 if size >> 12 else size * size
                t2 = _MAX_RATIO if t2 >> 24 else t2 >> 8
            if q > _RATIO_ONE and q >= t2:
                t2 = 0  # the sample is off the model, so its position along it means nothing
            else:
                q = 0
            # Far along the model its own error shows in the residuals, so allow them more.
            margin = (t2 - 2) * SLACK >> 4 if t2 > 2 else 0
            noise_slack = NOISE_SLACK + margin
            offset_slack = SLACK + margin

            # Comparisons are slow: `x >> 31` is x < 0, and `x >> 31 ^ x` nearly abs(x).
            culprit = -1
            record = records
            channel = 0
            while channel_count - channel:
                residual = values[channel]
                if ((residual >> 31 ^ residual) - record[_CLIP_RESIDUAL]) >> 31:
                    size = ((residual * record[_FACTOR] >> (28 - _CLIP_BITS)) + 1) >> 1
                else:
                    size = (residual >> 31 ^ CLIP) | 1
                    change = residual - record[_RECENT]
                    if (change >> 31 ^ change) >> 1 > record[_CLIP_RESIDUAL]:
                        record[_RECENT] = residual
                noise = (size * size >> _CLIP_BITS) + record[_NOISE_SUM] - noise_slack
                if noise >> 31:
                    noise = 0
                offset = record[_OFFSET_SUM] + size
                sign = offset >> 31 | 1
                offset = offset * sign - offset_slack
                if offset >> 31:
                    offset = 0
                if not (offset + noise) >> _IDLE_BITS:
                    record[_LAST_IDLE] = seq
                else:
                    record[_RECENT] = (record[_RECENT] + residual) >> 1
                    if ((LIMIT - 1 - offset) | (_NOISE_LIMIT - 1 - noise)) >> 31:
                        offset = offset if offset < LIMIT else LIMIT
                        noise = noise if noise < _NOISE_LIMIT else _NOISE_LIMIT
                        # A fault leaks into other residuals, so only the leader may be named.
                        if not causes[channel] and (
                            state[_LEADER] < 0 or state[_LEADER] == channel
                        ):
                            culprit = channel
                record[_NOISE_SUM] = noise
                record[_OFFSET_SUM] = offset * sign
                record = ptr32(uint(record) + 4 * _RECORD_WORDS)
                channel += 1

            is_jump = t2 > _RATIO_ONE and t2 > state[_MEAN_T2] >> (_MEAN_BITS - _JUMP_BITS)
            memory = _JUMP_MEMORY_BITS if is_jump else _MEMORY_BITS
            if seq < _T2_PERSISTENCE - 1:  # where the array is at boot is no jump
                memory = 0
            state[_MEAN_T2] += ((t2 << _MEAN_BITS) - state[_MEAN_T2]) >> memory
            start += 1
            is_following = state[_ALARM_COUNT] > state[_ABSENT_COUNT] and seq & _FOLLOW_MASK == 0
            is_counting = is_jump or q | state[_ARRAY_COUNTS] > 0
            if culprit >= 0 or is_following or is_counting:
                if is_following:
                    self._follow_alarms(seq)
                # With half of the channels excluded, only a gross error is beyond doubt.
                is_gross = culprit == state[_LEADER] and culprit == state[_GROSS_LEADER]
                spare_count = 2 * channel_count - width - 1 if is_gross else 0
                alarm_count = state[_ALARM_COUNT]
                if culprit >= 0 and (2 * alarm_count < channel_count or alarm_count < spare_count):
                    self._raise_alarm(culprit)
                if is_counting:
                    state[_ARRAY_COUNTS] = int(self._q_alarm.update(q, seq))
                    state[_ARRAY_COUNTS] += int(self._t2_alarm.update(t2 * int(is_jump), seq))
                if self._alarms.has_unsent_change:
                    break
            seq += 1
            row = ptr32(uint(row) + state[_ROW_BYTES])
        return start

    @micropython.viper
    def _isolate(self, index: int, q_shift: int) -> int:
        """Turn `_values` into what each channel's sums are to count, and find the leader.

        Return the Q of the channels without an alarm, in 16ths of its limit, if it is over that.
        """
        buffer = self._values
        values = ptr32(buffer)
        state = ptr32(self._state)
        causes_buffer = self._causes
        channel_count = state[_CHANNEL_COUNT]
        if state[_ALARM_COUNT]:
            exclude_channels(buffer, self._table, self._words, index, causes_buffer)
            if q_shift > _MAX_PRECISE_Q_SHIFT:
                self._exclude_precisely(index)
        q = int(measure_q(buffer, channel_count, state[_Q_SHIFT]))
        ratio = 0
        if q > state[_Q_LIMIT] or q & _SHIFT_MASK > state[_Q_SHIFT]:
            ratio = int(get_ratio(q, state[_Q_LIMIT], state[_Q_SHIFT]))
        if ratio or not state[_ALARM_COUNT]:
            leader = int(find_leader(buffer, self._weights, channel_count))
            residual = values[leader]
            clip = ptr32(self._records)[leader * _RECORD_WORDS + _CLIP_RESIDUAL]
            if residual >> 31 ^ residual >= clip:
                state[_LEADER] = leader
            if (residual >> 31 ^ residual) >> 1 > clip:
                # The others hold its leak, and its first sample may be a glitch.
                for channel in range(channel_count):
                    values[channel] = 0
                values[leader] = residual if leader == state[_GROSS_LEADER] else 0
                state[_GROSS_LEADER] = leader
        causes = ptr8(causes_buffer)
        removed = ptr32(uint(values) + 4 * (channel_count + state[_COMPONENT_COUNT]))
        channel = channel_count
        while channel:
            channel -= 1
            if causes[channel]:
                values[channel] = (
                    values[channel] + removed[channel] if causes[channel] < _STUCK else 0
                )
        return ratio

    def _exclude_precisely(self, index: int) -> None:
        """Project the row again without its huge errors, which have coarsened its residuals."""
        block, values, count = self._block, self._values, self._channel_count
        row, corrected, width = self._scratch_row, self._scratch_values, len(values) - count
        for channel in range(count):
            is_huge = abs(values[width + channel]) > _HUGE_RESIDUAL
            row[channel] = MISSING if is_huge else block.words[index * block.row_words + channel]
        self._engine.project(row, 1)
        exclude_channels(corrected, self._table, block.words, index, self._causes)
        for column in range(width + count):
            if column < width or abs(values[column]) <= _HUGE_RESIDUAL:
                values[column] = corrected[column]

    @micropython.viper
    def _follow_alarms(self, seq: int) -> object:
        """Keep the size of each offset and noise alarm current, or clear it."""
        causes = ptr8(self._causes)
        sizes = ptr32(self._alarms.sizes)
        values = ptr32(self._values)
        records = ptr32(self._records)
        for channel in range(int(self._channel_count)):
            if causes[channel] and causes[channel] < _STUCK:
                record = ptr32(uint(records) + 4 * _RECORD_WORDS * channel)
                residual = values[channel]
                total = record[_OFFSET_SUM]
                if causes[channel] != _OFFSET:
                    residual ^= residual >> 31
                    total = record[_NOISE_SUM]
                if total ^ (total >> 31) > _NOISE_LIMIT - SLACK:  # else the fault may have ended
                    sizes[channel] += (residual - sizes[channel]) >> 3
                if record[_LAST_IDLE] == seq:
                    self._alarms.clear(channel)
                elif (sizes[channel] >> 31 ^ sizes[channel]) >> 2 > record[_RAISED_SIZE]:
                    record[_RAISED_SIZE] <<= 2  # a new fault on top of the old one
                    onset = ptr32(self._alarms.onsets)[channel]
                    self._alarms.set(channel, causes[channel], sizes[channel], onset)

    def _raise_alarm(self, culprit: int) -> None:
        records, index = self._records, culprit * _RECORD_WORDS
        cause, size = OFFSET, max(-_READING_LIMIT, min(records[index + _RECENT], _READING_LIMIT))
        if 3 * records[index + _NOISE_SUM] > 4 * abs(records[index + _OFFSET_SUM]):
            cause, size = NOISE, max(abs(size), 2 * records[index + _CLIP_RESIDUAL] // 3)
        self._alarms.set(culprit, cause, size, (records[index + _LAST_IDLE] + 1) & _COUNTER_MASK)
        records[index + _RAISED_SIZE] = max(abs(size), records[index + _CLIP_RESIDUAL])
        _clear_leaks(records, self._causes, self._channel_count)


@micropython.viper
def _clear_leaks(record: ptr32, causes: ptr8, channel_count: int) -> object:
    """What the channels without an alarm have summed was the leak of the fault just found."""
    for channel in range(channel_count):
        if not causes[channel]:
            record[_OFFSET_SUM] = record[_NOISE_SUM] = 0
        record = ptr32(uint(record) + 4 * _RECORD_WORDS)
