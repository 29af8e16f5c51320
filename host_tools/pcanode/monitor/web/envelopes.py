"""A node's readings as envelopes, which are stored so that a long span need not be decoded.

Their columns are the channels and then the Q flag.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from pcanode import wire
from pcanode.envelope import Envelope
from pcanode.model import Floats, Model
from pcanode.monitor.receiver import Receiver
from pcanode.monitor.store import FOREVER, Boot, Store, Stream
from pcanode.monitor.store.history import Stretch

_SCALES = (16, 64, 256, 4096, 65536)  # samples in a bin
_FRAMES_A_BIN = 8  # at least, so that the bins take little room beside the frames
# A chunk is decoded in about a tenth of a second, and a smaller one costs more for each sample.
_CHUNK_FRAMES = 4096
_CHUNK_SAMPLES = _SCALES[-1]
_CHUNKS_AN_ANSWER = 8
_BUDGET_S = 0.1
_ROUND_S = 10.0


class Summariser:
    """Stores the envelopes of each full chunk, a little at a time."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver, self._store = receiver, receiver.store
        self._due: dict[tuple[int, bool], int] = {}  # the count of samples at a boot's next look
        self._work: Iterator[None] = iter(())
        self._next_round = 0.0

    def update(self) -> None:
        start = time.monotonic()
        for _ in self._work:
            if time.monotonic() - start >= _BUDGET_S:
                return
        if start >= self._next_round:
            self._work, self._next_round = self.steps(), start + _ROUND_S

    def steps(self) -> Iterator[None]:
        """It pauses after each chunk. The receiver's next commit stores that."""
        for boot in [boot for node in self._receiver.nodes.values() for boot in node.boots]:
            first_look = 1 if boot.ended else _chunk_frames(boot) * boot.batch
            is_due = boot.samples + boot.deleted >= self._due.get((boot.id, boot.ended), first_look)
            if is_due and (model := self._store.model(boot.model_id)):
                while frames := self._next_chunk(boot):
                    self._add(boot, model, frames)
                    yield
                yield

    def _next_chunk(self, boot: Boot) -> list[wire.Placed]:
        store, size = self._store, _chunk_frames(boot)
        frames = [*islice(store.frames(boot, Stream.DATA, store.envelopes.end(boot) + 1), size)]
        if frames and (boot.ended or len(frames) == size):
            last = frames[-1].uptime  # which further frames may share
            earlier = [placed for placed in frames if placed.uptime < last]
            return [*earlier, *store.frames(boot, Stream.DATA, last, last)]
        wanted = 1 if boot.ended else (size - len(frames)) * boot.batch
        self._due[boot.id, boot.ended] = boot.samples + boot.deleted + wanted
        return []

    def _add(self, boot: Boot, model: Model, frames: list[wire.Placed]) -> None:
        block = wire.read_samples(model, frames)
        bins, seq = Envelope.of(block.uptime, _steps(model, block)), block.seq
        for scale in _scales(boot):
            # No bin reaches across a silence, so that even the coarsest show each one.
            keys = seq // scale + np.cumsum(bins.pauses > 1000 * boot.longest_silence)
            bins, seq = bins.merged(keys), seq[np.diff(keys, prepend=-1) != 0]
            self._store.envelopes.add(boot, frames[-1].uptime, scale, bins)


class Reader:
    """Reads for one answer, and decodes no more than a few chunks for it."""

    def __init__(self, store: Store) -> None:
        self.is_partial = False  # it left out what the Summariser has yet to reach
        self._store, self._chunks = store, float(_CHUNKS_AN_ANSWER)

    def read(self, stretches: Sequence[Stretch], model: Model, seconds: float) -> list[Envelope]:
        """Pieces that cover the stretches, in Unix times and the model's grid steps.

        No bin lasts for more than those `seconds`.
        """
        pieces, frames = [], list[wire.Placed]()
        for stretch in reversed(stretches):
            boot, end = stretch.boot, -1
            scales = [scale for scale in _scales(boot) if scale * boot.period <= seconds]
            if scales and (end := self._store.envelopes.end(boot)) >= 0:
                pieces.append(self._stored(stretch, model, scales[-1]))
            frames[:0] = self._frames(stretch, end)
        block = wire.read_samples(model, frames)  # at once, since a boot may have only a few
        steps = _steps(model, block)
        for stretch in stretches:
            rows = slice(*np.searchsorted(block.boot, [stretch.boot.id, stretch.boot.id + 1]))
            pieces.append(Envelope.of(stretch.clock.time(block.uptime[rows]), steps[rows]))
        return [piece for piece in pieces if len(piece.first)]

    def _stored(self, stretch: Stretch, model: Model, scale: int) -> Envelope:
        store, boot, columns = self._store, stretch.boot, len(model.channels) + 1
        first = stretch.first - round(1000 * boot.batch * boot.period)
        bins = store.envelopes.read(boot, scale, first, stretch.last, columns)
        oldest = next(store.frames(boot, Stream.DATA, limit=1), None)
        bins = bins.picked(bins.last >= (oldest.uptime if oldest else FOREVER))  # after --keep
        first, last = stretch.clock.time([bins.first, bins.last])
        return bins._replace(first=first, last=last)

    def _frames(self, stretch: Stretch, after: int) -> list[wire.Placed]:
        """Those of the stretch that begin after an uptime; the newest, if there are too many."""
        store, boot, size = self._store, stretch.boot, _chunk_frames(stretch.boot)
        before = store.last_frames(boot, Stream.DATA, 1, last=stretch.first)
        first = max(before[0].uptime if before else stretch.first, after + 1)
        newest = store.frames(boot, Stream.DATA, first, stretch.last, newest_first=True)
        frames = [*islice(newest, max(round(self._chunks * size), 0))]
        self._chunks -= len(frames) / size
        self.is_partial |= next(newest, None) is not None
        return frames[::-1]


def finest_seconds(boot: Boot) -> float:
    """For shorter bins than this, every frame must be decoded."""
    return _scales(boot)[0] * boot.period


def _steps(model: Model, block: wire.Block) -> Floats:
    """Whole numbers, which compress well. Each column is in one piece, for the sums."""
    return np.vstack([np.rint((block.readings - model.mean) / model.step).T, block.q_alarm]).T


def _scales(boot: Boot) -> list[int]:
    finest = min(_FRAMES_A_BIN * boot.batch, _SCALES[2])
    return [scale for scale in _SCALES if scale >= finest]


def _chunk_frames(boot: Boot) -> int:
    return min(_CHUNK_FRAMES, _CHUNK_SAMPLES // max(boot.batch, 1))
