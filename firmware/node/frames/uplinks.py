"""Frames as LoRaWAN uplinks: a short envelope, and the queue in which they wait.

docs/wire-format.md specifies them. A message is a port, a header and a body. One that is longer
than the data rate allows leaves in parts.
"""

import struct
from hashlib import sha256

from micropython import const

from node.block import COUNTER_MASK
from node.frames.writer import ALARM, BATTERY_STATUS, CODED, NUMBERS, PLAIN, STATUS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.frames import Frames

MOST_SAMPLES = const(128)  # a coded frame's port is the number of its samples
PLAIN_PORT = const(129)
ALARM_PORT = const(130)
STATUS_PORT = const(131)
PART_PORT = const(132)  # of a message's first part; the others count up

HEADER_BYTES = const(3)  # the first sample's number, the delay and the check
SEQ_BITS = const(12)
CHECK_BITS = const(10)
LATE = const(3)  # as a delay: it is not known
OLDEST = const(3 << SEQ_BITS - 2)  # a receiver would misread the number of an older sample
LEAST_LIMIT = const(11)

_MOST_ALARMS = const(16)
_ENTRY = "<BBi"  # of the queue: port, samples, and seq or else the number of a split message
_ENTRY_BYTES = const(6)


def check(model_id: int, port: int, seq: int, body: bytes) -> int:
    """Unlike a CRC, a hash gives another model a new, independent chance to fail in each frame."""
    digest = sha256(struct.pack("<IBH", model_id, port, seq % (1 << SEQ_BITS)) + body).digest()
    return int.from_bytes(digest[:2], "big") >> 16 - CHECK_BITS


class Uplinks:
    """Alarms leave first, then the status, then samples."""

    STATE = ("dropped", "limit", "_splits", "_status", "_alarms", "_statuses", "_samples")

    def __init__(self, frames: Frames, limit: int, queue_bytes: int) -> None:
        self._frames, self._queue_bytes = frames, queue_bytes
        self.dropped = 0
        self._splits = 0
        self._status = b""  # the latest
        self._alarms: list[bytes] = []
        self._statuses: list[bytes] = []
        self._samples: list[bytes] = []
        self.resize(limit)

    @property
    def waiting(self) -> int:
        return len(self._alarms) + len(self._statuses) + len(self._samples)

    @property
    def has_alarms(self) -> bool:
        return bool(self._alarms)

    def resize(self, limit: int) -> None:
        """An uplink may now have `limit` bytes."""
        self.limit = limit
        self._frames.data.resize(limit - HEADER_BYTES)

    def get_sample_limit(self) -> int:
        """Return the most samples that an uplink can hold."""
        if not self._frames.is_plain:
            return MOST_SAMPLES
        return max((self.limit - HEADER_BYTES) // (2 * self._frames.block.component_count + 2), 1)

    def end_batch(self, batch: int) -> None:
        """End the frame in the making if it has `batch` samples and need not wait behind others."""
        frames = self._frames
        is_full = frames.data.count >= self.get_sample_limit()
        if is_full or (frames.data.count >= batch and not self._samples):
            frames.flush()

    def send(self, frame: bytearray, length: int, samples: int) -> None:
        size, at = _number(frame, NUMBERS)
        seq, body = _number(frame, at)[0], bytes(frame[length - 4 - size : length - 4])
        kind, lane = frame[0], self._samples
        if kind in (STATUS, BATTERY_STATUS):
            self._status = bytes(frame[1:NUMBERS]) + (b"\0\0" if kind == STATUS else b"") + body
            self.announce()
        elif kind == ALARM:
            self._alarms.append(struct.pack(_ENTRY, ALARM_PORT, 0, seq) + body)
            if len(self._alarms) > _MOST_ALARMS:
                del self._alarms[1]  # the first may be on its way
        elif kind == CODED:
            lane.append(struct.pack(_ENTRY, samples, samples, seq) + body)
        elif kind == PLAIN:
            lane.append(struct.pack(_ENTRY, PLAIN_PORT, samples, seq) + body)
        while len(lane) > 2 and sum(map(len, lane)) > self._queue_bytes:
            self.dropped += lane.pop(1)[1]

    def announce(self) -> None:
        """Send the status, which names the model and the boot. Each session needs that."""
        if self._status:
            self._statuses = [struct.pack(_ENTRY, STATUS_PORT, 0, 0) + self._status]

    def peek(self, is_prompt: bool, with_alarms: bool = True) -> tuple[int, bytes] | None:
        """The next uplink's port and payload. It stays the next until `sent` is called.

        It is prompt if it leaves right after a sample.
        """
        lane = self._lane = (with_alarms and self._alarms) or self._statuses or self._samples
        if not lane:
            return None
        port, samples, seq = struct.unpack_from(_ENTRY, lane[0])
        body, number, self._rest = lane[0][_ENTRY_BYTES:], seq, b""
        if port < PART_PORT:
            latest = (self._frames.block.seq - 1) & COUNTER_MASK
            if port == STATUS_PORT:
                seq, body = latest, body[: self.limit - HEADER_BYTES]
            age = (latest - seq) & COUNTER_MASK
            if age >= OLDEST:
                self.dropped += lane.pop(0)[1]
                return self.peek(is_prompt, with_alarms)
            delay = min(age - max(samples - 1, 0), LATE) if is_prompt else LATE
            header = (seq % (1 << SEQ_BITS) << 2 | delay) << CHECK_BITS
            header |= check(self._frames.writer.model_id, port, seq, body)
            body = header.to_bytes(HEADER_BYTES, "big") + body
            if len(body) <= self.limit:
                return port, body
            number = self._splits = (self._splits + 1) & 127
            port, body = PART_PORT, bytes((port,)) + body
        part, rest = body[: self.limit - 1], body[self.limit - 1 :]
        self._rest = rest and struct.pack(_ENTRY, port + 1, samples, number) + rest
        return port, bytes((number << 1 | (not rest),)) + part

    def sent(self) -> None:
        self._lane[:1] = [self._rest] if self._rest else []


def _number(frame: bytearray, at: int) -> tuple[int, int]:
    """One of the header's numbers, and where the next one starts."""
    end = at + 1 + (frame[at] >> 6)
    return int.from_bytes(frame[at:end], "big") % (1 << 8 * (end - at) - 2), end
