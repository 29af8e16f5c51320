"""Payloads to corrections. A frame must be read in order, but many can be read side by side."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from pcanode.wire.coding.recurrences import Lanes
from pcanode.wire.coding.scheme import (
    AFTER_UNKNOWN,
    CLASS_BITS,
    CLASS_FLOORS,
    CLASSES,
    CUT,
    FREQUENCY_BITS,
    LEAST_WIDTH_BITS,
    RAW_BITS,
    SIZE_CAP,
    UNKNOWN,
    WINDOW_BITS,
    Ints,
    Scheme,
)

# A payload is a fraction. The window starts on its first byte, and so has 5 bits of its fourth.
_SPARE_BITS = 32 - WINDOW_BITS
_LEAST_WIDTH = 1 << LEAST_WIDTH_BITS
_LAST_VALUE = (1 << FREQUENCY_BITS) - 1
_FLOORS = np.array([*CLASS_FLOORS[:UNKNOWN], 0, 0])
_BITS = np.array(CLASS_BITS)


class Reader:
    """After `follow_sizes` has called `read`, the arrays (samples, rows, frames) are full."""

    def __init__(self, scheme: Scheme, samples: int, frames: int) -> None:
        shape = (samples, len(scheme.shifts), frames)
        self.corrections = np.zeros(shape, np.int32)
        self.unknown = np.zeros(shape, bool)

    def read(self, sample: int, row: int, expected: Lanes) -> Lanes:
        raise NotImplementedError


class OneFrame(Reader):
    """Reads with plain integers, which for one frame is some ten times quicker than numpy."""

    def __init__(self, scheme: Scheme, samples: int, payload: bytes) -> None:
        super().__init__(scheme, samples, 1)
        self._cumulative = scheme.cumulative.tolist()
        self._bytes = iter(payload[4:])
        self._code = int.from_bytes(payload[:4].ljust(4, b"\0"))
        self._width = 1 << WINDOW_BITS
        self._was_unknown = [False] * len(scheme.shifts)

    def read(self, sample: int, row: int, expected: int) -> int:
        context = min(expected.bit_length(), AFTER_UNKNOWN - 1)
        cumulative = self._cumulative[AFTER_UNKNOWN if self._was_unknown[row] else context]
        unit = self._width >> FREQUENCY_BITS
        symbol = bisect_right(cumulative, (self._code >> _SPARE_BITS) // unit, hi=CLASSES) - 1
        start = cumulative[symbol]
        self._narrow(unit * start, unit * (cumulative[symbol + 1] - start))
        self._was_unknown[row] = symbol == UNKNOWN
        if not symbol:
            return 0
        if symbol >= UNKNOWN:
            self.unknown[sample, row : None if symbol == CUT else row + 1] = True
            return 0
        raw = 0
        for done in range(0, CLASS_BITS[symbol], RAW_BITS):
            bits = min(CLASS_BITS[symbol] - done, RAW_BITS)
            unit = self._width >> bits
            value = min((self._code >> _SPARE_BITS) // unit, (1 << bits) - 1)
            self._narrow(unit * value, unit)
            raw |= value << done
        size = CLASS_FLOORS[symbol] + (raw >> 1)
        self.corrections[sample, row, 0] = -size if raw & 1 else size
        return min(size, SIZE_CAP)

    def _narrow(self, start: int, width: int) -> None:
        self._code -= start << _SPARE_BITS
        while width <= _LEAST_WIDTH:
            self._code = (self._code << 8 | next(self._bytes, 0)) & 0xFFFFFFFF
            width <<= 8
        self._width = width


class ManyFrames(Reader):
    """Reads with a numpy lane a frame, which for a thousand is some twenty times quicker.

    Most corrections are 0, and their lanes do little.
    """

    def __init__(self, scheme: Scheme, samples: int, payloads: Sequence[bytes]) -> None:
        super().__init__(scheme, samples, len(payloads))
        self._cumulative = scheme.cumulative
        self._zero_frequency = scheme.cumulative[:, 1].copy()
        self._class_of = _class_table(scheme)
        lengths = np.array([len(payload) for payload in payloads])
        self._bytes = np.frombuffer(b"\0".join([*payloads, b""]), np.uint8)
        self._end = np.cumsum(lengths + 1) - 1  # a lane stays on this zero once it is there
        self._at = self._end - lengths
        self._code = np.zeros(len(payloads), np.int64)
        for _ in range(4):
            self._shift_in(np.arange(len(payloads)))
        self._width = np.full(len(payloads), 1 << WINDOW_BITS)
        self._was_unknown = [np.zeros(0, np.int64)] * len(scheme.shifts)

    def read(self, sample: int, row: int, expected: Lanes) -> Ints:
        context = context_of(np.broadcast_to(expected, self._code.shape))
        context[self._was_unknown[row]] = AFTER_UNKNOWN
        unit = self._width >> FREQUENCY_BITS
        self._width = unit * self._zero_frequency.take(context)
        lanes = self._was_unknown[row] = (self._code >> _SPARE_BITS >= self._width).nonzero()[0]
        sizes = np.zeros(len(unit), np.int64)
        if not len(lanes):
            self._refill()
            return sizes
        context, unit, code = context[lanes], unit[lanes], self._code[lanes]
        value = np.minimum((code >> _SPARE_BITS) // unit, _LAST_VALUE)
        symbol = self._class_of.take((context << FREQUENCY_BITS) + value).astype(np.int64)
        entry = context * (CLASSES + 1) + symbol
        start = self._cumulative.take(entry)
        self._code[lanes] = code - (unit * start << _SPARE_BITS)
        self._width[lanes] = unit * (self._cumulative.take(entry + 1) - start)
        self._refill()
        raw = self._raw(lanes, _BITS.take(symbol))
        size = _FLOORS.take(symbol) + (raw >> 1)
        self.corrections[sample, row][lanes] = size * (1 - 2 * (raw & 1))
        sizes[lanes] = np.minimum(size, SIZE_CAP)
        self._was_unknown[row] = lanes[:0]
        if symbol.max() >= UNKNOWN:
            self._was_unknown[row] = lanes[symbol == UNKNOWN]
            self.unknown[sample, row, self._was_unknown[row]] = True
            self.unknown[sample, row:, lanes[symbol == CUT]] = True
        return sizes

    def _raw(self, lanes: Ints, count: Ints) -> Ints:
        bits = np.minimum(count, RAW_BITS)
        unit, code = self._width[lanes] >> bits, self._code[lanes]
        value = np.minimum((code >> _SPARE_BITS) // unit, (1 << bits) - 1)
        self._code[lanes] = code - (unit * value << _SPARE_BITS)
        self._width[lanes] = unit
        self._refill()
        if len(longer := (count > RAW_BITS).nonzero()[0]):
            value[longer] |= self._raw(lanes[longer], count[longer] - RAW_BITS) << RAW_BITS
        return np.asarray(value)

    def _refill(self) -> None:
        lanes = (self._width <= _LEAST_WIDTH).nonzero()[0]
        while len(lanes):
            self._shift_in(lanes)
            self._width[lanes] = width = self._width[lanes] << 8
            lanes = lanes[width <= _LEAST_WIDTH]

    def _shift_in(self, lanes: Ints) -> None:
        at = self._at[lanes]
        self._code[lanes] = (self._code[lanes] << 8 | self._bytes.take(at)) & 0xFFFFFFFF
        self._at[lanes] = np.minimum(at + 1, self._end[lanes])


def context_of(expected: Ints) -> Ints:
    """One context for each doubling of the expected size."""
    return _context_table().take(expected, mode="clip").astype(np.int64)


@cache
def _context_table() -> NDArray[np.uint8]:
    widths = [1, *(1 << bits for bits in range(AFTER_UNKNOWN - 2)), 1]
    return np.arange(AFTER_UNKNOWN, dtype=np.uint8).repeat(widths)


@lru_cache(4)
def _class_table(scheme: Scheme) -> NDArray[np.uint8]:
    """The class at each context and value."""
    classes = np.tile(np.arange(CLASSES, dtype=np.uint8), len(scheme.frequencies))
    return classes.repeat(np.ravel(scheme.frequencies))
