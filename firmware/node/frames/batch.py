"""Decides which samples share a frame: consecutive, evenly spaced ones, up to a limit."""

from array import array

import micropython
from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.block import Block
    from node.frames.writer import Writer

# The timing of a batch, in milliseconds:
_PERIOD = const(0)  # what the header takes for granted between samples
_LAST_UPTIME = const(1)
_INTERVAL = const(2)  # between the first two samples
_RING_MASK = const(3)
# A ring of each recent sample's lateness against whole periods. Any sample of a block may turn out
# to be the last that fits the frame, and so may the one before the block.
_LATENESS = const(4)


class Batch:
    """A subclass fills the payload of one kind of frame, from the rows of one block."""

    STATE: tuple[str, ...] = ("payload", "count", "_seq", "_uptime", "_timing")

    def __init__(
        self, writer: Writer, kind: int, limit: int, block: Block, size: int, period: int = 0
    ) -> None:
        """A frame has at most `limit` samples and `size` bytes of payload. `period` is in ms."""
        self._writer, self._kind, self.limit = writer, kind, limit
        self.block, self._uptimes = block, block.uptimes
        self.payload = bytearray(size)
        self.count = 0
        self._extend = self.extend  # to look a method up takes longer than to call it
        self._seq = self._uptime = 0  # of the first sample
        self._sent_count = self._sent_length = 0  # of the last frame
        ring_size = 1 << len(bin(block.size)) - len("0b")  # the next larger power of two
        self._timing = array("i", [period, 0, 0, ring_size - 1] + [0] * ring_size)

    def begin(self, index: int) -> bool:
        """Start the payload with the row `index`. Return whether that fills it."""
        self.extend(index, 1, 0)
        return False

    def extend(self, start: int, count: int, position: int) -> int:
        """Add `count` rows from `start` to a payload of `position` samples. Return how many fit."""
        raise NotImplementedError

    def finish(self, count: int) -> int:
        """Complete the payload of `count` samples, and return its length."""
        raise NotImplementedError

    def resize(self, capacity: int) -> None:
        """Call a payload full at `capacity` bytes, where counting its samples does not tell."""

    @micropython.viper
    def append(self, start: int, stop: int) -> object:
        """Encode the block's rows from `start` up to `stop`, and send each frame that fills."""
        while start < stop:
            position = int(self.count)
            vacant = int(self.limit) - position
            if position:
                offered = vacant if vacant < stop - start else stop - start
                even = _count_even(self._timing, self._uptimes, start, offered, position)
                added = int(self._extend(start, even, position))
                is_full = added < offered
            else:
                self._start_timing(start)
                added = 1
                is_full = bool(self.begin(start))
            self.count = position + added
            if is_full or added == vacant:
                self.flush()
            start += added

    def flush(self) -> None:
        count, self.count = self.count, 0
        if count:
            self._sent_count, self._sent_length = count, self.finish(count)
            self._send(count, self._sent_length)

    def show(self) -> None:
        """Send the newest samples, again if they have left already."""
        if self.count:
            self.flush()
        elif self._sent_count:
            self._send(self._sent_count, self._sent_length)

    def _start_timing(self, index: int) -> None:
        self._seq = self.block.get_seq(index)
        self._uptime = self._timing[_LAST_UPTIME] = self._uptimes[index]
        self._timing[_LATENESS] = 0

    def _send(self, count: int, length: int) -> None:
        late = self._timing[_LATENESS + ((count - 1) & self._timing[_RING_MASK])]
        self._writer.send(self._kind, self.payload, length, self._seq, self._uptime, count, late)


@micropython.viper
def _count_even(timing: ptr32, uptimes: ptr32, start: int, count: int, position: int) -> int:
    """Return how many of `count` rows keep the spacing of the frame's `position` samples.

    The host spreads a frame's samples evenly in time, so an uneven interval must end the frame.
    """
    index = 0
    while count - index:
        uptime = uptimes[start + index]
        interval = (uptime - timing[_LAST_UPTIME]) & ((1 << 30) - 1)
        if position == 1:
            timing[_INTERVAL] = interval
        jitter = interval - timing[_INTERVAL]
        lateness = timing[(position - 1 & timing[_RING_MASK]) + _LATENESS]
        lateness += interval - timing[_PERIOD]
        slack = (timing[_INTERVAL] >> 2) + 2 - ((jitter >> 31) | 1) * jitter
        if slack >> 31 | ((lateness >> 31) ^ lateness) >> 29:
            break
        timing[(position & timing[_RING_MASK]) + _LATENESS] = lateness
        timing[_LAST_UPTIME] = uptime
        position += 1
        index += 1
    return index
