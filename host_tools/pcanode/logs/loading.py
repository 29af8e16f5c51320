"""Reads the rows of a log's files once, and keeps them as samples in time order."""

import weakref
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from tempfile import TemporaryFile
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from tqdm import tqdm

from pcanode.errors import UserError
from pcanode.logs.axis import Axis, RowStatus, Samples, is_in_order, order_rows
from pcanode.logs.clock import format_times
from pcanode.logs.notes import Note, Notes
from pcanode.logs.source import BLOCK_ROWS, Floats, Indexes, require_size
from pcanode.logs.table import Table

_T = TypeVar("_T")
_REASONS = {
    RowStatus.DUPLICATE: "that duplicated an earlier time and its values",
    RowStatus.CONFLICT: "that repeated an earlier time with conflicting values",
    RowStatus.NO_TIME: "without a valid time",
    RowStatus.CLOCK_RESET: "dated by a clock that was reset",
}
_SORTED = Note("Sorted the rows: the time goes backwards at {count}, first {examples}", "row")
_MAX_UNUSED_SHARE = 0.4
_PREFETCH_COUNT = 3
_PROGRESS_DELAY = 1.0  # seconds
TIME, SERIES, LINE, VALUES = 0, 1, 2, slice(3, None)  # the columns of a spooled row


class Part(NamedTuple):
    """A file of a log, with the indexes of its readings and an expression for each row's sensor."""

    table: Table
    indexes: Sequence[int]
    series: pl.Expr | None = None


class Spool:
    """Rows of floats in a temporary file."""

    def __init__(self) -> None:
        self._file, self.row_count = TemporaryFile(), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Floats) -> None:
        self._file.write(np.ascontiguousarray(rows).data)
        self._file.flush()
        self.row_count += len(rows)

    def read(self, rows: Indexes | slice, columns: int | slice = slice(None)) -> Floats:
        # Pages stay resident for as long as their mapping lives, so each read maps anew.
        mapped = np.memmap(self._file, np.float64, "r").reshape(self.row_count, -1)
        return np.array(mapped[rows, columns], order="F")

    def read_blocks(self) -> Iterator[Floats]:
        starts = range(0, self.row_count, BLOCK_ROWS)
        return (self.read(slice(start, start + BLOCK_ROWS)) for start in starts)


