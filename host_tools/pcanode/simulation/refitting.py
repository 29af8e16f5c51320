"""`simulate --refit`: a node on a log, and a receiver that keeps its model current."""

import json
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from pcanode import wire
from pcanode.alarms import Event
from pcanode.dates import Dates
from pcanode.errors import UserError
from pcanode.health import Flags, Health, compute_gaps
from pcanode.learning.history import History
from pcanode.learning.review import MEMORY, STEP, WINDOW, rest, review
from pcanode.logs import Log
from pcanode.model import Floats, Model
from pcanode.simulation.stepwise import SimulatedNode
from pcanode.tables import open_table
from pcanode.wire.table import Table

_ROWS_AHEAD = 2048  # that the node runs at a time; it goes back to where it is told something


class Change(NamedTuple):
    row: int
    model: Model
    reason: str

    def as_json(self) -> dict[str, Any]:
        text = f"model 0x{self.model.model_id:08X}: {self.reason}"
        return Event(self.row, "model", "refit").as_json() | {"text": text}


@dataclass
class _Past(History):
    """Its `seq` is the row of the log."""

    data: deque[tuple[wire.Placed, wire.Block]] = field(
        default_factory=lambda: deque(maxlen=MEMORY)
    )
    exact: deque[wire.Placed] = field(default_factory=lambda: deque(maxlen=MEMORY))
    first: list[wire.Placed] = field(default_factory=list)

    def newest_frames(self, exact: bool) -> Iterator[wire.Placed]:
        return reversed(self.exact) if exact else (placed for placed, _ in reversed(self.data))

    def first_frames(self) -> Iterable[wire.Placed]:
        return self.first

    def decode(self, model: Model, frames: list[wire.Placed]) -> wire.Block:
        """The recent ones were decoded when they came."""
        if not frames or frames[0].seq < self.data[0][0].seq:
            return super().decode(model, frames)
        first, last, blocks = frames[0].seq, frames[-1].seq, []
        for placed, block in reversed(self.data):
            if placed.seq < first:
                break
            blocks += [block] if placed.seq <= last else []
        return _joined(blocks[::-1])


class Refitting:
    """Its `events`, `flags` and `summary` fill as it runs."""

    def __init__(self, node: SimulatedNode, gaps: Floats | None = None) -> None:
        """`gaps`, (n,), counts the periods without a sample before each row of the log."""
        self._node, model = node, node.model
        self._boot, self._start = 0, 0
        self._get_gaps = None if gaps is None else lambda _, seq: gaps[self._start + seq]
        self._decoder = wire.Decoder(model, get_gaps=self._get_gaps)
        self._models = {model.model_id: model}
        self._past = _Past(model, self._models, Flags(model.channels), 0, None)
        self._due, self._setbacks = STEP, 0
        self.flags = self._past.flags
        self.events: list[Event | Change] = []
        self.summary = wire.Summary()

    def run(
        self, blocks: Iterable[Floats], restart_at: int | None = None
    ) -> Iterator[tuple[wire.Frame, wire.Block | None]]:
        """Every frame that the node sends, and what a data frame decodes to."""
        source, table = iter(blocks), np.zeros((0, len(self._node.model.channels)))
        while True:
            while len(table) <= _ROWS_AHEAD and (block := next(source, None)) is not None:
                table = np.vstack([table, block])
            if not len(table):
                break
            node, count = self._node, min(len(table), _ROWS_AHEAD)
            if restart_at == node.row:
                node = node.restarted()
            elif restart_at is not None and restart_at > node.row:
                count = min(count, restart_at - node.row)
            yield from self._step(node, table[:count], is_last=count == len(table))
            table = table[self._node.row - node.row :]
        if restart_at is not None and not 0 <= restart_at < self._node.row:
            raise UserError(
                f"--restart-at must be a row of the log, from 0 to {self._node.row - 1}"
            )

    def _step(
        self, node: SimulatedNode, rows: Floats, is_last: bool
    ) -> Iterator[tuple[wire.Frame, wire.Block | None]]:
        """Go through the rows, or to the first in which the receiver tells the node something."""
        frames, self._node = node.run(rows, is_last)
        for row, sent in groupby(frames, lambda marked: marked[0]):
            yield from ((frame, self._receive(frame, node)) for _, frame in sent)
            if row < self._due or row + is_last >= self._node.row or self._boot != node.boot:
                continue
            advice = review(self._past)
            self._past.recording_from = (
                (self._past.recording_from or row) if advice.record else None
            )
            self._setbacks = 0 if advice.model else self._setbacks + advice.is_setback
            self._due = row + (rest(self._setbacks) if advice.is_setback else advice.wait)
            if advice.model or advice.record:
                self._node = replace(node.run(rows[: row + 1 - node.row])[1], record=advice.record)
                if advice.model:
                    self._node = self._node.given(advice.model)
                    self._models[advice.model.model_id] = advice.model
                    self.events.append(Change(row + 1, advice.model, advice.reason))
                return

    def _receive(self, frame: wire.Frame, node: SimulatedNode) -> wire.Block | None:
        if frame.boot != self._boot & 0xFFFF:
            self._follow(node)
        decoded, start, past = self._decoder.decode([frame]), self._start, self._past
        for event in decoded.events:
            if isinstance(event, Event):
                self.events.append(replace(event, seq=start + event.seq))
                self.flags.add(event, start + event.seq - event.backdate)
        self.summary.size += len(frame.raw)
        self.summary.frames += 1
        if len(decoded.exact):
            past.exact.append(wire.Placed(frame, 0, start + int(decoded.exact.seq[0]), 0))
        if not len(decoded.block):
            return None
        seq = start + decoded.block.seq
        uptime = seq * round(node.period * 1e6) // 1000
        block = replace(decoded.block, boot=0 * seq, seq=seq, uptime=uptime)
        past.data.append((wire.Placed(frame, 0, int(seq[0]), 0), block))
        if frame.model_id == past.model.model_id and past.model.is_blank:
            past.exact.append(past.data[-1][0])
        past.first += [past.data[-1][0]] if len(past.first) < WINDOW else []
        past.samples += len(block)
        self.summary.samples += len(block)
        return block

    def _follow(self, node: SimulatedNode) -> None:
        """The sensors' verdicts outlast a restart, and a change of model."""
        health = Health(node.model, self._decoder.health.save())
        health.restart()
        self._decoder = wire.Decoder(node.model, get_gaps=self._get_gaps)
        self._decoder.health, self._boot, self._start = health, node.boot, node.first_row
        if node.model is not self._past.model:
            self._past.model, self._past.first, self._past.samples = node.model, [], 0


