"""The short envelope: a message's fields, and its body as the payload of an ordinary frame."""

import struct
from typing import NamedTuple

from pcanode import firmware
from pcanode.model import Model
from pcanode.wire.frames import BATTERY_STATUS, COMPACT_PLAIN, Kind
from pcanode.wire.plain import get_plain_dtype

NODE = firmware.load("node.frames.uplinks")

_STATUS = struct.Struct("<IHH")  # the model, the boot and the battery; the rest may be cut off


class Message(NamedTuple):
    time: float  # when it, or its first part, arrived
    port: int
    content: bytes

    @property
    def seq(self) -> int:
        """Of its first sample, but only the low bits."""
        return int(self._header >> NODE.CHECK_BITS + 2)

    @property
    def delay(self) -> int | None:
        """It left right after the node took so many more samples. None if it left later."""
        delay: int = self._header >> NODE.CHECK_BITS & 3
        return None if delay == NODE.LATE else delay

    @property
    def body(self) -> bytes:
        return self.content[NODE.HEADER_BYTES :]

    @property
    def ids(self) -> tuple[int, int] | None:
        """The model and the boot, if this is a status."""
        if self.port != NODE.STATUS_PORT or len(self.body) < _STATUS.size:
            return None
        model_id, boot, _ = _STATUS.unpack_from(self.body)
        return (model_id, boot) if self.is_of(model_id) else None

    def is_of(self, model_id: int) -> bool:
        """A message of another model passes one time in 1,024."""
        check = NODE.check(model_id, self.port, self.seq, self.body)
        return bool(check == self._header % (1 << NODE.CHECK_BITS))

    def unpacked(self, model: Model) -> tuple[int, int, bytes]:
        """The kind, samples and payload of its frame. Raises ValueError if there can be none."""
        if self.port == NODE.ALARM_PORT:
            return Kind.ALARM, 0, self.body
        if self.port == NODE.PLAIN_PORT:
            samples, excess = divmod(len(self.body), get_plain_dtype(model).itemsize)
            if excess or not samples:
                raise ValueError("the body is no whole number of samples")
            return COMPACT_PLAIN, samples, self.body
        if self.ids:
            battery, rest = self.body[6:8], self.body[8:].ljust(8, b"\0")
            return (BATTERY_STATUS, 0, battery + rest) if any(battery) else (Kind.STATUS, 0, rest)
        if not 1 <= self.port <= NODE.MOST_SAMPLES:
            raise ValueError("no frame has this port")
        return Kind.CODED, self.port, self.body

    @property
    def _header(self) -> int:
        return int.from_bytes(self.content[: NODE.HEADER_BYTES])
