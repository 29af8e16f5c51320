"""A node's readings and events over a range of time, as tables in bounded pieces."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from pcanode import wire
from pcanode.errors import UserError
from pcanode.health import Flags
from pcanode.model import Floats, Model
from pcanode.monitor.judging import flags_of, recall
from pcanode.monitor.receiver.summary import restarted
from pcanode.monitor.store import FOREVER, Boot, Store, Stream
from pcanode.monitor.store.history import Stretch, stretches
from pcanode.monitor.store.verdicts import Record
from pcanode.quantities import duration
from pcanode.text import some
from pcanode.wire.table import BOOT_SPAN

_FRAMES_AT_ONCE = 2048
_TIME = pl.Datetime("ms", "UTC")
_OWN_COLUMNS = ("seq", "time", "q_alarm", "boot", "time_uncertain")
_EVENT_COLUMNS = {
    "seq": pl.Int64(),
    "time": _TIME,
    "event": pl.String(),
    "cause": pl.String(),
    "channel": pl.String(),
    "size": pl.Float64(),
    "text": pl.String(),
    "boot": pl.Int64(),
    "time_uncertain": pl.UInt8(),
    "note": pl.String(),
}

_Dated = tuple[int, dict[str, object]]  # an event's fields, with the node's uptime


def choose_node(store: Store, name: str | None) -> str:
    nodes = store.nodes()
    if not nodes:
        raise UserError("the database holds no frames yet")
    if name is None and len(nodes) == 1:
        return nodes[0]
    if name is None or name not in nodes:
        raise UserError(f"choose one of the stored nodes with --node: {some(nodes, 10)}")
    return name


class Export:
    """`models` are used beside those in the store. `boot` counts the node's starts from 0."""

    def __init__(
        self, store: Store, node: str, start: float, end: float, models: Iterable[Model] = ()
    ) -> None:
        self._store, self._node, self._range = store, node, (start, end)
        self._boots = store.boots(node)
        self._numbers = {boot.id: number for number, boot in enumerate(self._boots)}
        self.uncertain = 0  # of the readings given so far, those whose time is
        self._parts: list[tuple[Stretch, Model]] = []
        self.lacking: set[int] = set()  # the ids of models that some frames wait for
        self._given = {model.model_id: model for model in models}
        for stretch in stretches(store, node, start, end):
            if model := self._model(stretch.boot):
                self._parts.append((stretch, model))
            else:
                self.lacking.add(stretch.boot.model_id)

    def readings(self, exact: bool = False, flags: bool = False) -> Iterator[pl.DataFrame]:
        """Decoded readings, or the exact ones of recordings. A refit may add columns."""
        channels = list({name: None for _, model in self._parts for name in model.channels})
        judged = flags_of(self._records, channels) if flags else None
        for stretch, model in self._parts:
            frames = stretch.frames(self._store, _stream(model, exact))
            while some_frames := list(islice(frames, _FRAMES_AT_ONCE)):
                if len(table := self._table(stretch, model, some_frames, exact, channels, judged)):
                    yield table

    def events(self) -> pl.DataFrame:
        """Verdicts and acknowledgements, changes of model, restarts and gaps."""
        dated = defaultdict[int, list[_Dated]](list)  # by boot
        for stretch, _ in self._parts:
            dated[stretch.boot.id] += self._link_events(stretch)
        for record in self._records:
            if model := self._model(self._boots[self._numbers[record.turn.boot]]):
                words = {"text": record.describe(model), "note": record.note or None}
                dated[record.turn.boot].append((record.uptime, record.event.as_json() | words))
        for boot_id, seq, uptime, event, text in self._store.refits.notes(self._node):
            dated[boot_id].append(
                (uptime, {"seq": seq, "event": event, "cause": "model", "text": text})
            )
        rows = []
        for number, boot in enumerate(self._boots):
            clock = self._store.clock(boot)
            first, last = map(clock.uptime, self._range)
            for uptime, fields in sorted(dated[boot.id], key=lambda pair: pair[0]):
                if first <= uptime < last:
                    time, doubt = int(_milliseconds(clock.time(uptime))), clock.uncertain(uptime)
                    rows.append(
                        fields | {"time": time, "boot": number, "time_uncertain": int(doubt)}
                    )
        return pl.DataFrame(rows, _EVENT_COLUMNS)

    def _model(self, boot: Boot) -> Model | None:
        return self._given.get(boot.model_id) or self._store.model(boot.model_id)

    @cached_property
    def _records(self) -> list[Record]:
        damaged = set(self._store.damaged)
        records, _ = recall(self._store, self._node, self._given.values())
        self._store.damaged = damaged  # only what lies in the range spoils an export
        return records

    def _table(
        self,
        stretch: Stretch,
        model: Model,
        frames: Sequence[wire.Placed],
        exact: bool,
        channels: Sequence[str],
        flags: Flags | None,
    ) -> pl.DataFrame:
        if _stream(model, exact) is Stream.EXACT:
            block = wire.read_exact(frames, len(model.channels))
            values, places = (
                model.mean + model.step * block.readings,
                wire.decimals(model.step * 10),
            )
        else:
            block = wire.read_samples(model, frames)
            values, places = block.readings, wire.decimals(model.tolerance)
        own = {
            name: np.round(column, n) + 0.0
            for name, column, n in zip(model.channels, values.T, places.tolist(), strict=True)
        }
        readings = [own.get(name, np.full(len(block), np.nan)) for name in channels]
        flag_names = [f"{name} flag" for name in channels] if flags else []
        taken = {*_OWN_COLUMNS, *flag_names}
        names = [f"{name} (channel)" if name in taken else name for name in channels]
        columns = {
            "time": pl.Series(_milliseconds(stretch.clock.time(block.uptime))).cast(_TIME),
            **dict(zip(names, readings, strict=True)),
        }
        uncertain = stretch.clock.uncertain(block.uptime)
        if not exact:
            boot = np.full(len(block), self._numbers[stretch.boot.id])
            columns = {
                "seq": block.seq,
                **columns,
                "q_alarm": np.uint8(block.q_alarm),
                "boot": boot,
                "time_uncertain": uncertain.astype(np.uint8),
            }
        if flags:
            codes = flags.compute_codes(block.boot * BOOT_SPAN + block.seq, np.transpose(readings))
            columns |= dict(zip(flag_names, codes.T, strict=True))
        inside = (block.uptime >= stretch.first) & (block.uptime < stretch.last)
        self.uncertain += int(np.count_nonzero(uncertain & inside))
        return pl.DataFrame(columns, nan_to_null=True).filter(inside)

    def _link_events(self, stretch: Stretch) -> Iterator[_Dated]:
        boot, number = stretch.boot, self._numbers[stretch.boot.id]
        if number and not boot.is_new_model:
            notice = wire.Notice(0, "reboot").as_json()
            yield boot.started, {**notice, "text": f"the node {restarted(boot)}"}
        yield from self._gaps(stretch)
        if number + 1 < len(self._boots) and not self._boots[number + 1].is_new_model:
            yield from self._silence(stretch, self._boots[number + 1])

    def _gaps(self, stretch: Stretch) -> Iterator[_Dated]:
        """Where samples are missing: before the first frame, between two, after the last."""
        boot, expected = stretch.boot, stretch.boot.kept_from
        for placed in replace(stretch, last=FOREVER).frames(self._store, Stream.DATA):
            if (missing := placed.seq - expected) > 0:
                uptime = placed.uptime - round(missing * boot.period * 1000)
                yield uptime, self._gap(boot, expected, missing)
            if placed.uptime >= stretch.last:
                return
            expected = placed.seq + placed.frame.samples
        if boot.due > expected:
            yield boot.uptime_of(expected), self._gap(boot, expected, boot.due - expected)

    def _gap(self, boot: Boot, seq: int, missing: int) -> dict[str, object]:
        gap = wire.Notice(seq, "gap", missing)
        fields = {**gap.as_json(), "size": missing, "text": gap.describe()}
        if (boot.id, Stream.DATA, seq) in self._store.damaged:
            fields |= {"cause": "damage", "text": f"{gap.describe()} to damage in the database"}
        return fields

    def _silence(self, stretch: Stretch, following: Boot) -> Iterator[_Dated]:
        """Nothing tells what a boot took after its last frame, but the time until the next."""
        boot = stretch.boot
        uptime = boot.uptime_of(boot.due)
        seconds = self._store.clock(following).time(following.started) - stretch.clock.time(uptime)
        if seconds > boot.longest_silence:
            text = f"no samples for {duration(float(seconds))}: the node was off, or they are lost"
            yield uptime, {**wire.Notice(boot.due, "gap").as_json(), "text": text}


def _stream(model: Model, exact: bool) -> Stream:
    """A node that has yet to learn sends exact readings as its data."""
    return Stream.EXACT if exact and not model.is_blank else Stream.DATA


def _milliseconds(times: Floats) -> "np.typing.NDArray[np.int64]":
    return np.asarray(np.rint(times * 1000), np.int64)
