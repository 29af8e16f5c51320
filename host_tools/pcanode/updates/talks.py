"""What is said to a node. Each talk yields a message, and is sent the body of its answer."""

import hashlib
import hmac
import os
import struct
from collections.abc import Generator
from typing import NamedTuple, TypeVar

from pcanode import alarms
from pcanode.errors import UserError
from pcanode.learning.blank import Description
from pcanode.model import Model
from pcanode.profile.channels import same_unit
from pcanode.quantities import duration
from pcanode.updates import keys
from pcanode.updates.packing import pack

T = TypeVar("T")
Talk = Generator[bytes, bytes, T]

TAG_BYTES = 4
_PIECE_BYTES = 896  # with the rest of its message, under the node's 1,024
_LEAST_PIECE_BYTES = 64
_LONGEST_DESCRIPTION = 1 << 15
_RETRIES = 2
_GREETING = struct.Struct("<8s8s?")

FORGED, REPLAYED = 1, 2
_REFUSALS = {
    FORGED: "it was not signed with this node's key, or was cut short",
    REPLAYED: "it was sent before",
    3: "it is too large",
    4: "it is incomplete or damaged",
    5: "its model is unsound",
    6: "a sample would take longer than the period; deploy that model by cable, or a lower rate",
    7: "there is too little RAM for two models at once; deploy that model by cable",
    8: "its flash is full",
    9: "a known sample gave the wrong result",
}


class RefusedError(UserError):
    def __init__(self, code: int, words: bytes = b"") -> None:
        self.code = code
        detail = f" ({words.decode(errors='replace')})" if words else ""
        super().__init__(f"{_REFUSALS.get(code, f'reason {code}')}{detail}")


class Greeting(NamedTuple):
    salt: bytes
    challenge: bytes
    learns: bool  # its model may be replaced unasked
    description: Description


def greet() -> Talk[Greeting]:
    body = yield _message(b"H")
    if len(body) != _GREETING.size:
        raise UserError("its answer is damaged")
    text = b""
    while len(text) < _LONGEST_DESCRIPTION:
        if not (more := (yield _message(b"D", struct.pack("<H", len(text))))):
            break
        text += more
    salt, challenge, learns = _GREETING.unpack(body)
    return Greeting(salt, challenge, learns, Description.parse(text))


def record(secret: bytes, node: str, greeting: Greeting, count: int) -> Talk[None]:
    """Have the next `count` samples sent exactly too."""
    yield _Signer(secret, node, greeting).message(b"R", struct.pack("<H", count))


def install(secret: bytes, node: str, greeting: Greeting, model: Model, learns: bool) -> Talk[None]:
    """The node keeps the pieces in flash, so this goes on where an earlier talk was cut off."""
    packed = pack(model, learns)
    for _ in range(_RETRIES):
        try:
            return (yield from _send(_Signer(secret, node, greeting), packed))
        except RefusedError as refusal:
            if refusal.code != REPLAYED:
                raise
        greeting = yield from greet()  # it lost power or its link during the last step
    yield from _send(_Signer(secret, node, greeting), packed)


def _send(signer: "_Signer", packed: bytes) -> Talk[None]:
    digest, held, size = hashlib.sha256(packed).digest(), 0, 0
    while held < len(packed):
        body = digest + struct.pack("<II", len(packed), held) + packed[held : held + size]
        try:
            held = int.from_bytes((yield signer.message(b"P", body)), "little")
            size = size or _PIECE_BYTES
        except RefusedError as refusal:
            if refusal.code != FORGED or size <= _LEAST_PIECE_BYTES:
                raise
            size //= 2  # a UART's buffer may have run over
    yield signer.message(b"I", digest)


def require_suitable(description: Description, model: Model, any_rate: bool = False) -> None:
    units = {name: unit for name, unit, *_ in description.channels}
    for name, unit in zip(model.channels, model.units, strict=True):
        if name not in units or (unit and units[name] and not same_unit(unit, units[name])):
            where = f" in {unit}" if name in units else ""
            raise UserError(f"the node does not read {name}{where}; give a model of its channels")
    if not (any_rate or alarms.suits(model, description.period)):
        assert model.period
        raise UserError(
            f"the model's alarms suit a sample every {duration(model.period)}, but the node takes "
            f"one every {duration(description.period)}; accept more false alarms with --any-rate"
        )


class _Signer:
    def __init__(self, secret: bytes, node: str, greeting: Greeting) -> None:
        """`node` is its name at the broker, or "" on a cable."""
        name = greeting.description.name
        if node and name and name != node:
            raise UserError(f"it answers as {name!r}")
        self._key, self._challenge = keys.node_key(secret, greeting.salt, name), greeting.challenge

    def message(self, kind: bytes, body: bytes) -> bytes:
        message = _message(kind, self._challenge + body)
        return message + hmac.digest(self._key, message, "sha256")


def _message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + os.urandom(TAG_BYTES) + body
