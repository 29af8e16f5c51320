"""Puts a header and a checksum around a payload, and hands the frame to the link."""

from array import array
from struct import pack_into

import micropython
from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The first byte of each kind of frame. None occurs in UTF-8, so text never starts a frame.
CODED = const(0xF5)
WIDE_PLAIN = const(0xF6)  # with 32-bit scores; receivers still decode it
EXACT = const(0xF7)
ALARM = const(0xF8)
STATUS = const(0xF9)
ANSWER = const(0xFA)
BATTERY_STATUS = const(0xFB)
PLAIN = const(0xFC)

MAX_FRAME = const(2048)
MAX_OVERHEAD = const(27)  # the longest header, and the checksum
NUMBERS = const(7)  # where the header's numbers start, after the kind, the model and the boot


def payload_limit(channels: int, batch: int, max_frame: int | None) -> int:
    if max_frame is None:  # four bits a reading, any single sample, and a batch of 3 plain scores
        return min(max(channels, 16) * max(batch, 32) // 2, MAX_FRAME - MAX_OVERHEAD)
    # A small batch and a short length each take one byte of the header, not two.
    limit = max_frame - MAX_OVERHEAD + (batch <= 32)
    return limit + (limit < 63)


class Writer:
    def __init__(self, model_id: int, payload_limit: int) -> None:
        self.model_id, self.payload_limit = model_id, payload_limit
        self.max_frame = payload_limit + MAX_OVERHEAD
        self._frame = bytearray(self.max_frame)
        self._crc_table = array("i", map(_crc_of_nibble, range(16)))
        pack_into("<I", self._frame, 1, model_id)

    def connect(self, send: Callable[[bytearray, int, int], object], boot_id: int) -> None:
        """Frames go to `send(frame, length, samples)`, which must copy what it keeps.

        The 16 bits of `boot_id` must differ from those of the node's recent boots.
        """
        self._send = send
        pack_into("<H", self._frame, 5, boot_id)

    def send(
        self,
        kind: int,
        payload: bytearray,
        length: int,
        seq: int,
        uptime: int,
        samples: int = 0,
        lateness: int = 0,
    ) -> None:
        frame = self._frame
        frame[0] = kind
        offset = _put_number(frame, NUMBERS, length)
        offset = _put_number(frame, offset, seq)
        offset = _put_number(frame, offset, uptime)
        if samples:
            offset = _put_number(frame, offset, 2 * (samples - 1) + (1 if lateness else 0))
        if lateness:
            offset = _put_number(frame, offset, 2 * lateness if lateness > 0 else -2 * lateness - 1)
        _put_bytes(frame, offset, payload, length)
        _put_crc(frame, offset + length, self._crc_table)
        self._send(frame, offset + length + 4, samples)


def _crc_of_nibble(crc: int) -> int:
    for _ in range(4):
        crc = (crc >> 1) ^ (0xEDB88320 if crc & 1 else 0)
    return crc - (crc >> 31 << 32)


@micropython.viper
def _put_number(frame: ptr8, offset: int, number: int) -> int:
    """High byte first, after two bits that count the further bytes. Returns where it ends."""
    shift = 0
    while number >> (shift + 6):
        shift += 8
    frame[offset] = (shift << 3) | (number >> shift)
    while shift:
        shift -= 8
        offset += 1
        frame[offset] = (number >> shift) & 255
    return offset + 1


@micropython.viper
def _put_bytes(frame: ptr8, offset: int, payload: ptr8, length: int) -> object:
    while length:
        length -= 1
        frame[offset + length] = payload[length]


@micropython.viper
def _put_crc(frame: ptr8, end: int, table: ptr32) -> object:
    """Append the CRC-32 of the bytes before `end`. binascii would allocate it."""
    crc = -1
    low_bits = (1 << 28) - 1
    for offset in range(end):
        crc ^= frame[offset]
        crc = ((crc >> 4) & low_bits) ^ table[crc & 15]
        crc = ((crc >> 4) & low_bits) ^ table[crc & 15]
    for offset in range(end, end + 4):
        frame[offset] = (crc & 255) ^ 255
        crc >>= 8
