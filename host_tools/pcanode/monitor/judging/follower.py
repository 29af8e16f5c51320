"""Takes one node's health through its stored frames. It writes nothing."""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice, takewhile
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from pcanode import wire
from pcanode.alarms import Event, describe, ending
from pcanode.errors import UserError
from pcanode.health import Health
from pcanode.model import Floats, Model
from pcanode.monitor.store import FOREVER, Boot, Store, Stream
from pcanode.monitor.store.verdicts import START, Ack, Checkpoint, Record, Turn, Verdict
from pcanode.wire.samples import holds_samples

CHECKPOINTS = 2  # so that a frame may be late by the samples between them, at least
READINGS_AT_ONCE = 1 << 20  # bounds memory, and the time until the inlet is read again
_TURNS_A_PAGE = 2048
_END = Turn(FOREVER, 0)

Step = tuple[Turn, wire.Placed | Ack]


class Page(NamedTuple):
    """The next steps of a follower, all of one boot."""

    follower: "Follower"
    boot: Boot
    model: Model
    steps: list[Step]
    coded: list[wire.Placed]  # the frames that must be decoded


class Follower:
    def __init__(
        self,
        store: Store,
        boots: Sequence[Boot],
        checkpoints: Sequence[Turn],
        model_of: Callable[[int], Model | None],
    ) -> None:
        """It starts from the last of the checkpoints that is not damaged."""
        self.is_behind = True
        self.records: list[Record] = []
        self.checkpoints = deque[Checkpoint](maxlen=CHECKPOINTS)
        self._store, self._boots, self._model_of = store, boots, model_of
        self._unsaved = 0  # samples
        self._in: tuple[Boot, Model, Health] | None = None
        self.turn, self._uptime, _ = START  # of the last step, and of the last data frame
        by_id = {boot.id: boot for boot in boots}
        for turn in reversed(checkpoints):
            if (boot := by_id.get(turn.boot)) and (model := model_of(boot.model_id)):
                with suppress(UserError):
                    saved = store.verdicts.checkpoint(boot.node, turn)
                    self._in = boot, model, Health(model, saved.state)
                    self.turn, self._uptime, _ = saved
                    break

    def standing(self) -> list[Verdict]:
        """The most urgent first."""
        if not self._in:
            return []
        boot, model, health = self._in
        verdicts = []
        for event in sorted(health.standing, key=attrgetter("event")):
            text = describe(event, model)
            if event.channel in health.seen:
                note = self._store.verdicts.last_note(boot.node, event.channel)
                text += f" (seen: {note})" if note else " (seen)"
            verdicts.append(Verdict(event.event, event.cause, event.channel, event.size, text))
        return verdicts

    def checkpoint(self) -> None:
        if self._in:
            self.checkpoints.append(Checkpoint(self.turn, self._uptime, self._in[2].save()))
            self._unsaved = 0

    def catch_up(self, until: Turn = _END) -> None:
        while page := self.next_page(until):
            follow([page])

    def next_page(self, until: Turn = _END) -> Page | None:
        """It passes over boots whose model is lacking, and ends with the one that runs."""
        self.is_behind = False
        for boot in self._boots[bisect_left(self._boots, self.turn.boot, key=attrgetter("id")) :]:
            is_own = self._in and self._in[0] is boot
            model = self._in[1] if self._in and is_own else self._model_of(boot.model_id)
            if model and (steps := self._steps(boot, model, until)):
                if not is_own:
                    self._enter(boot, model)
                self.is_behind = boot.ended or len(steps) >= _page_size(boot, model)
                coded = [p for p in _frames(steps) if p.frame.kind is wire.Kind.CODED]
                return Page(self, boot, model, steps, coded)
            if not boot.ended:
                break
        return None

    def follow(self, page: Page, readings: Floats) -> None:
        """Take the steps of a page. `readings` are those of its coded frames."""
        assert self._in
        health = self._in[2]
        for kind, group in groupby(page.steps, lambda step: _kind(step[1])):
            steps = list(group)
            self.turn = steps[-1][0]
            if kind is None:
                self._acknowledge(health, (item for _, item in steps if isinstance(item, Ack)))
            elif kind is wire.Kind.ALARM:
                self._hear(health, page.boot, _frames(steps))
            else:
                readings = readings[self._read(health, page, _frames(steps), readings) :]
        if self._unsaved >= wire.REORDER:
            self.checkpoint()

    def _steps(self, boot: Boot, model: Model, until: Turn) -> list[Step]:
        uptime = self._uptime if boot.id == self.turn.boot else -FOREVER

        def frames(stream: Stream) -> Iterator[Step]:
            return (
                (Turn.of(placed), placed) for placed in self._store.frames(boot, stream, uptime)
            )

        acks = [(ack.turn, ack) for ack in self._store.verdicts.acks(boot)]
        merged = heapq.merge(frames(Stream.DATA), frames(Stream.ALARMS), acks, key=itemgetter(0))
        due = takewhile(lambda step: step[0] <= until, merged)
        turns = groupby((step for step in due if step[0] > self.turn), itemgetter(0))
        return [step for _, steps in islice(turns, _page_size(boot, model)) for step in steps]

    def _enter(self, boot: Boot, model: Model) -> None:
        if not self._in:
            health = Health(model)
        else:
            last, last_model, health = self._in
            if last_model.model_id != model.model_id:
                stood, health = health.standing, Health(model, health.save())
                kept = {event.channel for event in health.standing}
                gone = [ending(event, last.seq) for event in stood if event.channel not in kept]
                self.records += [Record(Turn(last.id, FOREVER), last.uptime, e) for e in gone]
            health.restart(self._count_missed_samples(last, boot))
        if boot.kept_from:  # its first readings were deleted unjudged, so the node's word stands
            health.read(np.zeros(1, np.int64), _unknown(1, model), measured=False)
        self._in, self._uptime = (boot, model, health), -FOREVER

    def _count_missed_samples(self, last: Boot, boot: Boot) -> float:
        """Return about how many samples the node did not take between two boots."""
        stop = self._store.clock(last).time(last.uptime_of(last.end_sample))
        start = self._store.clock(boot).time(boot.started)
        return max(float(start - stop) / last.period, 0) if last.period else 0

    def _read(self, health: Health, page: Page, frames: list[wire.Placed], rows: Floats) -> int:
        """Give it frames of one kind. Returns how many of the rows were theirs."""
        self._uptime, measured = frames[-1].uptime, frames[0].frame.kind is wire.Kind.CODED
        frames = [placed for placed in frames if holds_samples(page.model, placed.frame)]
        if not frames:
            return 0
        seq = np.concatenate([np.arange(p.seq, p.seq + p.frame.samples) for p in frames])
        used = len(seq) if measured else 0
        self._unsaved += len(seq)
        for event in health.read(
            seq, rows[:used] if used else _unknown(len(seq), page.model), measured
        ):
            at = max(bisect_right(frames, event.seq, key=attrgetter("seq")) - 1, 0)
            self._record(event, page.boot, frames[at])
        return used

    def _hear(self, health: Health, boot: Boot, frames: list[wire.Placed]) -> None:
        for placed in sorted(frames, key=lambda placed: (placed.seq, placed.frame.payload)):
            try:
                events = health.handle_alarm_frame(placed.seq, placed.frame.payload)
            except ValueError:
                continue
            for event in events:
                self._record(event, boot, placed)

    def _acknowledge(self, health: Health, acks: Iterable[Ack]) -> None:
        for ack in acks:
            word = Event(ack.seq, "ack", ack.reason, ack.channel)
            self.records.append(Record(ack.turn, ack.uptime, word, ack.note))
            events = health.acknowledge(ack.channel, ack.reason)
            self.records += [Record(ack.turn, ack.uptime, event) for event in events]

    def _record(self, event: Event, boot: Boot, near: wire.Placed) -> None:
        uptime = near.uptime + round((event.seq - near.seq) * boot.period * 1000)
        self.records.append(Record(self.turn, uptime, event))


