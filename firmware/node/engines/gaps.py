"""Imputes missing readings by least squares.

Each starts at the training mean, and Gauss-Seidel sweeps move it until its residual is 0. Every
kernel takes `count` rows of a block, and treats each row independently of the others.
"""

from array import array

import micropython
from micropython import const

from node.words import zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.schema import EngineIntegers

_MISSING = const(-(1 << 29))
_READING_LIMIT = const((1 << 27) - 1)

# The settings:
_CHANNEL_COUNT = const(0)
_COMPONENT_COUNT = const(1)
_ROW_WORDS = const(2)  # of the block, whose last word is the gap count
_RECORD_BYTES = const(3)
_INPUT_BITS = const(4)  # a move is shifted down to this size, so that its products fit a word
_TOLERANCE = const(5)
_GAINS = const(6)  # each channel's move for a residual of 16; then room for each score's move

# A record for each row:
_GAP_COUNT = const(0)
_BUDGET = const(1)  # of single moves; it bounds the time of one sample
_SHIFT = const(2)
_MOVING_COUNT = const(3)  # the gap count, or 0 once the row has converged
_GAPS = const(4)
# which goes on with two words for each gap:
_CHANNEL = const(0)
_MOVE = const(1)
_GAP_BYTES = const(8)


def make_settings(integers: EngineIntegers, row_words: int) -> array[int]:
    gains, component_count = integers["gap_gains"], len(integers["basis"])
    sizes = [len(gains), component_count, row_words, 4 * _GAPS + _GAP_BYTES * len(gains)]
    limits = [integers["input_bits"], integers["gap_tolerance"] << 4]
    return array("i", sizes + limits + gains + [0] * component_count)


def make_records(channel_count: int, block_size: int) -> array[int]:
    return zeros(block_size * (_GAPS + _GAP_BYTES // 4 * channel_count))


@micropython.viper
def open_gaps(row: ptr32, settings: ptr32, record: ptr32, count: int) -> bool:
    """Replace each missing reading by the mean. Return whether there is any."""
    has_gaps = False
    for _ in range(count):
        gap = ptr32(uint(record) + 4 * _GAPS)
        record[_GAP_COUNT] = 0
        record[_BUDGET] = 4 * settings[_CHANNEL_COUNT]
        channel = 0
        while settings[_CHANNEL_COUNT] - channel:
            if not row[channel] - _MISSING:
                row[channel] = 0
                gap[_CHANNEL] = channel
                gap = ptr32(uint(gap) + _GAP_BYTES)
                record[_GAP_COUNT] += 1
                has_gaps = True
            channel += 1
        row = ptr32(uint(row) + 4 * settings[_ROW_WORDS])
        record = ptr32(uint(record) + settings[_RECORD_BYTES])
    return has_gaps


@micropython.viper
def plan_moves(row: ptr32, settings: ptr32, record: ptr32, count: int) -> bool:
    """Choose the rows that need more moves, and the shift of each. Return whether there is any."""
    bits = settings[_INPUT_BITS]
    is_moving = False
    for _ in range(count):
        gap = ptr32(uint(record) + 4 * _GAPS)
        shift = misfit = 0
        for _gap_index in range(record[_GAP_COUNT]):
            gain = settings[_GAINS + gap[_CHANNEL]]
            size = row[settings[_CHANNEL_COUNT] + gap[_CHANNEL]]
            size ^= size >> 31
            while shift < 28 - bits and size >> shift > (4 << bits) // gain:
                shift += 1
            misfit |= (size >> shift) * gain
            gap[_MOVE] = 0
            gap = ptr32(uint(gap) + _GAP_BYTES)
        record[_SHIFT] = shift
        record[_MOVING_COUNT] = 0
        if record[_BUDGET] >= record[_GAP_COUNT] and (shift > 0 or misfit > settings[_TOLERANCE]):
            record[_MOVING_COUNT] = record[_GAP_COUNT]
            is_moving = True
        row = ptr32(uint(row) + 4 * settings[_ROW_WORDS])
        record = ptr32(uint(record) + settings[_RECORD_BYTES])
    return is_moving


@micropython.viper
def solve_moves(row: ptr32, settings: ptr32, record: ptr32, count: int, weights: ptr32) -> object:
    """Sweep over each row's gaps until no predicted residual is more than 3."""
    d = settings[_CHANNEL_COUNT]
    k = settings[_COMPONENT_COUNT]
    reach = 1 << settings[_INPUT_BITS]
    score_moves = ptr32(uint(settings) + 4 * (_GAINS + d))  # with 14 fraction bits
    for _ in range(count):
        for j in range(k):
            score_moves[j] = 0
        misfit = 4 * record[_MOVING_COUNT]
        while misfit > 3 and record[_BUDGET] >= record[_MOVING_COUNT]:
            record[_BUDGET] -= record[_MOVING_COUNT]
            gap = ptr32(uint(record) + 4 * _GAPS)
            misfit = 0
            for _gap_index in range(record[_MOVING_COUNT]):
                column = ptr32(uint(weights) + 4 * gap[_CHANNEL])
                explained = 1 << 13
                for j in range(k):
                    explained += (column[j * d] >> 12) * ((score_moves[j] + 8192) >> 14)
                residual = row[d + gap[_CHANNEL]] >> record[_SHIFT]
                residual += gap[_MOVE] - (explained >> 14)
                misfit |= residual ^ (residual >> 31)
                move = gap[_MOVE] - (residual * settings[_GAINS + gap[_CHANNEL]] >> 4)
                if move ^ (move >> 31) >= reach:
                    move = (move >> 31) ^ (reach - 1)
                for j in range(k):
                    score_moves[j] += (column[j * d] >> 12) * (move - gap[_MOVE])
                gap[_MOVE] = move
                gap = ptr32(uint(gap) + _GAP_BYTES)
        row = ptr32(uint(row) + 4 * settings[_ROW_WORDS])
        record = ptr32(uint(record) + settings[_RECORD_BYTES])


@micropython.viper
def apply_moves(row: ptr32, settings: ptr32, record: ptr32, count: int) -> object:
    for _ in range(count):
        gap = ptr32(uint(record) + 4 * _GAPS)
        for _gap_index in range(record[_MOVING_COUNT]):
            reading = row[gap[_CHANNEL]] + (gap[_MOVE] << record[_SHIFT])
            if reading ^ (reading >> 31) >= _READING_LIMIT:
                reading = _READING_LIMIT * ((reading >> 31) | 1)
            row[gap[_CHANNEL]] = reading
            gap = ptr32(uint(gap) + _GAP_BYTES)
        record[_BUDGET] -= (settings[_CHANNEL_COUNT] >> 1) + 1  # for the projection that follows
        row = ptr32(uint(row) + 4 * settings[_ROW_WORDS])
        record = ptr32(uint(record) + settings[_RECORD_BYTES])


@micropython.viper
def close_gaps(row: ptr32, settings: ptr32, record: ptr32, count: int) -> object:
    """Mark the imputed readings as missing again, with residuals of 0."""
    for _ in range(count):
        gap = ptr32(uint(record) + 4 * _GAPS)
        for _gap_index in range(record[_GAP_COUNT]):
            row[gap[_CHANNEL]] = _MISSING
            row[settings[_CHANNEL_COUNT] + gap[_CHANNEL]] = 0
            gap = ptr32(uint(gap) + _GAP_BYTES)
        row[settings[_ROW_WORDS] - 1] = record[_GAP_COUNT]
        row = ptr32(uint(row) + 4 * settings[_ROW_WORDS])
        record = ptr32(uint(record) + settings[_RECORD_BYTES])
