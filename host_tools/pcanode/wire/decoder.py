"""Everything that a receiver learns from one node's frames."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pcanode.alarms import Event
from pcanode.health import Health
from pcanode.model import Floats, Model
from pcanode.wire.coding.scheme import Ints
from pcanode.wire.frames import Frame, Kind, Splitter
from pcanode.wire.samples import Block, holds_samples, read_exact, read_samples
from pcanode.wire.status import Status, read_status
from pcanode.wire.timeline import Arrival, Placed, Timeline

REORDER = 1 << 14  # samples by which a frame may be late, and still be judged in its turn
_REBOOT = (-1, 0)  # in the place of a turn, to sort before the frames of its boot


@dataclass(frozen=True)
class Notice:
    """An event of the link: a `gap` of `samples` that starts at `seq`, or a `reboot`."""

    seq: int
    event: str
    samples: int | None = None
    boot: int | None = None  # counted from 0, since seq starts again with each

    def as_json(self) -> dict[str, Any]:
        known = {"samples": self.samples, "boot": self.boot}
        extra = {name: value for name, value in known.items() if value is not None}
        return {"seq": self.seq, "event": self.event, "cause": "link", "channel": None, **extra}

    def describe(self) -> str:
        return "the node restarted" if self.samples is None else f"{self.samples:,} samples lost"


class Decoded(NamedTuple):
    block: Block  # in order of boot and seq
    exact: Block  # of a recording, on the model's grid
    events: list[Event | Notice]
    statuses: list[Status]


class Decoder:
    """Decodes one node's stream. Duplicates and the frames of other models are counted only.

    It holds back up to `reorder` samples, so that a frame that comes late takes its proper
    place and leaves no gap. A live display wants none of that.
    """

    def __init__(
        self,
        model: Model,
        reorder: int = 0,
        get_gaps: Callable[[Ints, Ints], Floats] | None = None,
    ) -> None:
        """`get_gaps(boot, seq)` gives the periods without a sample before each, where known."""
        self._get_gaps = get_gaps
        self.splitter = Splitter()
        self.timeline = Timeline()
        self.health = Health(model)
        self.foreign: Counter[int] = Counter()  # frames by the id of their model
        self.frames = self.duplicates = self.malformed = 0
        self._model = model
        self._reorder = reorder
        self._held: list[tuple[int, tuple[int, int], Placed]] = []  # each after its boot and turn
        self._boot = 0  # of the last frame that left
        self._next: tuple[int, int] | None = None  # the boot and seq that should leave next

    def feed(self, chunk: bytes) -> Decoded:
        """Decode the frames that `chunk` completes."""
        return self.decode(self.splitter.feed(chunk))

    def decode(self, frames: Iterable[Frame]) -> Decoded:
        exact: list[Placed] = []
        statuses: list[Status] = []
        for frame in frames:
            if frame.kind is Kind.ANSWER:  # to a receiver that sent a model
                continue
            if frame.model_id != self._model.model_id:
                self.foreign[frame.model_id] += 1
                continue
            self.frames += 1
            placed = self.timeline.place(frame)
            if placed.rebooted:
                self._held.append((placed.boot, _REBOOT, placed))
            try:
                if placed.arrival is Arrival.DUPLICATE:
                    self.duplicates += 1
                elif holds_samples(self._model, frame) or frame.kind is Kind.ALARM:
                    self._held.append((placed.boot, placed.turn, placed))
                elif frame.kind is Kind.STATUS:
                    statuses.append(read_status(frame))
                elif frame.kind is Kind.EXACT:
                    exact.append(placed)
                else:
                    self.malformed += 1
            except ValueError:
                self.malformed += 1
        block, events = self._release()
        recorded = read_exact(exact, len(self._model.channels))
        return Decoded(block, recorded, events, statuses)

    def finish(self, frames: Iterable[Frame] = ()) -> Decoded:
        """Decode the stream's last frames, and all that was held back."""
        self._reorder = 0
        return self.decode(frames)

    def _release(self) -> tuple[Block, list[Event | Notice]]:
        """Decode all that need not be held back, and follow the node through it."""
        self._held.sort(key=lambda held: held[:2])
        split, room = len(self._held), self._reorder
        while split and (room := room - self._held[split - 1][2].frame.samples) > 0:
            split -= 1
        ready, self._held = self._held[:split], self._held[split:]
        frames = [placed for _, at, placed in ready if at != _REBOOT]
        block = read_samples(self._model, frames)
        events: list[Event | Notice] = []
        start = end = 0  # the rows that the health has yet to read
        for boot, at, placed in ready:
            samples = 0 if at == _REBOOT else placed.frame.samples
            expected = max(self._next or (boot, placed.seq), (self._boot, 0))
            if not samples or (boot, placed.seq) != expected:
                events += self._read(block, start, end)
                start = end
            end += samples
            if at == _REBOOT:
                events.append(Notice(0, "reboot", boot=boot))
                self.health.restart()
                self._boot = boot
            elif not samples:
                events += self._hear(placed)
            elif (boot, placed.seq) < expected:
                start = end  # too late to be judged
            else:
                if placed.seq > expected[1]:
                    events.append(Notice(expected[1], "gap", placed.seq - expected[1], boot))
                self._next = (boot, placed.seq + samples)
        return block, events + self._read(block, start, end)

    def _read(self, block: Block, start: int, end: int) -> list[Event]:
        if start == end:
            return []
        readings = block.readings[start:end]
        seq = block.seq[start:end]
        gaps = self._get_gaps(block.boot[start:end], seq) if self._get_gaps else None
        return self.health.read(seq, readings, bool(np.isnan(block.q[start])), gaps)

    def _hear(self, placed: Placed) -> list[Event]:
        try:
            is_current = placed.boot == self._boot
            return (
                self.health.handle_alarm_frame(placed.seq, placed.frame.payload)
                if is_current
                else []
            )
        except ValueError:
            self.malformed += 1
            return []
