"""Reads status frames."""

import struct
from typing import NamedTuple

from pcanode.wire.frames import BATTERY_STATUS, Frame

_COUNTERS = struct.Struct("<II")


class Status(NamedTuple):
    """A node's totals since it booted."""

    overruns: int  # samples that it took late or not at all
    dropped: int  # samples that its link had no room for
    restart: str  # why it booted
    battery: float | None = None  # volts
    battery_low: bool = False


def read_status(frame: Frame) -> Status:
    """The content of a status frame. Raises ValueError if it is too short to be one."""
    start = 2 if frame.raw[0] == BATTERY_STATUS else 0
    if len(frame.payload) < start + _COUNTERS.size:
        raise ValueError("a status frame is too short")
    overruns, dropped = _COUNTERS.unpack_from(frame.payload, start)
    text = frame.payload[start + _COUNTERS.size :].decode(errors="ignore")  # it may be cut
    restart = "".join(c if c.isprintable() else " " for c in text)
    millivolts, is_low = divmod(int.from_bytes(frame.payload[:start], "little"), 2)
    return Status(overruns, dropped, restart, millivolts / 1000 if start else None, bool(is_low))
