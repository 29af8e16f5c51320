"""Range codes corrections. A payload is a fraction, which each of them narrows down.

A correction is a class of sizes, as likely as its context says, and then raw bits for its sign and
its offset in the class.
"""

from array import array

import micropython
from micropython import const

# How many sizes each class holds. The last holds all that can occur.
SPANS = (1, 1, 1, 1, 2, 2, 4, 4, 8, 8, 16, 16, 32, 32, 128, 256, 512, 2048, 8192, 1 << 28)
UNKNOWN = const(20)  # two more classes: the value is missing or off the scale,
CUT = const(21)  # and the rest of the frame's only sample did not fit
CLASSES = const(22)

FREQUENCY_BITS = const(14)
RAW_BITS = const(12)  # at most, in one step
WINDOW_BITS = const(29)  # leaves room for a carry in a small integer
LEAST_WIDTH_BITS = const(21)
_LEAST_WIDTH = const(1 << LEAST_WIDTH_BITS)

_MISSING = const(-(1 << 29))  # as a correction, it stands for UNKNOWN; one less, for CUT

# The table of classes, in 16-bit words:
_FLOORS = const(0)  # the least size of each
_BITS = const(UNKNOWN)  # how many raw bits follow each
_CUMULATIVE = const(2 * UNKNOWN)  # by context: the frequencies before each class, and of all
_CONTEXT_BYTES = const(2 * (CLASSES + 1))

# The state:
_LOW = const(0)  # the range, in the window after the bytes so far
_WIDTH = const(1)
_LENGTH = const(2)
_CAPACITY = const(3)  # bytes in a full payload
_ROW_COUNT = const(4)  # symbols in a sample
_EXCESS_ROWS = const(5)  # at the end of a sample that does not fit; a CUT fits in place of them

# A symbol:
_CORRECTION = const(0)
_CONTEXT = const(1)


def make_class_table(frequencies: list[list[int]]) -> array[int]:
    floors = [sum(SPANS[:symbol]) for symbol in range(UNKNOWN)]
    bits = [len(bin(span)) - len("0b") for span in SPANS]
    table = array("H", floors + bits)
    for row in frequencies:
        total = 0
        for frequency in [0] + row:
            total += frequency
            table.append(total)
    return table


def make_state(row_count: int) -> array[int]:
    return array("i", (0, 0, 0, 0, row_count, 0))


def start(state: array[int], capacity: int) -> None:
    """Begin a payload of at most `capacity` bytes."""
    state[_LOW] = state[_LENGTH] = 0
    state[_WIDTH], state[_CAPACITY] = 1 << WINDOW_BITS, capacity
    state[_EXCESS_ROWS] = state[_ROW_COUNT]


def resize(state: array[int], capacity: int) -> bool:
    """Set the bytes in a full payload. Return False if it has more already."""
    state[_CAPACITY] = capacity
    return state[_LENGTH] < capacity


def encode_truncated(
    symbols: array[int], table: array[int], state: array[int], payload: bytearray
) -> None:
    """Start again after a first sample that did not fit, with the rows that do and a CUT."""
    row_count = state[_ROW_COUNT]
    cut_row = row_count - state[_EXCESS_ROWS]
    symbols[2 * cut_row + _CORRECTION] = _MISSING - 1
    start(state, len(payload))
    state[_ROW_COUNT] = cut_row + 1
    encode(symbols, table, state, payload, 1)
    state[_ROW_COUNT] = row_count


def finish(state: array[int], payload: bytearray) -> int:
    """End on the shortest payload that, with zeros after it, is in the range. Gives its length."""
    low, length = state[_LOW], state[_LENGTH]
    last = -(-low >> WINDOW_BITS) << 8
    if last > (low + (state[_WIDTH] - 1)) >> LEAST_WIDTH_BITS:
        last = -(-low >> LEAST_WIDTH_BITS)
    if last >> 8:
        _carry(payload, length)
    payload[length] = last & 255
    while length >= 0 and not payload[length]:
        length -= 1
    return length + 1


@micropython.viper
def encode(symbol: ptr32, cumulative: ptr16, state: ptr32, payload: ptr8, count: int) -> int:
    """Encode `count` samples, each whole or not at all. Return how many fit the payload.

    `cumulative` is the table of classes.
    """
    table = cumulative
    low = state[_LOW]
    width = state[_WIDTH]
    length = state[_LENGTH]
    raw_bits = 0
    for index in range(count):
        last_byte = payload[length - 1] if length else 0
        remaining = state[_ROW_COUNT]
        while remaining:
            cumulative = ptr16(uint(table) + (symbol[_CONTEXT] * _CONTEXT_BYTES + 2 * _CUMULATIVE))
            if not symbol[_CORRECTION]:
                width = (width >> FREQUENCY_BITS) * cumulative[1]
            else:
                raw = symbol[_CORRECTION]
                kind = UNKNOWN + _MISSING - raw
                if raw > _MISSING:
                    size = raw * ((raw >> 31) | 1)
                    kind = 6 if size >> 3 else 1  # a head start: class 6 begins at 8
                    while size >= table[_FLOORS + 1 + kind] and kind < UNKNOWN - 1:
                        kind += 1
                    raw = (size - table[_FLOORS + kind]) << 1 | (raw >> 31) & 1
                    raw_bits = table[_BITS + kind]
                cumulative = ptr16(uint(cumulative) + 2 * kind)
                width >>= FREQUENCY_BITS
                low += width * cumulative[0]
                width *= cumulative[1] - cumulative[0]
            while width - 1 - _LEAST_WIDTH >> 31 | raw_bits:  # too narrow, or raw bits
                if (width - 1) >> LEAST_WIDTH_BITS:
                    bits = raw_bits if raw_bits < RAW_BITS else RAW_BITS
                    width >>= bits
                    low += (raw & ((1 << bits) - 1)) * width
                    raw >>= bits
                    raw_bits -= bits
                    continue
                if length < state[_CAPACITY] - 3:
                    state[_EXCESS_ROWS] = remaining
                elif length == state[_CAPACITY] - 1:  # the last byte is for `finish`
                    if state[_LENGTH] and payload[state[_LENGTH] - 1] != last_byte:
                        state[_LOW] -= 1 << WINDOW_BITS  # a carry has reached the bytes that stay
                    return index
                if low >> WINDOW_BITS:
                    _carry(payload, length)
                payload[length] = (low >> LEAST_WIDTH_BITS) & 255
                length += 1
                low = (low & (_LEAST_WIDTH - 1)) << 8
                width <<= 8
            symbol = ptr32(uint(symbol) + 8)
            remaining -= 1
        state[_LOW] = low
        state[_WIDTH] = width
        state[_LENGTH] = length
    return count


@micropython.viper
def _carry(payload: ptr8, end: int) -> object:
    """Add 1 to the number that the bytes before `end` spell."""
    while end:
        end -= 1
        payload[end] = (payload[end] + 1) & 255
        if payload[end]:
            break
