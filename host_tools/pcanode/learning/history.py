"""What a review reads of a node's past."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode import wire
from pcanode.health import Flags
from pcanode.health.flags import FAIL, SUSPECT
from pcanode.model import Floats, Model
from pcanode.wire.table import BOOT_SPAN


class Rows(NamedTuple):
    """Samples in order, the oldest first."""

    position: NDArray[np.int64]  # boot * BOOT_SPAN + seq
    readings: Floats
    faulty: NDArray[np.bool_]  # (n, d), by the sensors' verdicts
    q_alarm: NDArray[np.bool_]
    is_own: NDArray[np.bool_]  # the node ran its present model

    def where(self, picked: NDArray[np.bool_] | slice) -> "Rows":
        return Rows(*(part[picked] for part in self))  # type: ignore[arg-type]


@dataclass
class History:
    """A subclass has the frames. `flags` takes positions as in `Rows`."""

    model: Model  # that the node runs
    models: Mapping[int, Model]  # by id, those of its frames with the same channels
    flags: Flags
    samples: int  # that it has taken with this model
    recording_from: int | None  # the position at which it was asked for the present recording

    def newest_frames(self, exact: bool) -> Iterator[wire.Placed]:
        """Its data frames or its exact ones, going back in time. A blank model's are both."""
        raise NotImplementedError

    def first_frames(self) -> Iterable[wire.Placed]:
        """The data frames of its present model, from the first on."""
        raise NotImplementedError

    def decode(self, model: Model, frames: list[wire.Placed]) -> wire.Block:
        return wire.read_samples(model, frames)

    def decoded(self, count: int) -> Rows:
        return self._rows(enough(self.newest_frames(False), count)[::-1], exact=False)

    def recorded(self, count: int) -> Rows:
        return self._rows(enough(self.newest_frames(True), count)[::-1], exact=True)

    def is_plain(self) -> bool:
        return any(p.frame.kind is wire.Kind.PLAIN for p in enough(self.newest_frames(False), 1))

    def _rows(self, frames: Sequence[wire.Placed], exact: bool) -> Rows:
        parts = [self._read(self.model, [], exact)]  # so that no frames give no rows
        for model_id, alike in groupby(frames, lambda placed: placed.frame.model_id):
            parts.append(self._read(self.models[model_id], list(alike), exact))
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    def _read(self, model: Model, frames: list[wire.Placed], exact: bool) -> Rows:
        if exact and not model.is_blank:
            block = wire.read_exact(frames, len(model.channels))
            readings = model.mean + model.step * block.readings
        else:
            block = self.decode(model, frames)
            readings = block.readings
        position = block.boot * BOOT_SPAN + block.seq
        faulty = np.isin(self.flags.compute_codes(position, readings), (SUSPECT, FAIL)) | np.isnan(
            readings
        )
        is_own = np.full(len(block), model.model_id == self.model.model_id)
        return Rows(position, readings, faulty, block.q_alarm, is_own)


def enough(frames: Iterable[wire.Placed], samples: int) -> list[wire.Placed]:
    """The first of the frames, until they hold that many samples."""
    taken = []
    for placed in frames:
        taken.append(placed)
        if (samples := samples - placed.frame.samples) <= 0:
            break
    return taken
