"""Cuts a stream into windows of one length, however it arrives."""

import numpy as np

from pcanode.health.state import Stateful
from pcanode.model import Floats


class Windows(Stateful):
    STATE = ("pending",)

    def __init__(self, length: int, width: int) -> None:
        self._length = length
        self.pending = np.zeros((0, width))

    def extend(self, rows: Floats) -> tuple[Floats, range]:
        """Return the windows, (m, length, d), that `rows` complete, and where in them each ends."""
        ends = range(self._length - len(self.pending), len(rows) + 1, self._length)
        table, count = np.concatenate([self.pending, rows]), len(ends) * self._length
        self.pending = table[count:].copy()
        return table[:count].reshape(-1, self._length, table.shape[1]), ends
