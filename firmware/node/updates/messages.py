"""Executes the receiver's messages, and answers each with a frame."""

import os
import struct
from hashlib import sha256

from micropython import const

from node.frames.writer import ANSWER
from node.stages import ModelChange
from node.updates import codes, stored
from node.updates.codes import RefusedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from node.stages import Stages

# A message is its kind, a tag that the answer repeats, and a body.
HELLO = b"H"
DESCRIBE = b"D"
# In these the challenge comes before the body, and the HMAC of all that after it.
RECORD = b"R"
PIECE = b"P"
INSTALL = b"I"

# An answer is the tag, a result code and a body.

MAX_MESSAGE = const(1024)
MAX_MODEL = const(1 << 17)
_CHALLENGE = "pcanode-challenge.bin"
_CHALLENGE_BYTES = const(8)
_BODY = const(5)
_SIGNED_BODY = const(_BODY + _CHALLENGE_BYTES)
_DIGEST = const(32)


def hmac(key: bytes, message: bytes | memoryview) -> bytes:
    """HMAC-SHA256 (RFC 2104), which MicroPython does not ship."""
    for pad in (0x36, 0x5C):
        hashed = sha256(bytes(byte ^ pad for byte in key + bytes(64 - len(key))))
        hashed.update(message)
        message = hashed.digest()
    return bytes(message)


class MessageHandler:
    def __init__(
        self,
        salt: bytes,
        key: bytes,
        description: bytes,
        learns: bool,
        max_frame: int,
        is_ram_short: bool,
    ) -> None:
        """`max_frame` is the longest frame, in bytes, that the link's queues were built for."""
        self._salt, self._key, self._description = salt, key, description
        self._learns, self._max_frame, self._is_ram_short = learns, max_frame, is_ram_short
        self._challenge = b""
        self._is_installing = False

    def handle(self, message: bytes, stages: Stages) -> None:
        """Answer `message`. Raises ModelChange if it installs a model in place of `stages`."""
        if self._is_installing:
            return  # the sender tries again
        self._stages, tag = stages, (message[1:_BODY] + bytes(4))[:4]
        try:
            if message[:1] == INSTALL:
                self._begin_install(self._verify(message), tag)
            else:
                self._answer(tag, codes.DONE, self._execute(message))
        except (RefusedError, OSError, MemoryError) as error:
            self._refuse(tag, error)

    def _execute(self, message: bytes) -> bytes:
        kind = message[:1]
        if kind == HELLO and len(message) == _BODY:
            return bytes(self._salt + self._get_challenge() + bytes([self._learns]))
        if kind == DESCRIBE and len(message) == _BODY + 2:
            return bytes(self._description[struct.unpack("<H", message[_BODY:])[0] :])
        body = self._verify(message)
        if kind == RECORD and len(body) == 2:
            self._stages.pipeline.frames.record(struct.unpack("<H", body)[0])
            return b""
        if kind == PIECE and len(body) >= _DIGEST + 8:
            return struct.pack("<I", self._store_piece(body))
        raise RefusedError(codes.DAMAGED)

    def _verify(self, message: bytes) -> memoryview:
        """Return the body of a message that was signed for this node, since its last update."""
        if not _SIGNED_BODY + _DIGEST <= len(message) <= MAX_MESSAGE:
            raise RefusedError(codes.FORGED)
        view = memoryview(message)  # slices of it take no RAM
        differences = 0  # every byte is compared, so that the time gives nothing away
        for ours, theirs in zip(hmac(self._key, view[:-_DIGEST]), message[-_DIGEST:]):
            differences |= ours ^ theirs
        if differences:
            raise RefusedError(codes.FORGED)
        if message[_BODY:_SIGNED_BODY] != self._get_challenge():
            raise RefusedError(codes.REPLAYED)
        return view[_SIGNED_BODY:-_DIGEST]

    def _get_challenge(self) -> bytes:
        """It is in flash, so that a message can wait for a node that sleeps."""
        if not self._challenge and _CHALLENGE in os.listdir():
            with open(_CHALLENGE, "rb") as file:
                self._challenge = file.read()
        if len(self._challenge) != _CHALLENGE_BYTES:
            self._challenge = os.urandom(_CHALLENGE_BYTES)
            with open(_CHALLENGE, "wb") as file:
                file.write(self._challenge)
        return self._challenge

    def _store_piece(self, body: memoryview) -> int:
        """Add a piece to the model in flash, if it is the next. Returns how much is there."""
        header = self._salt + body[:_DIGEST]
        size, offset = struct.unpack("<II", body[_DIGEST : _DIGEST + 8])
        piece = body[_DIGEST + 8 :]
        if size > MAX_MODEL or offset + len(piece) > size:
            raise RefusedError(codes.TOO_LARGE)
        if _read_partial_header() != header:
            with open(stored.PARTIAL, "wb") as file:
                file.write(header)
        stored_bytes = os.stat(stored.PARTIAL)[6] - stored.HEADER_BYTES
        if offset == stored_bytes:
            with open(stored.PARTIAL, "ab") as file:
                file.write(piece)
            stored_bytes += len(piece)
        return int(stored_bytes)

    def _begin_install(self, digest: memoryview, tag: bytes) -> None:
        self._challenge = b""  # whatever comes of it, none of its messages counts again
        os.remove(_CHALLENGE)
        if _read_partial_header() != self._salt + digest:
            raise RefusedError(codes.DAMAGED)
        if self._is_ram_short:
            self._install_by_restart(tag)
        task = self._install(tag)
        for _ in task:  # a slow node has the time to finish at once
            self._stages.pipeline.tasks.append(task)
            break

    def _install_by_restart(self, tag: bytes) -> None:
        if not stored.is_intact(stored.PARTIAL, self._salt):
            stored.remove_file(stored.PARTIAL)
            raise RefusedError(codes.DAMAGED)
        stored.commit()
        self._stages.pipeline.frames.flush()
        self._answer(tag, codes.DONE, b"")
        raise ModelChange(None)

    def _install(self, tag: bytes) -> Iterator[None]:
        self._is_installing = True
        try:
            from node.updates.install import PendingModel

            pending = PendingModel(self._stages, self._salt, self._max_frame)
            yield from pending.prepare()
            stored.commit()
        except Exception as error:  # whatever a model does wrong, the node goes on without it
            stored.remove_file(stored.PARTIAL)
            self._refuse(tag, error)
        else:
            self._answer(tag, codes.DONE, b"")
            self._stages, self._learns = pending.activate(), pending.model.LEARNS
            raise ModelChange(self._stages)
        finally:
            self._is_installing = False

    def _refuse(self, tag: bytes, error: Exception) -> None:
        if isinstance(error, RefusedError):
            code, detail = error.args[0], "".join(error.args[1:])
        elif isinstance(error, (MemoryError, OSError)):
            code, detail = codes.NO_FLASH if isinstance(error, OSError) else codes.NO_RAM, ""
        else:
            code, detail = codes.INVALID_MODEL, str(error)
        self._answer(tag, code, detail.encode())

    def _answer(self, tag: bytes, code: int, body: bytes) -> None:
        writer, block = self._stages.pipeline.frames.writer, self._stages.pipeline.block
        payload = (tag + bytes([code]) + body)[: writer.payload_limit]
        writer.send(ANSWER, bytearray(payload), len(payload), block.seq, block.uptime)


def _read_partial_header() -> bytes:
    if stored.PARTIAL not in os.listdir():
        return b""
    with open(stored.PARTIAL, "rb") as file:
        return bytes(file.read(stored.HEADER_BYTES))
