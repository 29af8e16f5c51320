"""A user's own class, whose send(frame) is given one whole frame at a time, between samples."""

from time import ticks_diff, ticks_ms

from micropython import const

from node.links import FAILED, WORKING
from node.links.outbox import Outbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from node.frames import Frames

    class UserLink(Protocol):
        def send(self, frame: bytes) -> object: ...


_RETRY_MS = const(100)
_SLEEPING_RETRY_MS = const(5000)  # too short for deep sleep, which would lose the queue
_ERROR_AFTER_MS = const(5000)  # a radio may raise OSError while it connects


class Link(Outbox):
    def __init__(
        self, frames: Frames, user_class: Callable[[], UserLink], queue_bytes: int
    ) -> None:
        super().__init__(frames, queue_bytes)
        self._user_link = user_class()
        self._unsent_frame = b""
        self._first_attempt = self._last_attempt = ticks_ms()

    def poll(self) -> bool:
        now = ticks_ms()
        if not self._unsent_frame:
            if not self.waiting:
                return False
            self._unsent_frame = bytes(memoryview(self.frame)[: self.take()])
            self._first_attempt = now
        elif 0 <= ticks_diff(now, self._last_attempt) < _RETRY_MS:
            return False
        try:
            if self._user_link.send(self._unsent_frame) is not False:
                self._unsent_frame = b""
                self.set_status(WORKING)
                return True
        except OSError as error:
            if ticks_diff(now, self._first_attempt) >= _ERROR_AFTER_MS:
                self.set_status(FAILED, "its send() keeps raising %r" % error)
        self._last_attempt = ticks_ms()
        return False

    def has_unsent_frames(self) -> bool:
        return bool(self._unsent_frame or self.waiting)

    def get_sleep_limit_ms(self) -> int | None:
        return _SLEEPING_RETRY_MS if self._unsent_frame else None