class Loader:
    """The rows of `parts` in a spool. A plain table without times is read anew in each pass."""

    def __init__(self, parts: Sequence[Part], keep_cells: bool) -> None:
        self.parts, self.clock, self.notes = parts, parts[0].table.clock, Notes()
        self.spool, self.is_ordered = Spool(), True
        self.series: dict[str, int] = {}  # the number in the column SERIES, by name
        self.cells = {part.table: list[pl.DataFrame]() for part in parts if keep_cells}
        self._file_ends: dict[Table, int] = {}
        # These are None as long as each row is a sample, and each of its values a channel.
        self.first_rows: Indexes | None = None  # of each sample
        self.sample_indexes: Indexes | None = None  # of each row
        self.statuses: Indexes | None = None  # of each row
        self.channel_indexes: Indexes | None = None  # of each value of each row
        if self.clock.name or keep_cells or parts[0].series is not None:
            self._spool_rows()

    def read_blocks(self, notes: Notes) -> Iterator[Samples]:
        for rows in self.spool.read_blocks():
            yield Samples(rows[:, TIME].copy() if self.clock.is_seconds else None, rows[:, VALUES])
        for (table, indexes, _), frame in () if self.spool.row_count else self._read_frames(notes):
            yield Samples(None, table.read_values(frame, indexes, notes))

    def measure_period(self) -> float | None:
        """The median step in seconds, over the middle of the log."""
        if not self.clock.is_seconds or (middle := self.spool.row_count // 2) < 1:
            return None
        times = self.spool.read(slice(max(middle - BLOCK_ROWS, 0), middle + BLOCK_ROWS), TIME)
        return float(f"{np.median(np.diff(times)):.5g}")

    def sort_rows(self) -> None:
        """Put the rows of a log with a column for each sensor on the time axis."""
        if self.is_ordered or not self.clock.name:
            return
        rows, times, hashes = np.arange(self.spool.row_count), [], []
        for block in self.spool.read_blocks():
            times.append(block[:, TIME].copy())
            hashes.append(pl.DataFrame(block[:, VALUES]).hash_rows().to_numpy().view(np.int64))
        axis = self.build_axis(rows, np.concatenate(times), np.concatenate(hashes), rows * 0)
        self.first_rows, self.statuses, unsorted = axis.order, axis.statuses, self.spool
        rows[axis.order] = np.arange(len(axis.order))
        self.sample_indexes, self.spool = rows[axis.originals], Spool()
        for order in np.array_split(axis.order, len(axis.order) // 4096 + 1):
            block = unsorted.read(order)
            block[:, TIME] = axis.times[order]
            self.spool.append(block)

    def build_axis(self, rows: Indexes, times: Floats, hashes: Indexes, series: Indexes) -> Axis:
        """Call `order_rows` for readings from the spooled `rows`, and note what it did."""
        files = np.searchsorted([*self._file_ends.values()], rows, "right")
        axis = order_rows(times, hashes, series, files, self.clock)

        def add_note(note: Note, is_found: np.ndarray) -> None:
            for index in np.flatnonzero(is_found)[:1]:
                row, original = self.spool.read(rows[[index, axis.originals[index]]])
                example = f"{self.parts[files[index]].table.path.name} line {row[LINE]:.0f}"
                if self.clock.origin and (date := format_times(row[[TIME]])[0]):
                    example += f" at {date}"
                if axis.statuses[index] == RowStatus.CONFLICT:
                    example += self._format_conflict(row[VALUES], original[VALUES])
                self.notes.add(note, example, count=len(np.unique(rows[is_found])))

        add_note(_SORTED, axis.is_late)
        for status, reason in _REASONS.items():
            note = Note(f"Left out {{count}} {reason}, first {{examples}}", "row")
            add_note(note, is_found := axis.statuses == status)
            if status is not RowStatus.DUPLICATE and is_found.sum() > _MAX_UNUSED_SHARE * len(rows):
                raise UserError(
                    f"{self.notes.format_note(note)}. That is too many; give --sensor-column or "
                    "--time-format, or keep the file's order with --time-column none"
                )
        return axis

    def _format_conflict(self, new: Floats, old: Floats) -> str:
        table, indexes, _ = self.parts[0]
        index = int(np.argmin(np.isclose(new, old, 0, 0, equal_nan=True)))
        name = table.columns[indexes[index]].name
        return f": {name} is {new[index]:.10g}, and was {old[index]:.10g}"

    def _spool_rows(self) -> None:
        times = np.zeros(0)
        for (table, indexes, series), frame in prefetch(self._read_frames(self.notes)):
            rows = np.zeros((len(frame), VALUES.start + len(indexes)))
            rows[:, TIME], rows[:, LINE] = table.clock.read_times(frame), frame["line"]
            rows[:, VALUES] = table.read_values(frame, indexes, self.notes, series is not None)
            if series is not None:
                names = frame.select(series).to_series()
                for name in names.unique(maintain_order=True):
                    self.series.setdefault(name, len(self.series))
                require_size(table.path, self.spool.row_count + len(rows), rows.shape[1])
                require_size(table.path, 1, len(self.series))
                rows[:, SERIES] = names.replace_strict(self.series)
            times = np.append(times[-2:], rows[:, TIME])
            self.is_ordered &= is_in_order(times)
            self.spool.append(rows)
            self._file_ends[table] = self.spool.row_count

    def _read_frames(self, notes: Notes) -> Generator[tuple[Part, pl.DataFrame]]:
        bar = tqdm(desc="Reading", unit=" rows", delay=_PROGRESS_DELAY, leave=False, disable=None)
        with bar:
            for part in self.parts:
                for frame in part.table.read_frames(notes, self.cells.get(part.table)):
                    yield part, frame
                    bar.update(len(frame))


def prefetch(items: Generator[_T]) -> Generator[_T]:
    """Yield `items`, of which a thread computes the next few while the caller works."""
    with closing(items), ThreadPoolExecutor(1) as reader:
        pending = deque(reader.submit(next, items, None) for _ in range(_PREFETCH_COUNT))
        while (item := pending.popleft().result()) is not None:
            pending.append(reader.submit(next, items, None))
            yield item
