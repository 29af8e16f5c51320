"""The envelope that every frame shares, and how frames are found in a stream of bytes."""

import re
import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

from pcanode import firmware

_NODE = firmware.load("node.frames.writer")

MAX_OVERHEAD: int = _NODE.MAX_OVERHEAD
MAX_FRAME: int = _NODE.MAX_FRAME
MAX_BATCH = 1024
WRAP = 1 << 30  # seq and uptime count modulo this
BATTERY_STATUS: int = _NODE.BATTERY_STATUS  # the first byte of a status frame that has the battery
COMPACT_PLAIN: int = _NODE.PLAIN  # the first byte of a plain frame with 16-bit scores


class Kind(IntEnum):
    """A frame's first byte, or that of the first form of its kind."""

    CODED = _NODE.CODED
    PLAIN = _NODE.WIDE_PLAIN
    EXACT = _NODE.EXACT
    ALARM = _NODE.ALARM
    STATUS = _NODE.STATUS
    ANSWER = _NODE.ANSWER


class Frame(NamedTuple):
    """A frame whose checksum is right."""

    kind: Kind
    model_id: int  # 0 from a node without a model
    boot: int
    seq: int  # of the first sample
    uptime: int  # milliseconds, of the first sample
    samples: int  # 0 in alarm and status frames
    lateness: int  # milliseconds by which the last sample missed its nominal time
    payload: bytes
    raw: bytes


_KINDS = {kind.value: kind for kind in Kind} | {
    BATTERY_STATUS: Kind.STATUS,
    COMPACT_PLAIN: Kind.PLAIN,
}
_START = re.compile(b"[" + bytes(_KINDS) + b"]")
_IDS = struct.Struct("<BIH")
_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of anything that ends in its own CRC-32
_NUMBER_MASKS = (0, 0x3F, 0x3FFF, 0x3FFFFF, 0x3FFFFFFF)


class _UnfinishedError(Exception):
    """The bytes end before the frame that may start here does."""


def parse(raw: bytes) -> Frame | None:
    """The frame that `raw` is, or None if it is anything but one whole, undamaged frame."""
    try:
        frame = _frame_at(raw, 0) if _START.match(raw) else None
    except _UnfinishedError:
        return None
    return frame if frame and len(frame.raw) == len(raw) else None


def build(
    kind: int,
    model_id: int,
    boot: int,
    payload: bytes,
    seq: int,
    uptime: int,
    samples: int = 0,
    lateness: int = 0,
) -> Frame | None:
    """The frame that a node would make of these, or None if they are too much for one."""
    made = bytearray()
    writer = _NODE.Writer(model_id, len(payload))
    writer.connect(lambda frame, length, _: made.extend(frame[:length]), boot)
    writer.send(kind, payload, len(payload), seq % WRAP, uptime % WRAP, samples, lateness)
    return parse(bytes(made))


class Splitter:
    """Finds the frames in a stream that may also hold text and damage. It needs no model."""

    def __init__(self) -> None:
        self.skipped = 0  # bytes that belong to no frame
        self._pending = b""
        self._used = 0  # how many of those bytes also end the last frame

    @property
    def pending(self) -> int:
        """How many bytes may yet become a frame; at the end of a stream they are a torn one."""
        return len(self._pending) - self._used

    def feed(self, chunk: bytes) -> list[Frame]:
        """The frames that `chunk` completes."""
        data = self._pending + chunk
        frames: list[Frame] = []
        at, used, keep = 0, self._used, len(data)
        while start := _START.search(data, at):
            at = start.start()
            try:
                frame = _frame_at(data, at)
            except _UnfinishedError:
                # Look on, so that a damaged length cannot hold back the good frames behind it.
                keep, frame = min(keep, at), None
            if frame:
                frames.append(frame)
                self.skipped += max(at - used, 0)
                used, keep = at + len(frame.raw), len(data)
                at = used - 1  # a frame that lost its last byte may have borrowed the next's first
            else:
                at += 1
        self.skipped += max(keep - used, 0)
        self._pending, self._used = data[keep:], max(used - keep, 0)
        return frames


def _frame_at(data: bytes, start: int) -> Frame | None:
    try:
        kind, model_id, boot = _IDS.unpack_from(data, start)
        length, at = _number(data, start + _IDS.size)
        seq, at = _number(data, at)
        uptime, at = _number(data, at)
        samples = lateness = 0
        if _KINDS[kind] <= Kind.EXACT:
            batch, at = _number(data, at)
            samples = (batch >> 1) + 1
            if batch & 1:
                folded, at = _number(data, at)
                lateness = (folded >> 1) ^ -(folded & 1)
    except (struct.error, IndexError):
        raise _UnfinishedError from None
    end = at + length + 4
    if end - start > MAX_FRAME or samples > MAX_BATCH:
        return None
    if end > len(data):
        raise _UnfinishedError
    raw = data[start:end]
    if zlib.crc32(raw) != _CRC_RESIDUE:
        return None
    payload = data[at : at + length]
    return Frame(_KINDS[kind], model_id, boot, seq, uptime, samples, lateness, payload, raw)


def _number(data: bytes, at: int) -> tuple[int, int]:
    first = data[at]
    if first < 64:
        return first, at + 1
    size = (first >> 6) + 1
    return int.from_bytes(data[at : at + size]) & _NUMBER_MASKS[size], at + size
