"""Reads alarm frames. Each states the active alarms, so events are the differences."""

import struct

from pcanode.alarms.events import Absence, Event
from pcanode.alarms.integers import MIN_VISIBILITY
from pcanode.model import READING_LIMIT, Model

_RANGE = struct.Struct("<BB")  # the first and last slot covered
_RECORD = struct.Struct("<BBHi")  # slot, cause and suspect flag, age in samples, size
_REPEAT = 0x80  # in the first slot
_SUSPECT = 0x80  # in a cause, from release 0.1.0; it is ignored
_RATIO_ONE = 16
_CHANNEL_CAUSES = ("offset", "drift", "gain", "noise", "stuck", "missing", "range")
_ARRAY_CAUSES = ("q", "t2", "model")  # of the three slots after the channels
_CAUSES = (None, *_CHANNEL_CAUSES, *_ARRAY_CAUSES)


def is_repeat(payload: bytes) -> bool:
    """Whether an alarm frame only restates what an earlier one said."""
    return bool(payload and payload[0] & _REPEAT)


def read_frame(model: Model, seq: int, payload: bytes) -> dict[int, Event | None]:
    """Return the alarm, or None, in each slot that a frame covers; ValueError if it is malformed.

    `seq` is the frame's sample number. That of an event is the onset of its fault.
    """
    if len(payload) % _RECORD.size != _RANGE.size:
        raise ValueError("an alarm frame of the wrong length")
    first, last = _RANGE.unpack_from(payload)
    first &= ~_REPEAT
    if not first <= last < len(model.channels) + len(_ARRAY_CAUSES):
        raise ValueError("an alarm frame about channels that the model lacks")
    events: dict[int, Event | None] = dict.fromkeys(range(first, last + 1))
    for slot, code, age, size in _RECORD.iter_unpack(payload[_RANGE.size :]):
        if slot not in events:
            raise ValueError("an alarm record outside its frame's range")
        events[slot] = _read_record(model, slot, code, max(seq - age, 0), size)
    return events


def _read_record(model: Model, slot: int, code: int, onset: int, size: int) -> Event | None:
    channels = model.channels
    if slot >= len(channels):
        cause = _ARRAY_CAUSES[slot - len(channels)]
        if code != _CAUSES.index(cause):
            raise ValueError("an alarm record with an unknown cause")
        if cause == "model":
            return Event(onset, "stale", cause)
        return Event(onset, "alarm", cause, None, size / _RATIO_ONE)
    code &= ~_SUSPECT
    if code > len(_CHANNEL_CAUSES):
        raise ValueError("an alarm record with an unknown cause")
    if not code:
        return None
    cause = _CHANNEL_CAUSES[code - 1]
    return Event(onset, "alarm", cause, channels[slot], _convert_size(model, slot, cause, size))


def _convert_size(model: Model, channel: int, cause: str, size: int) -> float | None:
    if cause == "missing":
        return size if size in list(Absence) else None
    if abs(size) >= READING_LIMIT:
        return None
    value = size * model.step[channel]
    if cause in ("stuck", "range"):
        return float(f"{model.mean[channel] + value:.7g}")
    if not model.is_tracking:  # the size is a residual, which shows only part of an error
        value /= max(model.visibility[channel], MIN_VISIBILITY)
    return float(f"{value:.3g}")
