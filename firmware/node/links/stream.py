"""Writes frames to a port in chunks that it can take at once, so that no sample waits."""

from time import ticks_diff, ticks_us

from micropython import const

from node.links.outbox import Outbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from node.frames import Frames

_CHUNK_BYTES = const(64)  # a USB packet, and half of an ESP32's UART FIFO
_BLOCKED_US = const(100_000)
_BACK_OFF_US = const(30_000_000)


class StreamLink(Outbox):
    """`write(buffer, offset, length)` is a stream's own method; `is_ready()` says if it takes more.

    `byte_us` is the time of a byte on the wire, where the port cannot say when it is ready.
    """

    def __init__(
        self,
        frames: Frames,
        queue_bytes: int,
        write: Callable[..., object],
        is_ready: Callable[[], object],
        byte_us: int = 0,
    ) -> None:
        super().__init__(frames, queue_bytes)
        self._byte_us = byte_us
        self._write = write
        self._is_ready = is_ready
        self._sent = self._unsent = 0
        self._written_at = ticks_us()
        self._delay_us = 0

    def poll(self) -> bool:
        unsent = self._unsent
        if not (unsent or self.waiting):
            return False
        now = ticks_us()
        if 0 <= ticks_diff(now, self._written_at) < self._delay_us or not self._is_ready():
            return True
        if not unsent:
            unsent = self.take()
            self._sent = 0
        size = unsent if unsent < _CHUNK_BYTES else _CHUNK_BYTES
        self._write(self.frame, self._sent, size)
        self._sent += size
        self._unsent = unsent - size
        # An ESP32's native USB claims to be ready when it is not. Then leave it alone for a while.
        blocked = ticks_diff(ticks_us(), now) > _BLOCKED_US
        self._delay_us = _BACK_OFF_US if blocked else size * self._byte_us
        self._written_at = now
        return True

    def has_unsent_frames(self) -> bool:
        return self._unsent + self.waiting > 0
