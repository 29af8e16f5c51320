"""A bounded queue of frames between the sampling thread and the network thread.

It needs no lock: the sampler alone moves `head`, the network thread alone moves the rest. When
it is full, the new frame is refused. A frame is kept until a receiver has stored it:

    tail ..... acked ..... cursor ..... head
    | broker has it | in flight |  unsent  |
"""

import micropython
from micropython import const

_POSITION = const((1 << 29) - 1)  # positions count bytes, and stay small integers
_PREFIX = const(4)  # before each frame: its length and its samples, 16 bits each


@micropython.viper
def _store(ring: ptr8, mask: int, position: int, frame: ptr8, length: int, samples: int) -> object:
    ring[position & mask] = length & 255
    ring[(position + 1) & mask] = length >> 8
    ring[(position + 2) & mask] = samples & 255
    ring[(position + 3) & mask] = samples >> 8
    position += _PREFIX
    for i in range(length):
        ring[(position + i) & mask] = frame[i]


class Queue:
    STATE = ("_ring", "head", "cursor", "acked", "tail")

    def __init__(self, size: int) -> None:
        self._ring = bytearray(size)
        self._size = size
        self.head = self.cursor = self.acked = self.tail = 0

    def put(self, frame: bytearray, length: int, samples: int) -> bool:
        """Copy a frame in, if it fits."""
        head = self.head
        if ((head - self.tail) & _POSITION) + _PREFIX + length > self._size:
            return False
        _store(self._ring, self._size - 1, head, frame, length, samples)
        self.head = (head + _PREFIX + length) & _POSITION
        return True

    def get_backlog_bytes(self) -> int:
        """How many bytes the broker does not have yet."""
        return (self.head - self.acked) & _POSITION

    def get_unsent_bytes(self) -> int:
        """How many bytes have not been sent."""
        return (self.head - self.cursor) & _POSITION

    def is_empty(self) -> bool:
        return self.tail == self.head

    def take(self, limit: int) -> bytearray:
        """The waiting frames, back to back: at least one, and no more than fit in `limit`."""
        frames = bytearray()
        while self.cursor != self.head:
            length = self._read_word(self.cursor)
            if frames and len(frames) + length > limit:
                break
            start = (self.cursor + _PREFIX) % self._size
            frames.extend(self._ring[start : start + length])
            if start + length > self._size:
                frames.extend(self._ring[: start + length - self._size])
            self.cursor = (self.cursor + _PREFIX + length) & _POSITION
        return frames

    def contains(self, position: int) -> bool:
        """Whether `position` is after the oldest frame's start and within the queue."""
        return 0 < self._get_offset(position) <= self._get_offset(self.head)

    def acknowledge(self, end: int) -> None:
        """The broker has everything before `end`."""
        if self._get_offset(self.acked) < self._get_offset(end) <= self._get_offset(self.cursor):
            self.acked = end

    def free(self, end: int) -> None:
        """Forget everything before `end`."""
        if self._get_offset(self.cursor) < self._get_offset(end):
            self.cursor = end
        if self._get_offset(self.acked) < self._get_offset(end):
            self.acked = end
        self.tail = end

    def rewind(self, position: int) -> None:
        """Send everything from there again."""
        self.cursor = self.acked = position

    def evict_acked(self) -> int:
        """Keep a quarter free by forgetting frames that the broker has; return their samples."""
        samples = 0
        while self.tail != self.acked and self._get_offset(self.head) > self._size * 3 // 4:
            samples += self._read_word(self.tail + 2)
            self.tail = (self.tail + _PREFIX + self._read_word(self.tail)) & _POSITION
        return samples

    def _get_offset(self, position: int) -> int:
        return (position - self.tail) & _POSITION

    def _read_word(self, position: int) -> int:
        return self._ring[position % self._size] | self._ring[(position + 1) % self._size] << 8
