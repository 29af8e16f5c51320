"""Frames from one node on a serial port, which may reset or be unplugged."""

import base64
import time
from contextlib import suppress
from functools import partial

from serial import SerialTimeoutException

from pcanode import ports, wire
from pcanode.errors import UserError
from pcanode.monitor.receiver import Receiver

_BATCH_S = 0.2
_READ_S = 0.05
_WRITE_S = 0.2
_READ_BYTES = 1 << 16
_RETRY_S = 0.2
_SILENCE_S = 20.0
_WRITE_BYTES = 192  # after each read; an ESP32's UART has room for 260, and no way to say "wait"
_ENQUIRIES = 4  # a node of 0.1.0 reads nothing, and ignores Ctrl-C after 511 bytes


class SerialInlet:
    def __init__(self, port: str, baud: int, node: str, receiver: Receiver) -> None:
        self.name = port
        self.trouble = ""
        self._node, self._receiver = node, receiver
        self._splitter = wire.Splitter()
        self._opened = time.monotonic()
        self._heard = False
        self._open = partial(ports.open_port, port, baud, timeout=_READ_S)
        self._connect()
        receiver.store.verdicts.set_listens(node, False)

    def read(self) -> None:
        try:
            if not self._serial.is_open:
                time.sleep(_RETRY_S)
                self._connect()
            self._read_for(_BATCH_S)
        except (OSError, UserError):
            self._serial.close()
            self.trouble = f"lost {self.name}; waiting for the board to come back"
            if self._heard:
                self._receiver.set_connected(self._node, False)
            self._heard = False

    def confirm(self) -> None:
        """A serial node expects no receipts."""

    def send(self, node: str, message: bytes) -> None:
        """It takes the place of what is still unsent."""
        self._unsent = ports.MESSAGE + base64.b64encode(message) + b"\n" if message else b""

    def close(self) -> None:
        self._serial.close()

    def _connect(self) -> None:
        self._serial = self._open()
        self._serial.write_timeout = _WRITE_S
        self._unsent, self._listens, self._enquiries = b"", False, _ENQUIRIES
        self._enquire()

    def _enquire(self) -> None:
        """A node that reads its input shows its latest sample, and says if it takes messages."""
        if self._enquiries and not self._listens:
            self._enquiries -= 1
            self._write(ports.ENQUIRY)

    def _write(self, data: bytes) -> None:
        with suppress(SerialTimeoutException):  # what is lost is sent again
            self._serial.write(data)

    def _read_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if self._unsent and self._listens:
                self._write(self._unsent[:_WRITE_BYTES])
                self._unsent = self._unsent[_WRITE_BYTES:]
            if frames := self._splitter.feed(self._serial.read(_READ_BYTES)):
                self._listens |= any(frame.kind is wire.Kind.ANSWER for frame in frames)
                self._enquire()  # it may have been starting when the port was opened
                self._receiver.set_connected(self._node, True)
                self._receiver.take_frames(self._node, frames)
                self.trouble, self._heard = "", True
        if not (self._heard or self.trouble) and end - self._opened > _SILENCE_S:
            self.trouble = (
                f"no frame from {self.name} yet; unless the node samples slowly, "
                "stop this and ask `pcanode doctor` why"
            )
