"""Counts to readings on the model's grid, in integers.

A count goes through its channel's curve, if it has one, and then through a straight line.
"""

from array import array
from math import frexp

import micropython
from micropython import const

from node.words import zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.block import Block
    from node.schema import Channel, Model

_MISSING = const(-(1 << 29))
_READING_LIMIT = const((1 << 27) - 1)

# The table starts with:
_CHANNEL_COUNT = const(0)  # of the model
_SCAN_BYTES = const(1)
_ROW_BYTES = const(2)
_RECORDS = const(3)
# and has a record for each of the model's channels, and then a -1:
_COUNT_INDEX = const(0)  # among the counts of a scan
_CURVE = const(1)  # where its curve starts among the curves, in bytes; 0 for none
_CENTRE = const(2)  # the value nearest the model's mean
_REACH = const(3)  # further than this from the centre is off the scale
_GAIN = const(4)  # grid steps for 2^_SHIFT
_SHIFT = const(5)
_BIAS = const(6)  # grid steps at the centre
_MASK = const(7)  # of the bits that _SHIFT drops
_WORDS = const(8)

# A curve:
_LOW = const(0)  # its lowest count
_SPAN = const(1)
_KNOT_SHIFT = const(2)
_BEYOND = const(3)  # what a count below it means, and one above: see docs/alarms.md
_KNOTS = const(5)  # a value every 2^_KNOT_SHIFT counts


class Calibration:
    def __init__(self, model: Model, channels: list[Channel], block: Block) -> None:
        """`channels` has (name, gain, offset, curve or None) for each count of a scan."""
        names = [channel[0] for channel in channels]
        self.counts = zeros(block.size * len(channels))  # scan after scan
        self._scan_words = len(channels)
        block.get_missing_reason = self._get_missing_reason
        records = [len(model.CHANNELS), 4 * len(channels), 4 * block.row_words]
        curves = [0]
        starts: dict[tuple[int, ...] | None, int] = {None: 0}
        for name, mean, scale in zip(model.CHANNELS, model.MEAN, model.SCALE):
            if name not in names:
                raise ValueError("the model's channel %r is not in settings.py" % name)
            _, gain, offset, curve = channels[names.index(name)]
            if curve and curve not in starts:
                starts[curve] = 4 * len(curves)
                curves.extend(curve)
            records += [names.index(name), starts[curve]]
            records += _fit_line(gain, offset - mean, scale * model.GRID)
        self._table, self._curves = array("i", records + [-1]), array("i", curves)
        self._buffers = self._table, block, self._curves, self.counts, block.words

    @micropython.native
    def convert(self) -> None:
        """Fill in the readings of the block's rows in use, from as many scans in `counts`."""
        table, block, curves, counts, words = self._buffers
        _calibrate(table, block.count, curves, counts, words)

    def convert_counts(self, count: int) -> list[int]:
        """Return the reading that each of the model's channels would have for `count`."""
        readings = zeros(self._table[_CHANNEL_COUNT])
        _calibrate(self._table, 1, self._curves, array("i", [count] * self._scan_words), readings)
        return list(readings)

    def _get_missing_reason(self, index: int, channel: int) -> int:
        record = _RECORDS + channel * _WORDS
        curve = self._table[record + _CURVE] // 4
        count = self.counts[index * self._scan_words + self._table[record + _COUNT_INDEX]]
        if not curve or count == _MISSING:
            return _MISSING
        return self._curves[curve + _BEYOND + (count >= self._curves[curve + _LOW])]


def _fit_line(gain: float, offset: float, step: float) -> list[int]:
    """The record for (gain * value + offset) / step. No product passes 2^30, and no sum 2^31."""
    centre = _round_clip(-offset / gain, _READING_LIMIT)
    bias = _round_clip((centre * gain + offset) / step, _READING_LIMIT)
    shift = max(0, min((32 - frexp(gain / step)[1]) // 2, 28))  # no larger one can fit
    while abs(slope := _round_clip(gain / step * 2**shift, 1 << 30)) << shift >= 1 << 30 and shift:
        shift -= 1
    room = _READING_LIMIT - 2 - abs(bias)
    # The kernel takes -(reach + 1) too, and finds MISSING among the values beyond.
    reach = min((room << shift) // max(abs(slope), 1) - 1, 2 * _READING_LIMIT)
    return [centre, max(reach, -1), slope, shift, bias, (1 << shift) - 1]


def _round_clip(value: float, limit: int) -> int:
    return round(value) if abs(value) < limit else limit if value > 0 else -limit


@micropython.viper
def _calibrate(record: ptr32, value: int, curves: ptr32, scan: ptr32, row: ptr32) -> object:
    """Convert `value` scans. Only the first two arguments get registers, so they are reused."""
    table = record
    for _ in range(value):
        record = ptr32(uint(table) + 4 * _RECORDS)
        reading = row
        while record[_COUNT_INDEX] + 1:
            value = scan[record[_COUNT_INDEX]]
            if record[_CURVE]:
                curve = ptr32(uint(curves) + record[_CURVE])
                value -= curve[_LOW]
                if ((curve[_SPAN] - value) | value) >> 31:  # open, shorted or missing
                    value = _MISSING
                else:
                    shift = curve[_KNOT_SHIFT]
                    curve = ptr32(uint(curve) + (value >> shift << 2))
                    value -= value >> shift << shift
                    value = ((curve[_KNOTS + 1] - curve[_KNOTS]) * value >> shift) + curve[_KNOTS]
            value -= record[_CENTRE]
            if (((value >> 31) ^ value) - record[_REACH] - 1) >> 31:
                whole = value >> record[_SHIFT]
                value = (value & record[_MASK]) * record[_GAIN] >> record[_SHIFT]
                value += record[_GAIN] * whole + record[_BIAS]
            elif value + record[_CENTRE] == _MISSING:
                value = _MISSING
            else:
                value = _READING_LIMIT * (((value ^ record[_GAIN]) >> 31) | 1)
            reading[0] = value
            reading = ptr32(uint(reading) + 4)
            record = ptr32(uint(record) + 4 * _WORDS)
        scan = ptr32(uint(scan) + table[_SCAN_BYTES])
        row = ptr32(uint(row) + table[_ROW_BYTES])
