"""Turns the payloads of data frames into readings, each with its number and time."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pcanode.model import READING_LIMIT, Floats, Model
from pcanode.wire.coding.decoding import decode
from pcanode.wire.coding.scheme import Ints, Scheme
from pcanode.wire.frames import Frame, Kind
from pcanode.wire.plain import is_whole_plain, read_plain
from pcanode.wire.timeline import Placed

Flags = NDArray[np.bool_]

_DATA_KINDS = (Kind.CODED, Kind.PLAIN)
_SCHEMES: WeakKeyDictionary[Model, Scheme] = WeakKeyDictionary()


@dataclass(frozen=True)
class Block:
    """n samples of d channels."""

    boot: Ints  # (n,), as the timeline numbers them
    seq: Ints
    uptime: Ints  # milliseconds
    readings: Floats  # (n, d), NaN where unknown
    q_alarm: Flags
    q: Floats  # known from plain frames only, else NaN

    def __len__(self) -> int:
        return len(self.seq)


def read_samples(model: Model, placed: Sequence[Placed]) -> Block:
    """The samples of the model's coded and plain frames, in the order given.

    Other frames are passed over.
    """
    placed = [p for p in placed if holds_samples(model, p.frame)]
    coded, plain = ([p.frame for p in placed if p.frame.kind is kind] for kind in _DATA_KINDS)
    if not plain:
        readings, q_alarm, q = _read_coded(model, coded)
    elif not coded:
        readings, q_alarm, q = read_plain(model, plain)
    else:  # the node was deployed again in the other mode
        is_plain = [p.frame.kind is Kind.PLAIN for p in placed]
        coded_first = np.repeat(is_plain, [p.frame.samples for p in placed]).argsort(kind="stable")
        both = zip(_read_coded(model, coded), read_plain(model, plain), strict=True)
        readings, q_alarm, q = (np.concatenate(pair)[coded_first.argsort()] for pair in both)
    return Block(*_stamps(placed, scheme_of(model).period), readings, q_alarm, q)


def read_exact(placed: Sequence[Placed], channels: int) -> Block:
    """The samples of the exact frames, as the source's integers; NaN if missing or off scale.

    With a model, `model.mean + model.step * block.readings` gives them in their units.
    """
    placed = [
        p
        for p in placed
        if p.frame.kind is Kind.EXACT and len(p.frame.payload) == 4 * channels * p.frame.samples
    ]
    words = np.frombuffer(b"".join(p.frame.payload for p in placed), "<i4")
    readings = words.reshape(-1, channels).astype(np.float64)
    readings[np.abs(readings) >= READING_LIMIT] = np.nan
    count = len(readings)
    return Block(*_stamps(placed, 0), readings, np.zeros(count, bool), np.full(count, np.nan))


def holds_samples(model: Model, frame: Frame) -> bool:
    """Whether `read_samples` can decode the frame."""
    if frame.model_id != model.model_id:
        return False
    return frame.kind is Kind.CODED or (frame.kind is Kind.PLAIN and is_whole_plain(model, frame))


def scheme_of(model: Model) -> Scheme:
    if model not in _SCHEMES:
        _SCHEMES[model] = Scheme.from_literals(model.coding)
    return _SCHEMES[model]


def _read_coded(model: Model, frames: Sequence[Frame]) -> tuple[Floats, Flags, Floats]:
    readings, q_alarm = decode(scheme_of(model), frames)
    readings *= model.step
    readings += model.mean
    return readings, q_alarm, np.full(len(readings), np.nan)


def _stamps(placed: Sequence[Placed], period: int) -> tuple[Ints, Ints, Ints]:
    """The boot, number and time of each sample; a frame's samples are evenly spaced."""
    heads = [
        (p.boot, p.seq, p.uptime, f.samples, f.lateness, period if f.kind is Kind.CODED else 0)
        for p in placed
        for f in (p.frame,)
    ]
    boot, seq, uptime, counts, lateness, periods = np.array(heads, np.int64).reshape(-1, 6).T
    position = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    intervals = np.maximum(counts - 1, 1)
    span, intervals = (periods * intervals + lateness).repeat(counts), intervals.repeat(counts)
    offset = (position * span + intervals // 2) // intervals
    return boot.repeat(counts), seq.repeat(counts) + position, uptime.repeat(counts) + offset
