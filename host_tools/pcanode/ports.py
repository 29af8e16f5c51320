"""Finds a board's serial port, and opens it without resetting the board."""

import errno
import os
from contextlib import suppress

import serial
from serial.tools.list_ports import comports

from pcanode.errors import UserError

REPL_BAUD = 115_200
_SILICON_LABS = 0x10C4
# What firmware/node/console.py reads:
ENQUIRY = b"?"  # a running node answers with its latest sample
MESSAGE = b"#pcanode "  # starts a line with a message, in base 64


def find(port: str | None) -> str:
    """The device that `port` names in mpremote's way, or else the only USB serial port."""
    if port and port != "auto" and not port.startswith("id:"):
        return port.removeprefix("port:")
    found = [p for p in sorted(comports()) if p.vid is not None]
    if port and port.startswith("id:"):
        found = [p for p in found if p.serial_number == port.removeprefix("id:")]
    if not found:
        raise UserError("no board found: plug one in with a data cable, or name it with --port")
    if len(found) > 1:
        listed = ", ".join(f"{p.device} ({p.description})" for p in found)
        raise UserError(f"choose a board with --port: {listed}")
    return found[0].device


class _Port(serial.Serial):
    def open(self) -> None:
        # Windows' driver for a CP210x raises RTS before DTR, which resets an ESP32.
        is_touchy = os.name == "nt" and any(
            (port.device.upper(), port.vid) == (str(self.port).upper(), _SILICON_LABS)
            for port in comports()
        )
        if is_touchy:
            self.dtr = self.rts = False
        super().open()
        if is_touchy:
            self.dtr = True
            self.rts = True

    def close(self) -> None:
        with suppress(OSError):
            self.rts = False  # an ESP32 resets if DTR falls while RTS is still up
        super().close()


def open_port(device: str, baud: int = REPL_BAUD, timeout: float = 0.2) -> serial.Serial:
    """Open a device from `find`. Reads return after `timeout` with what has come."""
    try:
        if "://" in device:
            return serial.serial_for_url(device, baud, timeout=timeout)
        return _Port(device, baud, timeout=timeout, exclusive=True)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot open {device}: {_advice(device, error)}") from error


def _advice(device: str, error: Exception) -> str:
    if getattr(error, "errno", None) == errno.EACCES and os.name == "posix":
        return f"join the group that owns it (see `ls -l {device}`) and log in again"
    if getattr(error, "errno", None) in (errno.EAGAIN, errno.EBUSY):
        return "close the program that is using it"
    return "check the name and the cable, and that no other program is using it"
