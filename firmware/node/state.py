"""All that a node remembers from one sample to the next, as bytes.

Each class names what it remembers in STATE: integers, buffers, bytes, lists of bytes, and parts
with a STATE of their own.
"""

import io
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_NUMBERS = (int, bool)  # to MicroPython a bool is no int
_VARIABLE_LENGTH = (bytes, list)  # these are saved after their length


def save(stage: object) -> bytes:
    saved = io.BytesIO()
    write(stage, saved)
    return saved.getvalue()  # type: ignore[no-any-return]


def restore(stage: object, saved: bytes) -> None:
    """`stage` must have the model and the settings of the one that was saved."""
    read(stage, io.BytesIO(saved))


def write(stage: object, stream: io.BytesIO) -> None:
    for _, _, value in _iterate_fields(stage):
        _write_value(stream, value)


def read(stage: object, stream: io.BytesIO) -> None:
    for owner, name, value in _iterate_fields(stage):
        setattr(owner, name, _read_value(stream, value))


def _write_value(stream: io.BytesIO, value: Any) -> None:
    if isinstance(value, _VARIABLE_LENGTH):
        _write_value(stream, len(value))
    if isinstance(value, list):
        for item in value:
            _write_value(stream, item)
    else:
        stream.write(struct.pack("<i", value) if isinstance(value, _NUMBERS) else value)


def _read_value(stream: io.BytesIO, template: Any) -> Any:
    if isinstance(template, _NUMBERS):
        return struct.unpack("<i", stream.read(4))[0]
    if isinstance(template, bytes):
        return stream.read(_read_value(stream, 0))
    if isinstance(template, list):
        return [_read_value(stream, b"") for _ in range(_read_value(stream, 0))]
    stream.readinto(template)
    return template


def _iterate_fields(owner: Any) -> Iterator[tuple[object, str, Any]]:
    for name in owner.STATE:
        value = getattr(owner, name)
        if hasattr(value, "STATE"):
            yield from _iterate_fields(value)
        elif value is not None:
            yield owner, name, value
