"""A long series as bins that keep its extremes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcanode.model import Floats


class Envelope(NamedTuple):
    """n bins of d columns. Where a bin has no value of a column, its extremes are NaN."""

    first: Floats  # (n,), the positions of its first and last row, such as times
    last: Floats
    known: Floats  # (n, d), how many values it has
    total: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, positions: ArrayLike, table: Floats) -> "Envelope":
        """A bin for each row."""
        at, known = np.asarray(positions, np.float64), ~np.isnan(table)
        return cls(at, at, known.astype(np.float64), np.where(known, table, 0), table, table)

    @classmethod
    def joined(cls, parts: Sequence["Envelope"]) -> "Envelope":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def middle(self) -> Floats:
        return (self.first + self.last) / 2

    @property
    def pauses(self) -> Floats:
        """From the end of the bin before to the start of each; 0 for the first."""
        return np.asarray(self.first - np.concatenate([self.first[:1], self.last[:-1]]))

    @property
    def mean(self) -> Floats:
        return self.total / np.where(self.known > 0, self.known, np.nan)

    def picked(self, bins: NDArray[np.bool_ | np.integer]) -> "Envelope":
        return Envelope(*(field[bins] for field in self))

    def columns(self, which: slice) -> "Envelope":
        return Envelope(self.first, self.last, *(field[:, which] for field in self[2:]))

    def merged(self, keys: ArrayLike) -> "Envelope":
        """Each run of bins with one key becomes one."""
        starts = np.flatnonzero(np.diff(keys, prepend=-np.inf))
        ways = (np.fmin, np.fmax, np.add, np.add, np.fmin, np.fmax)
        return Envelope(*(way.reduceat(f, starts) for way, f in zip(ways, self, strict=True)))

    def scaled(self, factor: Floats, offset: Floats) -> "Envelope":
        """With each value times a positive `factor`, plus `offset`."""
        return self._replace(
            total=self.total * factor + self.known * offset,
            low=self.low * factor + offset,
            high=self.high * factor + offset,
        )
