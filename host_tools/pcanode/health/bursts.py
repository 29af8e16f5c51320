"""Turns the readings that a test flags one by one into findings, where they come in bursts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcanode.health.findings import Change, Finding, Grade
from pcanode.health.relation import Mask
from pcanode.health.state import Stateful
from pcanode.model import Floats


class BurstRule(NamedTuple):
    outlier_cause: str  # of a reading that is flagged alone
    grade: Grade
    cause: str
    min_count: int  # flagged readings that make a burst
    quiet_rows: int  # without a flagged reading, which end it
    max_quiet_rows: int  # each large one in a burst adds a tenth of this, up to this


class Bursts(Stateful):
    STATE = ("open_bursts",)

    def __init__(self, rule: BurstRule) -> None:
        self._rule = rule
        self.open_bursts: dict[int, list[int]] = {}  # first row, last row, count and quiet rows

    def update(
        self, is_flagged: Mask, sizes: Floats, large_sizes: Floats, first_row: int
    ) -> Iterator[Change]:
        """Follow the next rows. The tables have the shape (n, d), and `large_sizes` (d,)."""
        rule = self._rule
        for index, channel in np.argwhere(is_flagged).tolist() if is_flagged.any() else ():
            row, size = first_row + index, float(sizes[index, channel])
            yield from self._close(channel, row - 1)
            start, _, count, quiet_rows = self.open_bursts.get(
                channel, (row, row, 0, rule.quiet_rows)
            )
            count += 1
            if count < rule.min_count:
                finding = Finding("outlier", rule.outlier_cause, size, row)
                yield Change(row, rule.cause, channel, finding)
            elif count == rule.min_count:
                yield Change(row, rule.cause, channel, Finding(rule.grade, rule.cause, size, start))
            elif abs(size) > large_sizes[channel]:
                quiet_rows = min(quiet_rows + rule.max_quiet_rows // 10, rule.max_quiet_rows)
            self.open_bursts[channel] = [start, row, count, quiet_rows]
        for channel in list(self.open_bursts):
            yield from self._close(channel, first_row + len(is_flagged) - 1)

    def accept(self, channel: int, row: int) -> list[Change]:
        """Forget the channel's burst."""
        self.open_bursts.pop(channel, None)
        return [Change(row, self._rule.cause, channel, None, row)]

    def _close(self, channel: int, row: int) -> Iterator[Change]:
        """End the channel's burst if it has been quiet up to and including `row`."""
        if channel in self.open_bursts:
            _, last, count, quiet_rows = self.open_bursts[channel]
            if row - last >= quiet_rows:
                del self.open_bursts[channel]
                if count >= self._rule.min_count:
                    end = (
                        last + 1 + quiet_rows - self._rule.quiet_rows
                    )  # a bad contact may be quiet
                    yield Change(last + quiet_rows, self._rule.cause, channel, None, end)
