"""Measures residuals without the share of faulty channels, so that those mislead no test."""

from array import array

import micropython
from micropython import const

from node.words import joined, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.block import Block

_MISSING = const(-(1 << 29))
_MAX_SWEEPS = const(8)
_MAX_RATIO = const(1 << 16)
_SHIFT_MASK = const(31)

# The table starts with:
_CHANNEL_COUNT = const(0)
_WIDTH = const(1)
_ROW_BYTES = const(2)
_TOLERANCE = const(3)
_CHANNELS = const(4)  # room to list each channel that is excluded
# Then row c has the residuals and scores that an error of 2^26 on channel c causes.


def make_table(integers: Any, block: Block, width: int) -> array[int]:
    """Return the table for `exclude_channels`, which is to correct `width` values.

    Those are the residuals and, if `width` has room for them, the scores.
    """
    count = block.channel_count
    table = zeros(_CHANNELS + count + count * width)
    table[:_CHANNELS] = array("i", (count, width, 4 * block.row_words, integers["gap_tolerance"]))
    responses = memoryview(table)[_CHANNELS + count :]
    _fill_responses(responses, joined(integers["basis"]), count, block.component_count, width)
    return table


@micropython.viper
def exclude_channels(value: ptr32, table: ptr32, words: ptr32, index: int, excluded: ptr8) -> int:
    """Remove the channels that are `excluded` or missing in row `index`, and return their count.

    `value` has the values to correct. After those it gets, for each channel, the residual that
    was removed from it: that which it would have as the only faulty one.
    """
    values = ptr32(value)
    channel_count = table[_CHANNEL_COUNT]
    width = table[_WIDTH]
    readings = ptr32(uint(words) + index * table[_ROW_BYTES])
    removed = ptr32(uint(values) + 4 * width)
    count = 0
    channel = channel_count
    while channel:
        channel -= 1
        removed[channel] = 0
        if excluded[channel] or not readings[channel] - _MISSING:
            table[_CHANNELS + count] = channel
            count += 1

    # Gauss-Seidel: move each reading in turn until its residual is 0, until none has to move.
    settled_count = turn = 0
    while settled_count < count and turn < _MAX_SWEEPS * count:
        channel = table[_CHANNELS + turn % count]
        turn += 1
        settled_count += 1
        response = ptr32(uint(table) + 4 * (_CHANNELS + channel_count + channel * width))
        residual = values[channel]
        size = residual ^ (residual >> 31)
        total = removed[channel] + residual
        # An error beyond 2^28 is none that a reading can have.
        if (
            size >> 1 <= table[_TOLERANCE]
            or (size | total ^ (total >> 31)) >> 2 >= response[channel]
        ):
            continue
        visibility = (response[channel] >> 13) + 1
        shift = 13
        while size >> (15 - shift) >= visibility:
            shift -= 1
        error = ((residual >> (13 - shift)) << 13) // visibility
        value = values
        remaining = width
        while remaining:
            weight = response[0]
            value[0] -= ((weight >> 13) * error + ((weight & 8191) * error >> 13)) >> shift
            value = ptr32(uint(value) + 4)
            response = ptr32(uint(response) + 4)
            remaining -= 1
        removed[channel] = total - values[channel]
        settled_count = int(shift == 13)  # a large error was rounded, and takes another move
    return count


@micropython.viper
def _fill_responses(
    responses: ptr32, basis: ptr32, channel_count: int, component_count: int, width: int
) -> object:
    """Each row is [I - B'B, B'] of the basis B, with 26 fraction bits."""
    for channel in range(channel_count):
        responses[channel] = 1 << 26
        for component in range(component_count):
            weights = ptr32(uint(basis) + 4 * component * channel_count)
            if width > channel_count:
                responses[channel_count + component] = weights[channel]
            high = weights[channel] >> 13
            low = weights[channel] & 8191
            for other in range(channel_count):
                cross = high * (weights[other] & 8191) + low * (weights[other] >> 13)
                responses[other] -= high * (weights[other] >> 13) + (cross >> 13)
        responses = ptr32(uint(responses) + 4 * width)


@micropython.viper
def measure_q(values: ptr32, count: int, shift: int) -> int:
    """Return the sum of the squares of `values >> shift`, with that shift in its low five bits.

    The shift is raised if a value would otherwise reach 2^12.
    """
    total = 0
    half = (1 << shift) >> 1
    index = count
    while index:
        index -= 1
        value = (values[index] + half) >> shift
        if ((value >> 31 ^ value) + 1) >> 12:
            shift += 2
            total = half = 0
            index = count
        else:
            total = value * value + total
    return total & ~_SHIFT_MASK | shift


@micropython.viper
def get_ratio(measured_q: int, limit: int, shift: int) -> int:
    """Return a result of `measure_q` in 16ths of `limit`, which is in units of 4^shift."""
    ratio = measured_q // (limit >> 4)
    while shift < measured_q & _SHIFT_MASK and ratio < _MAX_RATIO:
        ratio <<= 2
        shift += 1
    return ratio if ratio < _MAX_RATIO else _MAX_RATIO


@micropython.viper
def find_leader(values: ptr32, weights: ptr32, count: int) -> int:
    """Return the channel whose error would explain most of Q: the largest |value| * weight."""
    leader = largest = 0
    for channel in range(count):
        size = values[channel] ^ (values[channel] >> 31)
        size = (size >> 12) * weights[channel] + ((size & 4095) * weights[channel] >> 12)
        if size - (size >> 5) > largest:  # of two that are equal, always the first
            leader = channel
            largest = size
    return leader
