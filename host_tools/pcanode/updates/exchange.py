"""Carries a talk over a link that may lose messages."""

import math
import time
from collections.abc import Callable
from typing import Generic, NamedTuple

from pcanode import wire
from pcanode.updates.talks import TAG_BYTES, RefusedError, T, Talk

_FIRST_WAIT_S = 3.0
_LONGEST_WAIT_S = 60.0


class Answer(NamedTuple):
    tag: bytes
    refusal: RefusedError | None
    body: bytes

    @classmethod
    def of(cls, frame: wire.Frame) -> "Answer":
        tag, code, body = (frame.payload[a:b] for a, b in ((0, 4), (4, 5), (5, None)))
        return cls(tag, RefusedError(code[0], body) if code.strip(b"\0") else None, body)


class Exchange(Generic[T]):
    """One message is out at a time. `send` gets an empty one at the end, to withdraw the last."""

    def __init__(self, talk: Talk[T], send: Callable[[bytes], object]) -> None:
        self.results: list[T] = []  # has one when the talk is over
        self.tags: set[bytes] = set()
        self._talk, self._send = talk, send
        self._message, self._sent, self._wait = b"", 0.0, 0.0
        self._go_on(lambda: next(talk))

    def hear(self, answer: Answer) -> None:
        """Raises the UserError that ends the talk, if one does."""
        if self._message and answer.tag == self._message[1 : 1 + TAG_BYTES]:
            talk, refusal = self._talk, answer.refusal
            self._go_on(lambda: talk.throw(refusal) if refusal else talk.send(answer.body))

    def repeat_if_due(self) -> None:
        if self._message and time.monotonic() - self._sent >= self._wait:
            self._sent, self._wait = time.monotonic(), min(2 * self._wait, _LONGEST_WAIT_S)
            self._send(self._message)

    def hurry(self) -> None:
        """The node has restarted, and may have lost the message."""
        self._sent, self._wait = -math.inf, _FIRST_WAIT_S / 2

    def close(self) -> None:
        if self._message:
            self._message = b""
            self._send(b"")

    def _go_on(self, step: Callable[[], bytes]) -> None:
        self._message = b""
        try:
            self._message = step()
            self.tags.add(self._message[1 : 1 + TAG_BYTES])
        except StopIteration as end:
            self.results.append(end.value)
        finally:
            self._sent, self._wait = time.monotonic(), _FIRST_WAIT_S
            self._send(self._message)
