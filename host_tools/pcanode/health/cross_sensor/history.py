"""The latest readings, with neither faults nor gaps in them."""

from collections.abc import Callable

import numpy as np

from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS, HISTORY_BLOCKS
from pcanode.health.cross_sensor.features import HISTORY_ROWS
from pcanode.health.state import Stateful
from pcanode.model import Floats


class History(Stateful):
    """`rows` and the means of `blocks`, the newest last. Both are readings less `offsets`."""

    STATE = ("rows", "blocks", "offsets")

    def __init__(self, first_row: Floats) -> None:
        self.rows = np.tile(first_row, (HISTORY_ROWS, 1))
        self.blocks = np.tile(first_row, (HISTORY_BLOCKS, 1))
        self.offsets = np.zeros(len(first_row))  # the jumps that were taken out, summed

    def extend(self, rows: Floats, blocks: Floats) -> None:
        self.rows = np.concatenate([self.rows, rows[-HISTORY_ROWS:]])[-HISTORY_ROWS:]
        self.blocks = np.concatenate([self.blocks, blocks])

    def truncate(self) -> None:
        """Drop what no later epoch needs."""
        self.blocks = self.blocks[-HISTORY_BLOCKS:].copy()

    def subtract(
        self, get_errors: Callable[[Floats], Floats], effect: Floats, count: int, skipped: int = 0
    ) -> None:
        """Subtract their errors, times the `effect` on each channel, from the last `count` rows.

        The last `skipped` of those are left as they are.
        """
        for table, stride in ((self.rows, 1), (self.blocks, BLOCK_ROWS)):
            part = table[-count // stride : -skipped // stride or None]
            if len(part):
                part -= np.outer(get_errors(part + self.offsets), effect)


def average_blocks(rows: Floats) -> Floats:
    """Return the mean of each BLOCK_ROWS rows, whose number must be a multiple of that."""
    return np.asarray(sum(rows[index::BLOCK_ROWS] for index in range(BLOCK_ROWS)) / BLOCK_ROWS)
