"""Measures Q from a tracked baseline: the rule of node.pca, in 32-bit integers."""

import micropython
from micropython import const

from node.alarms.exclusion import exclude_channels, make_table, measure_q
from node.words import joined, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.block import Block

_Q = const(0)
_Q_SHIFT = const(1)
_Q_FLAG = const(2)
_GAP_COUNT = const(3)
_SHIFT_MASK = const(31)

WARM_UP_COUNT = const(4)  # the first samples each become the baseline, in case one is a glitch
MAX_FLAG_COUNT = const(32)  # after so many flags in a row, the next sample becomes the baseline
GAIN_BITS = const(3)  # the baseline follows an unflagged sample by an eighth
MEMORY_BITS = const(8)  # the mean of Q has a time constant of 256 samples
MARGIN_BITS = const(3)  # the limit is 8 times that mean, but no less than the model says

# The state. Q, its mean and its limits are in units of 4^shift, and the limit is below 2^24.
_RESET_COUNT = const(0)  # the number of samples, from the next on, that become the baseline
_FLAG_COUNT = const(1)
_MEAN_Q = const(2)  # with MEMORY_BITS fraction bits
_SHIFT = const(3)
_MIN_SHIFT = const(4)
_MIN_LIMIT = const(5)
_COUNTDOWN = const(6)  # rows until the next inspection of an unflagged one; 0 for never
_CHANNEL_COUNT = const(7)
_Q_OFFSET = const(8)  # bytes from the start of a row
_ROW_BYTES = const(9)
_LEVELS = const(10)


class Baseline:
    STATE = ("_state",)

    def __init__(self, integers: Any, block: Block, limit: int, shift: int) -> None:
        """The least limit of Q is `limit << 2 * shift`, with `limit` at most 2^22."""
        self._words, count = block.words, block.channel_count
        layout = count, 4 * block.q_index, 4 * block.row_words
        self._state = joined([(WARM_UP_COUNT, 0, 0, shift, shift, limit, 0), layout, zeros(count)])
        self.levels = memoryview(self._state)[_LEVELS:]  # the healthy residual of each channel
        self.table = make_table(integers, block, count)
        self.deviations = zeros(2 * count)  # from the levels, as `exclude_channels` takes them
        self._no_channels = bytes(count)

    def watch(self) -> None:
        """Have the next row inspected, even if it is not flagged."""
        self._state[_COUNTDOWN] = 1

    @micropython.viper
    def track(self, start: int, stop: int, inspect: object) -> int:
        """Replace Q and its flag in the rows from `start`, and return the end of those done.

        `inspect(index, limit, shift, reset_count)` is called for each flagged row, and returns the
        rows until it is to be called anyway: 0 for never, or -1 to stop here and be called next.
        `reset_count` is not 0 if the row became the baseline, and over 1 if the next will too.
        """
        state = ptr32(self._state)
        levels = ptr32(uint(state) + 4 * _LEVELS)
        buffer = self.deviations
        deviations = ptr32(buffer)
        channel_count = state[_CHANNEL_COUNT]
        row = ptr32(uint(ptr32(self._words)) + start * state[_ROW_BYTES])
        while start < stop:
            residuals = ptr32(uint(row) + 4 * channel_count)
            fields = ptr32(uint(row) + state[_Q_OFFSET])
            channel = channel_count
            while channel:
                channel -= 1
                deviations[channel] = residuals[channel] - levels[channel]
            if fields[_GAP_COUNT]:
                exclude_channels(buffer, self.table, self._words, start, self._no_channels)
            reset_count = state[_RESET_COUNT]
            if reset_count:
                state[_RESET_COUNT] -= 1
                for channel in range(channel_count):
                    levels[channel] += deviations[channel]
                    deviations[channel] = 0

            shift = state[_SHIFT]
            growth = shift - state[_MIN_SHIFT]
            limit = state[_MIN_LIMIT] >> growth >> growth
            if limit < state[_MEAN_Q] >> (MEMORY_BITS - MARGIN_BITS):
                limit = state[_MEAN_Q] >> (MEMORY_BITS - MARGIN_BITS)
            q = int(measure_q(buffer, channel_count, shift))
            fields[_Q] = q & ~_SHIFT_MASK
            fields[_Q_SHIFT] = 2 * (q & _SHIFT_MASK)
            if q > limit or q & _SHIFT_MASK > shift:
                q = limit
                fields[_Q_FLAG] = state[_COUNTDOWN] = 1
                state[_FLAG_COUNT] += 1
                if state[_FLAG_COUNT] == MAX_FLAG_COUNT:
                    state[_RESET_COUNT] = 1
            else:
                fields[_Q_FLAG] = state[_FLAG_COUNT] = 0
                channel = channel_count
                while channel:
                    channel -= 1
                    levels[channel] += (deviations[channel] + (1 << GAIN_BITS >> 1)) >> GAIN_BITS
            state[_MEAN_Q] += q - (state[_MEAN_Q] >> MEMORY_BITS)
            if state[_MEAN_Q] >> 28:
                state[_MEAN_Q] >>= 2
                state[_SHIFT] += 1
            elif growth and not state[_MEAN_Q] >> 25:
                state[_MEAN_Q] <<= 2
                state[_SHIFT] -= 1

            start += 1
            if state[_COUNTDOWN] > 1:
                state[_COUNTDOWN] -= 1
            elif state[_COUNTDOWN]:
                result = inspect(start - 1, limit, shift, reset_count)  # type: ignore[operator]
                state[_COUNTDOWN] = int(result)
                if state[_COUNTDOWN] < 0:
                    break
            row = ptr32(uint(row) + state[_ROW_BYTES])
        return start
