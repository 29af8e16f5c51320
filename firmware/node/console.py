"""Reads the console between samples. Unread bytes would fill its buffer, and keep Ctrl-C out."""

import select
import sys
from binascii import a2b_base64

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

PREFIX = b"#pcanode "  # of a line with a message, in base 64. To the REPL that is a comment.
_ENQUIRY = const(63)  # "?"
_MAX_LINE_BYTES = const(1368)  # 1,024 bytes
_BYTES_AT_ONCE = const(32)
_NEWLINE = const(10)


class Console:
    """Passes enquiries and messages to their callbacks, if those are set. Drops the rest."""

    def __init__(self) -> None:
        self.on_enquiry: Callable[[], None] | None = None
        self.on_message: Callable[[bytes], None] | None = None
        self._poller = select.poll()
        self._poller.register(sys.stdin, select.POLLIN)
        self._is_readable()  # only its first call allocates
        self._byte = bytearray(1)
        self._matched = 0  # bytes of PREFIX
        self._line: bytearray | None = None

    def poll(self) -> bool:
        """Returns True if more may be waiting."""
        for _ in range(_BYTES_AT_ONCE):
            if not (self._is_readable() and sys.stdin.buffer.readinto(self._byte)):  # type: ignore[attr-defined]
                return False
            if self._byte[0] == _ENQUIRY and self.on_enquiry:
                self.on_enquiry()
            elif self.on_message:
                self._parse_byte(self._byte[0], self.on_message)
        return True

    def _is_readable(self) -> bool:
        for _, events in self._poller.ipoll(0):
            return bool(events & select.POLLIN)
        return False

    def _parse_byte(self, byte: int, deliver: Callable[[bytes], None]) -> None:
        line = self._line
        if line is None or byte == PREFIX[0]:
            self._line = None
            is_match = byte == PREFIX[self._matched]
            self._matched = self._matched + 1 if is_match else int(byte == PREFIX[0])
            if self._matched == len(PREFIX):
                self._matched, self._line = 0, bytearray()
        elif byte == _NEWLINE:
            self._line = None
            try:
                message = a2b_base64(bytes(line))
            except ValueError:
                message = b""  # it is refused like any other that is damaged
            deliver(message)
        elif len(line) < _MAX_LINE_BYTES:
            line.append(byte)