def follow(pages: Iterable[Page]) -> None:
    """A model's frames are decoded side by side, which is many times faster than node by node."""
    by_model = defaultdict[int, list[Page]](list)
    for page in pages:
        by_model[page.model.model_id].append(page)
    for alike in by_model.values():
        model, coded = alike[0].model, [placed for page in alike for placed in page.coded]
        readings = wire.read_samples(model, coded).readings if coded else _unknown(0, model)
        for page in alike:
            rows = sum(placed.frame.samples for placed in page.coded)
            page.follower.follow(page, np.ascontiguousarray(readings[:rows]))
            readings = readings[rows:]


def recall(
    store: Store, node: str, given: Iterable[Model] = ()
) -> tuple[list[Record], list[Verdict]]:
    """A node's events and what stands, as a monitor with the `given` models would have them."""
    boots = store.boots(node)
    models = {model.model_id: model for model in given if not store.model(model.model_id)}
    unjudged = min((boot.id for boot in boots if boot.model_id in models), default=FOREVER)
    turns = store.verdicts.checkpoints(node)
    turns = [turn for turn in turns if turn.boot < unjudged] or turns
    follower = Follower(store, boots, turns, lambda key: models.get(key) or store.model(key))
    stored = [record for record in store.verdicts.records(node) if record.turn <= follower.turn]
    follower.catch_up()
    return stored + follower.records, follower.standing()


def _page_size(boot: Boot, model: Model) -> int:
    return min(_TURNS_A_PAGE, READINGS_AT_ONCE // (max(boot.batch, 1) * len(model.channels)))


def _frames(steps: list[Step]) -> list[wire.Placed]:
    return [item for _, item in steps if isinstance(item, wire.Placed)]


def _kind(item: wire.Placed | Ack) -> wire.Kind | None:
    return item.frame.kind if isinstance(item, wire.Placed) else None


def _unknown(rows: int, model: Model) -> Floats:
    return np.broadcast_to(np.nan, (rows, len(model.channels)))
