"""Keeps the active alarms in flash, so that they survive a power cut.

The file is a CRC-32, and then the detector's persistent buffers: a byte of cause for each slot, a
word of size, a byte that says whether it is muted, and what the residual test adds. The CRC starts
from the model's id and the tag of the format, so no other model or format matches it.
"""

import io
import os
from binascii import crc32

from micropython import const

from node.alarms.alarms import OFFSET
from node.block import COUNTER_MASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.alarms.detector import Detector

_PATH = "pcanode-state.bin"
_PARTIAL_PATH = "pcanode-state.new"
_TAG = "format 2"
# Format 1 starts with the same three buffers. Its tag has the counts of slots and channels.
_FORMAT_1_TAG = "causes{0} sizes{0} muted{0} standing blamed"
_FORMAT_1_TRACKING_TAG = _FORMAT_1_TAG + " _references{1} _offsets{1} _holds{1}"
_FORMAT_1_BUFFER_COUNT = const(3)
_FORMAT_1_GAIN = const(3)
# A sensor that comes and goes must not wear out the flash: after a few writes, one in ten minutes.
_WRITE_INTERVAL_MS = const(600_000)
_MAX_CREDIT_MS = const(8 * _WRITE_INTERVAL_MS)


class AlarmStore:
    STATE = ("_credit_ms", "_uptime")

    def __init__(self, detector: Detector, model_id: int) -> None:
        """Restores the detector's alarms, if the file is intact and of this model."""
        self._buffers, self._model_id = detector.get_persistent_buffers(), model_id
        self._credit_ms, self._uptime = _MAX_CREDIT_MS, 0
        try:
            with open(_PATH, "rb") as file:
                checksum, payload = file.read(4), file.read()
        except OSError:
            return
        causes = detector.alarms.causes
        for tag in (_TAG, _FORMAT_1_TAG, _FORMAT_1_TRACKING_TAG):
            if checksum == self._get_checksum(tag.format(len(causes), len(causes) - 3), payload):
                stream = io.BytesIO(payload)
                for buffer in self._buffers[: None if tag == _TAG else _FORMAT_1_BUFFER_COUNT]:
                    stream.readinto(buffer)
                causes[:] = bytes(OFFSET if cause == _FORMAT_1_GAIN else cause for cause in causes)
                detector.resume()

    def save(self, uptime: int) -> bool:
        """Write the file. Return False if it is too soon after other writes, or if that fails."""
        elapsed_ms = min((uptime - self._uptime) & COUNTER_MASK, _MAX_CREDIT_MS)
        self._credit_ms, self._uptime = min(self._credit_ms + elapsed_ms, _MAX_CREDIT_MS), uptime
        if self._credit_ms < _WRITE_INTERVAL_MS:
            return False
        self._credit_ms -= _WRITE_INTERVAL_MS
        payload = b"".join(bytes(buffer) for buffer in self._buffers)
        try:
            with open(_PARTIAL_PATH, "wb") as file:
                file.write(self._get_checksum(_TAG, payload) + payload)
            os.rename(_PARTIAL_PATH, _PATH)
        except OSError:
            return False  # a full flash must not stop the alarms
        return True

    def _get_checksum(self, tag: str, payload: bytes) -> bytes:
        return int(crc32(payload, crc32(tag.encode(), self._model_id))).to_bytes(4, "little")
