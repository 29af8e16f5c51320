"""Faults that show in the readings themselves: missing, out of range, stuck, or a frozen array."""

import micropython
from micropython import const

from node.alarms.alarms import ABSENT, RANGE, STUCK
from node.block import MISSING
from node.words import joined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from node.alarms.alarms import Alarms
    from node.block import Block

NEVER = const(1 << 29)  # more repeats than are counted
_MAX_REPEATS = const(1 << 21)
_FIRST_CHANGE = const(1 << 28)  # only the first reading is this far from the initial MISSING
_COUNTER_MASK = const((1 << 30) - 1)
# An invalid reading counts 2 and a valid one -1: four in a row raise the alarm, eight clear it.
_INVALID_LIMIT = const(8)
# In a quiet season a run must be 32 times as long as the mean of about the last 16.
_MEAN_BITS = const(8)
_MEAN_MARGIN_BITS = const(5)
_MEAN_MEMORY_BITS = const(4)
# An array is frozen when the runs that began together add up to twice a stuck one.
_FROZEN_EVIDENCE = const(2 << 4)  # in 16ths
_TOGETHER = const(4)  # samples

# A record for each channel. It starts with the settings, in the order of this tuple.
_SETTINGS = (
    "lowest", "highest", "stuck_repeats", "stuck_moves", "small_changes", "large_changes",
    "floors", "ceilings", "rest_margins", "initial_mean_repeats",
)  # fmt: skip
_LOWEST = const(0)
_HIGHEST = const(1)
_ALLOWED_REPEATS = const(2)
_LEAST_MOVE = const(3)  # of the residual during a run: the others say that it should have changed
_SMALL_CHANGE = const(4)  # a run that ends with a change up to this was healthy
_LARGE_CHANGE = const(5)  # a change beyond this is a jump
_FLOOR = const(6)  # a reading may rest here, at the next value, or on a limit of its range
_CEILING = const(7)
_REST_MARGIN = const(8)  # how far from _FLOOR, since no calibration is exact
_MEAN_REPEATS = const(9)  # of the recent runs, with _MEAN_BITS fraction bits
_PREVIOUS = const(10)
_CHANGE = const(11)  # from the reading before that
_REPEATS = const(12)
_RUN_RESIDUAL = const(13)  # at the first repeat
_RUN_ONSET = const(14)
_IS_STUCK = const(15)
_INVALID_COUNT = const(16)
_INVALID_ONSET = const(17)
_IS_INVALID = const(18)
_RECORD_WORDS = const(19)

# The state of the whole array:
_CHANNEL_COUNT = const(0)
_ROW_BYTES = const(1)
_ALLOWED_STILL = const(2)
_STILL_COUNT = const(3)  # samples in which no reading has changed
_STILL_ONSET = const(4)
_IS_FROZEN = const(5)


