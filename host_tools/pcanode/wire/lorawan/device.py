"""Follows one LoRaWAN node, and makes ordinary frames of its uplinks."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Protocol, Self

from pcanode.model import Model
from pcanode.wire.frames import WRAP, Frame, Kind, build
from pcanode.wire.lorawan.messages import NODE, Message
from pcanode.wire.lorawan.servers import Uplink
from pcanode.wire.lorawan.timing import Timing
from pcanode.wire.samples import scheme_of

_PROOF = 3  # messages whose checks, together, name a model about as surely as its id does
_MOST_HELD = 1024
_REMEMBERED = 256  # messages, to know their duplicates
_OPEN_SPLITS = 32  # of the 128 numbers, so that parts are forgotten before theirs comes again


class Models(Protocol):
    def model_ids(self) -> Iterable[int]: ...

    def model(self, model_id: int) -> Model | None: ...


@dataclass
class Device:
    """A session lasts from one join to the next. Its messages wait until its model is certain."""

    address: str = ""
    joined: float = 0.0
    is_identified: bool = False
    model_id: int = 0
    boot: int = 0
    timing: Timing = field(default_factory=Timing)
    held: list[Message] = field(default_factory=list)
    parts: dict[str, list[Message]] = field(default_factory=dict)  # by their message's number
    recent: list[int] = field(default_factory=list)
    duplicates: int = 0
    rejected: int = 0  # messages of no model at hand

    def take(self, uplink: Uplink, models: Models) -> list[Frame]:
        """The frames that this uplink completes or releases."""
        if uplink.address != self.address:
            if uplink.time < self.joined:  # a straggler from the session before
                self.rejected += 1
                return []
            self.rejected, self.held, self.parts = self.rejected + len(self.held), [], {}
            self.address, self.joined, self.is_identified = uplink.address, uplink.time, False
        message = self._whole(Message(uplink.time, uplink.port, uplink.payload))
        if not message or len(message.content) < NODE.HEADER_BYTES:
            return []
        self.rejected += len(self.held) >= _MOST_HELD
        self.held = [*self.held[1 - _MOST_HELD :], message]
        if (ids := message.ids) and not (self.is_identified and ids[0] == self.model_id):
            self._identify(*ids)
        self._guess(models, _PROOF)
        return self._release(models)

    def finish(self, models: Models) -> list[Frame]:
        """No more will come. If nothing else has, one or two messages must do as proof."""
        if not self.timing.sightings:
            self._guess(models, 1)
        frames = self._release(models)
        self.rejected, self.held = self.rejected + len(self.held), []
        return frames

    def dumps(self) -> str:
        return json.dumps(asdict(self), default=bytes.hex)

    @classmethod
    def loads(cls, text: str) -> Self:
        def messages(rows: list[tuple[float, int, str]]) -> list[Message]:
            return [Message(time, port, bytes.fromhex(content)) for time, port, content in rows]

        state = json.loads(text)
        state["timing"], state["held"] = Timing(**state["timing"]), messages(state["held"])
        state["parts"] = {number: messages(rows) for number, rows in state["parts"].items()}
        return cls(**state)

    def _whole(self, message: Message) -> Message | None:
        """The message itself or, if it is a part, the one that it completes."""
        if message.port < NODE.PART_PORT or not message.content:
            return message
        number = str(message.content[0] >> 1)
        by_port = {part.port: part for part in [*self.parts.pop(number, []), message]}
        parts = [by_port[port] for port in sorted(by_port)]
        if parts[-1].content[0] & 1 and parts[-1].port - NODE.PART_PORT == len(parts) - 1:
            content = b"".join(part.content[1:] for part in parts)
            return Message(parts[0].time, content[0], content[1:]) if content else None
        self.parts = dict([*self.parts.items(), (number, parts)][-_OPEN_SPLITS:])
        return None

    def _guess(self, models: Models, least: int) -> None:
        """The status was lost, or sent before we listened: see whose checks the messages pass."""
        if self.is_identified:
            return
        distinct = list({(m.port, m.seq, m.body): m for m in self.held}.values())[-_PROOF:]
        if len(distinct) >= least:
            fitting = [i for i in models.model_ids() if all(m.is_of(i) for m in distinct)]
            if len(fitting) == 1:
                self._identify(fitting[0], zlib.crc32(self.address.encode()) & 0xFFFF)

    def _identify(self, model_id: int, boot: int) -> None:
        if (model_id, boot) != (self.model_id, self.boot):
            self.model_id, self.boot, self.timing, self.recent = model_id, boot, Timing(), []
        self.is_identified = True

    def _release(self, models: Models) -> list[Frame]:
        model = models.model(self.model_id) if self.is_identified else None
        if not model:
            return []
        held, self.held = self.held, []
        return [frame for message in held if (frame := self._frame(message, model))]

    def _frame(self, message: Message, model: Model) -> Frame | None:
        try:
            if not message.is_of(self.model_id):
                raise ValueError("it is of another model")
            kind, samples, payload = message.unpacked(model)
        except ValueError:
            self.rejected += 1
            return None
        seq = self.timing.unwrap(message.seq, message.time)
        fingerprint = zlib.crc32(f"{message.port} {seq}".encode() + message.body)
        if fingerprint in self.recent:
            self.duplicates += 1
            return None
        self.recent = [*self.recent[1 - _REMEMBERED :], fingerprint]
        period_ms, delay = scheme_of(model).period, message.delay
        latest = seq + max(samples - 1, 0) + (delay or 0)
        self.timing.see(latest, message.time, delay is not None, period_ms / 1000)
        first, last = self.timing.uptimes(seq, samples, period_ms / 1000)
        lateness = last - first - ((samples - 1) * period_ms if kind == Kind.CODED else 0)
        lateness = max(1 - WRAP // 2, min(lateness, WRAP // 2 - 1))
        seq += message.port == NODE.STATUS_PORT  # a status frame has the next sample's number
        return build(kind, self.model_id, self.boot, payload, seq, first, samples, lateness)
