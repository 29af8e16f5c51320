"""Stretches of a log as a plot needs them: the readings' extremes, and what each should be."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode.envelope import Envelope
from pcanode.health.episodes import Episode, find_faulty
from pcanode.health.relation import REFERENCE_BIN_ROWS, REFERENCE_ROWS, Relation
from pcanode.model import Floats, Model

_ROWS_AT_ONCE = 1 << 15
_LEAST_MARGIN = 60  # rows on either side of a fault
_POINTS, _CLOSE_POINTS = 800, 200
_TICKS, _CLOSE_TICKS = 6, 3


class Stretch(NamedTuple):
    """Positions are rows."""

    bins: Envelope
    expected: Floats
    ticks: list[int]  # rows to name on its axis

    @property
    def errors(self) -> Floats:
        return self.bins.mean - self.expected


class Readings:
    """A log on the model's grid, perhaps mapped from a file, and the faults found in it."""

    def __init__(self, model: Model, steps: NDArray[np.int32], faults: Sequence[Episode]) -> None:
        self._model, self._steps, self._faults = model, steps, faults

    def blocks(self, start: int, end: int) -> Iterator[tuple[NDArray[np.int64], Floats]]:
        for first in range(start, end, _ROWS_AT_ONCE):
            rows = np.arange(first, min(first + _ROWS_AT_ONCE, end))
            yield rows, self._model.from_grid(self._steps[first : first + len(rows)])

    def whole(self) -> Stretch:
        return self._stretch(0, len(self._steps), _POINTS, _TICKS, Relation.from_model(self._model))

    def around(self, fault: Episode) -> Stretch:
        since, until = int(fault.since), int(min(fault.until, len(self._steps)))
        margin, relation = max((until - since) // 2, _LEAST_MARGIN), None
        if self._model.is_tracking and since:
            before = self._bins(max(since - REFERENCE_ROWS, 0), since, REFERENCE_BIN_ROWS)
            is_faulty = find_faulty(before.middle, self._model.channels, self._faults)
            relation = Relation.from_rows(self._model, np.where(is_faulty, np.nan, before.mean))
        start, end = max(since - margin, 0), min(until + margin, len(self._steps))
        return self._stretch(
            start, end, _CLOSE_POINTS, _CLOSE_TICKS, relation or Relation.from_model(self._model)
        )

    def _stretch(
        self, start: int, end: int, points: int, ticks: int, relation: Relation
    ) -> Stretch:
        bins = self._bins(start, end, -(-(end - start) // points))
        faulty = find_faulty(bins.middle, self._model.channels, self._faults)
        named = start + (np.arange(ticks) + 0.5) * (end - start) // ticks
        return Stretch(bins, relation.predict(bins.mean, faulty), named.astype(int).tolist())

    def _bins(self, start: int, end: int, size: int) -> Envelope:
        blocks = self.blocks(start, end)
        bins = Envelope.joined([Envelope.of(rows, t).merged(rows // size) for rows, t in blocks])
        return bins.merged(bins.first // size)