class ReadingTests:
    STATE = ("_records", "_state")

    def __init__(self, integers: Any, block: Block) -> None:
        self._block, self._words, self._channel_count = block, block.words, block.channel_count
        initial_state = (MISSING,) + (0,) * (_RECORD_WORDS - _PREVIOUS - 1)
        settings = zip(*[integers[name] for name in _SETTINGS])
        self._records = joined(row + initial_state for row in settings)
        layout = block.channel_count, 4 * block.row_words
        self._state = joined([layout, (integers["frozen_repeats"], 0, 0, 0)])
        self.has_changed = False  # the last row that `scan` tested changed a finding

    def resume(self, alarms: Alarms) -> None:
        records = self._records
        for channel in range(self._channel_count):
            cause, index = alarms.causes[channel], channel * _RECORD_WORDS
            if cause == STUCK:
                records[index + _IS_STUCK], records[index + _PREVIOUS] = 1, alarms.sizes[channel]
            elif cause > STUCK:
                records[index + _IS_INVALID], records[index + _INVALID_COUNT] = 1, _INVALID_LIMIT

    def update_alarms(self, alarms: Alarms, row: int, release: Callable[[int], None]) -> None:
        """Apply the findings of `row`. `release` is called for each channel whose alarm ends."""
        block, records, state = self._block, self._records, self._state
        self.has_changed = False
        for channel in range(self._channel_count):
            cause, index = alarms.causes[channel], channel * _RECORD_WORDS
            is_stuck = records[index + _IS_STUCK]
            if records[index + _IS_INVALID]:
                reading = block.words[row * block.row_words + channel]
                onset = records[index + _INVALID_ONSET]
                if cause <= STUCK and reading == MISSING:
                    alarms.set(channel, ABSENT, block.get_missing_reason(row, channel), onset)
                elif cause <= STUCK:
                    alarms.set(channel, RANGE, reading, onset)
            elif is_stuck or (state[_IS_FROZEN] and records[index + _ALLOWED_REPEATS] < NEVER):
                if cause != STUCK:
                    onset = records[index + _RUN_ONSET] if is_stuck else state[_STILL_ONSET]
                    alarms.set(channel, STUCK, records[index + _PREVIOUS], onset)
            elif cause >= STUCK:
                release(channel)

    @micropython.viper
    def scan(self, start: int, stop: int, seq: int) -> int:
        """Test rows until `stop`, or through the first that changes a finding. Return that end.

        `seq` is the sample number of row `start`.
        """
        records = ptr32(self._records)
        state = ptr32(self._state)
        channel_count = state[_CHANNEL_COUNT]
        row = ptr32(uint(ptr32(self._words)) + start * state[_ROW_BYTES])
        while start < stop:
            has_changed = has_moved = has_repeated = False
            evidence = 0
            record = records
            channel = 0
            while channel_count - channel:
                reading = row[channel]
                if ((reading - record[_LOWEST]) | (record[_HIGHEST] - reading)) >> 31:
                    if not record[_INVALID_COUNT]:
                        record[_INVALID_ONSET] = seq & _COUNTER_MASK
                    record[_INVALID_COUNT] += 2
                    if record[_INVALID_COUNT] >= _INVALID_LIMIT:
                        record[_INVALID_COUNT] = _INVALID_LIMIT
                        if not record[_IS_INVALID]:
                            record[_IS_INVALID] = 1
                            has_changed = True
                    record = ptr32(uint(record) + 4 * _RECORD_WORDS)
                    channel += 1
                    continue
                if record[_INVALID_COUNT]:
                    record[_INVALID_COUNT] -= 1
                    if record[_IS_INVALID] > record[_INVALID_COUNT]:
                        record[_IS_INVALID] = 0
                        has_changed = True
                change = reading - record[_PREVIOUS]
                if change:
                    has_moved = True
                    record[_PREVIOUS] = reading
                    record[_CHANGE] = change
                    if record[_REPEATS] | record[_MEAN_REPEATS] | record[_IS_STUCK]:
                        # A stuck run ends with a jump, so a history of faults raises no limit.
                        repeats = record[_REPEATS] << _MEAN_BITS
                        if change ^ (change >> 31) > record[_SMALL_CHANGE]:
                            repeats = 0
                        repeats -= record[_MEAN_REPEATS]
                        record[_MEAN_REPEATS] += repeats >> _MEAN_MEMORY_BITS
                        if record[_IS_STUCK]:
                            has_changed = True
                        record[_REPEATS] = record[_IS_STUCK] = 0
                else:
                    has_repeated = True
                    repeats = record[_REPEATS]
                    if not repeats:
                        record[_RUN_RESIDUAL] = row[channel_count + channel]
                        record[_RUN_ONSET] = seq & _COUNTER_MASK
                    record[_REPEATS] = repeats + int(repeats < _MAX_REPEATS)
                    allowed = record[_MEAN_REPEATS] >> (_MEAN_BITS - _MEAN_MARGIN_BITS)
                    if allowed < record[_ALLOWED_REPEATS]:
                        allowed = record[_ALLOWED_REPEATS]
                    is_still = state[_STILL_COUNT] >= state[_ALLOWED_STILL]
                    if repeats >= allowed or is_still:
                        change = record[_CHANGE] if record[_CHANGE] < _FIRST_CHANGE else 0
                        height = reading - record[_FLOOR]
                        is_resting = change ^ (change >> 31) <= record[_LARGE_CHANGE] and (
                            height * (height >> 31 | 1) <= record[_REST_MARGIN]
                            or reading == record[_CEILING]
                            or reading == record[_LOWEST]
                            or reading == record[_HIGHEST]
                        )
                        move = row[channel_count + channel] - record[_RUN_RESIDUAL]
                        if not is_resting:
                            if repeats < state[_STILL_COUNT] + _TOGETHER:
                                evidence += (state[_STILL_COUNT] << 4) // allowed
                            is_due = move ^ (move >> 31) >= record[_LEAST_MOVE]
                            if repeats >= allowed and is_due and not record[_IS_STUCK]:
                                record[_IS_STUCK] = 1
                                has_changed = True
                record = ptr32(uint(record) + 4 * _RECORD_WORDS)
                channel += 1

            if has_moved:
                if state[_IS_FROZEN]:
                    has_changed = True
                state[_STILL_COUNT] = state[_IS_FROZEN] = 0
            elif has_repeated and not state[_IS_FROZEN]:
                if not state[_STILL_COUNT]:
                    state[_STILL_ONSET] = seq & _COUNTER_MASK
                if state[_STILL_COUNT] >= state[_ALLOWED_STILL] and evidence >= _FROZEN_EVIDENCE:
                    state[_IS_FROZEN] = 1
                    has_changed = True
                state[_STILL_COUNT] += int(state[_STILL_COUNT] < _MAX_REPEATS)
            start += 1
            if has_changed:
                self.has_changed = True
                break
            seq += 1
            row = ptr32(uint(row) + state[_ROW_BYTES])
        return start
