"""Models in flash. A file is the deploy's salt, the SHA-256 of the rest, and the model as JSON.

It is renamed from PARTIAL to UNCONFIRMED to CONFIRMED, so a power cut always leaves a whole model.
"""

import json
import os
from hashlib import sha256

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from node.block import Block

PARTIAL = "pcanode-update.part"
UNCONFIRMED = "pcanode-model.try"
CONFIRMED = "pcanode-model.bin"
HEADER_BYTES = const(40)
_CONFIRMATION_SAMPLES = const(256)


class Model:
    """Has the attributes of a model.py."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values

    def __getattr__(self, name: str) -> Any:
        return self.values[name]


def is_intact(path: str, salt: bytes) -> bool:
    """Return whether the file exists, is whole, and is of this deploy."""
    try:
        with open(path, "rb") as file:
            header, hashed = file.read(HEADER_BYTES), sha256()
            while block := file.read(256):
                hashed.update(block)
    except OSError:
        return False
    return bool(header == salt + hashed.digest())


def read_values(path: str, salt: bytes) -> Any:
    """Return the values in a file, or None unless it is intact."""
    if not is_intact(path, salt):
        return None
    with open(path, "rb") as file:
        file.seek(HEADER_BYTES)
        return json.load(file)


def load_newest(salt: bytes) -> Model | None:
    values = read_values(UNCONFIRMED, salt) or read_values(CONFIRMED, salt)
    return Model(values) if values else None


def commit() -> None:
    _confirm()
    os.rename(PARTIAL, UNCONFIRMED)


def confirm_later(block: Block) -> Iterator[None]:
    """A background task: a model that has run for a while becomes the one to roll back to."""
    while block.seq < _CONFIRMATION_SAMPLES:
        yield
    try:
        _confirm()
    except OSError:
        pass  # then it stays unconfirmed


def remove_file(path: str) -> None:
    if path in os.listdir():
        os.remove(path)


def _confirm() -> None:
    if UNCONFIRMED in os.listdir():
        os.rename(UNCONFIRMED, CONFIRMED)