def _joined(blocks: list[wire.Block]) -> wire.Block:
    names = ("boot", "seq", "uptime", "readings", "q_alarm", "q")
    return wire.Block(*(np.concatenate([getattr(b, name) for b in blocks]) for name in names))


def write_refitted(
    node: SimulatedNode,
    log: Log,
    csv: Path | None,
    events: Path | None,
    frames: Path | None,
    flags: bool = False,
    restart_at: int | None = None,
) -> list[str]:
    """Write the readings, the events and the frames. Gives a report for the user."""
    times = log.read_times()
    refitting = Refitting(node, None if times is None else compute_gaps(times))
    with ExitStack() as stack:
        spool = stack.enter_context(TemporaryFile())  # flags are dated back, so they come last
        sent = frames and stack.enter_context(frames.open("wb"))
        flagged = 0
        for frame, block in refitting.run(log.blocks(), restart_at):
            if sent:
                sent.write(frame.raw)
            if block:
                flagged += int(block.q_alarm.sum())
                pickle.dump(block, spool)
        row_dates, event_dates = (Dates(log.dates()) if log.is_dated else None for _ in range(2))
        if csv:
            write_block = stack.enter_context(open_table(csv))
            judged = refitting.flags if flags else None
            table = Table(node.model, write_block, False, False, judged, row_dates, times)
            for block in _unspooled(spool):
                table.write(block)
    found = sorted((event.as_json() for event in refitting.events), key=lambda line: line["seq"])
    if events:
        dated = (e | {"date": event_dates.of([e["seq"]])[0]} if event_dates else e for e in found)
        events.write_text("".join(f"{json.dumps(line)}\n" for line in dated), encoding="utf-8")
    kinds, summary = [line["event"] for line in found], refitting.summary
    summary.alarms, summary.suspects = kinds.count("alarm"), kinds.count("suspect")
    share = 100 * flagged / max(summary.samples, 1)
    return [*summary.lines(), f"Changes of model: {kinds.count('model')}. Q flagged {share:.1f} %."]


def _unspooled(spool: IO[bytes]) -> Iterator[wire.Block]:
    end, group = spool.tell(), []
    spool.seek(0)
    while spool.tell() < end:
        group.append(pickle.load(spool))
        if len(group) == _ROWS_AHEAD or spool.tell() == end:
            yield _joined(group)
            group = []
