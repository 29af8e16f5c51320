"""A node's readings over a span of time, reduced to what a chart can show."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode import wire
from pcanode.envelope import Envelope
from pcanode.health.episodes import Episode, find_covered, find_faulty
from pcanode.health.flags import FAIL, PASS, SUSPECT
from pcanode.health.relation import REFERENCE_BIN_ROWS, REFERENCE_ROWS, Relation
from pcanode.model import Floats, Model
from pcanode.monitor.outlets.console import shown_decimals
from pcanode.monitor.receiver.summary import Summary
from pcanode.monitor.store import Store, Stream
from pcanode.monitor.store.history import Stretch, stretches
from pcanode.monitor.store.history import latest as latest_block
from pcanode.monitor.web.envelopes import Reader, finest_seconds
from pcanode.monitor.web.history import History
from pcanode.monitor.web.points import Part, Points, parts_of
from pcanode.monitor.web.states import Json

_POINTS = 1200  # at most; at least a quarter as many
_FINEST_S = 2.0**-10  # times are whole milliseconds
_TREND_FRAMES = 16
_TREND_POINTS = 60


class Asked(NamedTuple):
    """A span between two times, or one of some `seconds` that ends with the latest reading."""

    start: float | None = None
    end: float | None = None
    seconds: float | None = None


def view(
    store: Store, summary: Summary, history: History, asked: Asked, sensor: str | None
) -> Json:
    """Every channel that any model of the span has. A point of nulls stands for a gap."""
    node, faults, (earliest, latest) = summary.name, history.faults, history.life
    if sensor is None:
        sensor = next((verdict.channel for verdict in summary.standing if verdict.channel), None)
    if asked.start is not None and asked.end is not None and asked.start < asked.end:
        span = start, end = asked.start, max(asked.end, asked.start + _FINEST_S)
    else:
        seconds = asked.seconds or _usual_seconds(summary, faults, latest)
        span = start, end = min(max(latest - seconds, earliest), latest - 1), latest
    # Points are fixed to the clock, so that a moving chart keeps its shape.
    step = max(2.0 ** math.ceil(math.log2((end - start) / _POINTS)), _FINEST_S)
    reader, found = Reader(store), stretches(store, node, start - 2 * step, end + 2 * step)
    if any(step < finest_seconds(stretch.boot) <= 2 * step for stretch in found):
        step *= 2  # which spares the longest decoding
    parts = parts_of(store, reader, found, span, step)
    answer = {
        "start": start,
        "end": end,
        "earliest": earliest,
        "latest": latest,
        "sensor": sensor,
        "partial": reader.is_partial,
        "uncertain": any(_is_uncertain(stretch) for stretch in found),
        "unread": any(not store.model(stretch.boot.model_id) for stretch in found),
    }
    if not parts:
        return answer | {"times": [], "channels": [], "scores": [], "q": []}
    points = Points(parts, step)
    expected, learnt_before = dict[Model, Floats](), None
    for model, bins, period in parts:
        relation, fault = Relation.from_model(model), _in_question(faults, sensor, span, period)
        if fault and (learnt := _relation_before(store, node, faults, fault.since, model, period)):
            relation, learnt_before = learnt, fault.since
        faulty = find_faulty(bins.middle, model.channels, faults)
        expected[model] = relation.predict(bins.mean[:, :-1], faulty | model.is_blank)
    outlier_flags = _flag_outliers(store, found, points, step)
    newest, block = parts[0], latest_block(store, summary.boot, summary.model)
    return answer | {
        "times": _listed(points.times, 3),
        "step": step if any(part.bins.known.max() > 1 for part in parts) else 0,
        "plain": bool(block and np.isfinite(block.q).any()),
        "learnt_before": learnt_before,
        "channels": _channels(parts, expected, faults, outlier_flags, points),
        "scores": [
            _listed(points.placed({newest.model: score}), 3)
            for score in _scores(newest.model, newest.bins.mean[:, :-1]).T
        ],
        "q": _listed(
            points.placed(
                {p.model: 100 * p.bins.mean[:, -1] for p in parts if not p.model.is_blank}
            ),
            1,
        ),
    }


def trends(store: Store, summaries: Sequence[Summary]) -> dict[str, list[float | None]]:
    """The recent course of each node's first score."""
    alike = defaultdict[Model, list[wire.Placed]](list)
    for summary in summaries:
        if summary.boot and summary.model and not summary.model.is_blank:
            alike[summary.model] += store.last_frames(summary.boot, Stream.DATA, _TREND_FRAMES)
    names, found = {s.boot.id: s.name for s in summaries if s.boot}, {}
    for model, frames in alike.items():
        block = wire.read_samples(model, frames)
        scores = _scores(model, block.readings)[:, :1]
        for boot in np.unique(block.boot).tolist():
            rows = np.flatnonzero(block.boot == boot)
            keys = np.arange(len(rows)) * _TREND_POINTS // len(rows)
            found[names[boot]] = _listed(
                Envelope.of(rows, scores[rows]).merged(keys).mean.ravel(), 3
            )
    return found


