"""Frames that wait for a link. When it is full, the oldest are dropped and counted."""

from array import array

from micropython import RingIO, const

from node.block import COUNTER_MASK
from node.links import BaseLink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.frames import Frames

_HEADER_BYTES = const(4)
_DISCARD_BYTES = const(64)


class Outbox(BaseLink):
    """The base of links that take one frame at a time. Alarms and status have their own queue.

    The queues are no part of STATE: the node sleeps deeply only while they are empty.
    """

    def __init__(self, frames: Frames, queue_bytes: int) -> None:
        super().__init__()
        max_frame = frames.writer.max_frame
        self.waiting = 0  # frames
        self.frame = bytearray(max_frame)
        self._urgent_bytes, self._data_bytes = max_frame + 64, max(queue_bytes, 2 * max_frame)
        self._urgent, self._data = RingIO(self._urgent_bytes), RingIO(self._data_bytes)
        self._discarded = bytearray(_DISCARD_BYTES)
        self._header = array("H", (0, 0))  # a frame's length and samples

    def send(self, frame: bytearray, length: int, samples: int) -> None:
        queue = self._data if samples else self._urgent
        max_used = (self._data_bytes if samples else self._urgent_bytes) - _HEADER_BYTES - length
        header = self._header
        while queue.any() > max_used:
            queue.readinto(header)
            for left in range(header[0], 0, -_DISCARD_BYTES):
                queue.readinto(self._discarded, left)
            self.dropped = min(self.dropped + header[1], COUNTER_MASK >> 1)
            self.waiting -= 1
        header[0] = length
        header[1] = samples
        queue.write(header)
        queue.write(frame, length)  # type: ignore[call-arg]
        self.waiting += 1

    def take(self) -> int:
        """Move the next waiting frame into `frame`, and return its length."""
        queue = self._urgent if self._urgent.any() else self._data
        queue.readinto(self._header)
        length = self._header[0]
        queue.readinto(self.frame, length)
        self.waiting -= 1
        return length

    def has_unsent_frames(self) -> bool:
        return self.waiting > 0