def _usual_seconds(summary: Summary, faults: Sequence[Episode], latest: float) -> float:
    """Enough to show what stands from before it began."""
    ages = (latest - fault.since for fault in faults if fault.until == math.inf)
    return max(_POINTS * (summary.boot.period if summary.boot else 0), 2 * max(ages, default=0))


def _flag_outliers(
    store: Store, found: Sequence[Stretch], points: Points, step: float
) -> defaultdict[str, NDArray[np.uint8]]:
    """Return, by channel name, the worst flag of the outliers in each point of `step` seconds."""
    flags = defaultdict[str, NDArray[np.uint8]](lambda: np.full(len(points.times), PASS, np.uint8))
    for boot, clock, first, last in ((s.boot, s.clock, s.first, s.last) for s in found):
        # A bin of half a step meets at most two points: those of its first and last outlier.
        outliers = store.verdicts.read_outliers(boot, first, last, bin_ms=1000 * step / 2)
        for (channel, cause), uptimes in outliers.items():
            times, margin = clock.time(np.array(uptimes)), boot.period / 2
            indexes = np.searchsorted(points.last, times - margin)
            is_shown = np.append(points.first, np.inf)[indexes] <= times + margin
            np.maximum.at(flags[channel], indexes[is_shown], FAIL if cause == "range" else SUSPECT)
    return flags


def _channels(
    parts: Sequence[Part],
    expected: dict[Model, Floats],
    faults: Sequence[Episode],
    outlier_flags: dict[str, NDArray[np.uint8]],
    points: Points,
) -> list[Json]:
    columns = defaultdict[tuple[str, str], dict[Model, int]](dict)  # by name and unit
    for part in parts:
        for column, key in enumerate(zip(part.model.channels, part.model.units, strict=True)):
            columns[key][part.model] = column
    tables = {
        "low": {part.model: part.bins.low for part in parts},
        "mean": {part.model: part.bins.mean for part in parts},
        "high": {part.model: part.bins.high for part in parts},
        "expected": expected,
    }
    flagged = defaultdict[tuple[str | None, str], list[Episode]](list)
    for fault in faults:
        if fault.is_flagged:
            blamed = fault.verdict.channel
            flagged[blamed, fault.verdict.event if blamed else "suspect"].append(fault)
    unnamed = find_covered(flagged[None, "suspect"], points.first, points.last)
    channels = []
    for (name, unit), own in columns.items():
        newest = next(iter(own))
        decimals = min(shown_decimals(newest)[own[newest]], 20)
        channel: Json = {"name": name, "unit": unit, "decimals": decimals}
        for field, table in tables.items():
            values = points.placed({model: table[model][:, c] for model, c in own.items()})
            channel[field] = _listed(values, decimals + 1)
        alarm, suspect = (
            find_covered(flagged[name, grade], points.first, points.last)
            for grade in ("alarm", "suspect")
        )
        episode_flags = np.select([alarm, suspect | unnamed], [FAIL, SUSPECT], PASS)
        channel["flags"] = np.maximum(episode_flags, outlier_flags[name]).tolist()
        channels.append(channel | {"retired": parts[0].model not in own})
    return channels


def _in_question(
    faults: Sequence[Episode], sensor: str | None, span: tuple[float, float], period: float
) -> Episode | None:
    """The sensor's fault that fills most of the span, if the span is about that fault."""
    start, end = span

    def overlap(fault: Episode) -> float:
        return min(fault.until, end) - max(fault.since, start)

    own = (fault for fault in faults if sensor and fault.verdict.channel == sensor)
    fault = max(own, key=overlap, default=None)
    return (
        fault
        if fault
        and overlap(fault) > 0
        and end - start < 4 * (overlap(fault) + REFERENCE_ROWS * period)
        else None
    )


def _relation_before(
    store: Store, node: str, faults: Sequence[Episode], time: float, model: Model, period: float
) -> Relation | None:
    """A drifting array has left its model, and a verdict rests on how it was before the fault."""
    if not (model.is_tracking and period):
        return None
    start, step = time - REFERENCE_ROWS * period, REFERENCE_BIN_ROWS * period
    found = [s for s in stretches(store, node, start, time) if s.boot.model_id == model.model_id]
    for _, bins, _ in parts_of(store, Reader(store), found, (start, time), step):
        before = bins.picked(bins.last < time)
        is_faulty = find_faulty(before.middle, model.channels, faults)
        return Relation.from_rows(model, np.where(is_faulty, np.nan, before.mean[:, :-1]))
    return None


def _is_uncertain(stretch: Stretch) -> bool:
    first, last = (
        max(stretch.first, stretch.boot.first_uptime),
        min(stretch.last, stretch.boot.uptime),
    )
    return bool(stretch.clock.uncertain(np.linspace(first, last, _POINTS)).any())


def _scores(model: Model, readings: Floats) -> Floats:
    """A dead sensor leaves the scores known."""
    if model.is_blank:
        return readings[:, :0]
    return model.transform(Relation.from_model(model).fill(readings))


def _listed(values: Floats, decimals: int) -> list[float | None]:
    rounded = np.round(values, decimals).astype(object)
    rounded[~np.isfinite(values)] = None
    return list(rounded)
