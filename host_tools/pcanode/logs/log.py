"""One or more files as one series of samples."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pcanode.errors import UserError
from pcanode.logs.axis import Samples
from pcanode.logs.loading import Loader, prefetch
from pcanode.logs.notes import Note, Notes
from pcanode.logs.roles import Column
from pcanode.logs.sentinels import Sentinels
from pcanode.logs.source import Floats
from pcanode.logs.source_rows import SourceRows, make_source_rows

_INCOMPLETE = Note("A reading is missing in {count}, in {examples}", "row", example_count=64)


class Log:
    """The d channels of a log, and its samples in time order. `open_log` makes one."""

    def __init__(self, loader: Loader, columns: dict[int, Column]) -> None:
        self._loader, self._notes = loader, Notes()
        self._columns = columns  # of the channels, by their index in the loader's blocks
        self._tables = [part.table for part in loader.parts]
        self.channels = tuple(column.name for column in columns.values())
        self.units = tuple(column.unit for column in columns.values())
        self.paths = tuple(table.path for table in self._tables)
        self.period = loader.measure_period()  # seconds
        self.time_origin = loader.clock.origin  # "utc" or "local" if the times count from 1970
        self.is_dated = all(t.clock.origin or t.clock.stamp is not None for t in self._tables)
        self.other_columns: tuple[str, ...] = ()
        self.remarks: Sequence[str] = ()
        self.arguments: tuple[Any, dict[str, Any]] = (), {}  # the paths and options of `open_log`

    @cached_property
    def source_rows(self) -> SourceRows:
        """The user's own rows. They need `open_log(..., keep_cells=True)`."""
        return make_source_rows(self._loader, list(self._columns))

    def blocks(self) -> Generator[Floats]:
        """Yield the readings in writable (n, d) arrays of a few MB; NaN is a missing reading."""
        return (samples.readings for samples in self.timed_blocks())

    def timed_blocks(self) -> Generator[Samples]:
        """Like `blocks`, with the samples' times."""
        return prefetch(self._read_blocks())

    def read_samples(self) -> Samples:
        """The whole log, in memory."""
        times, readings = zip(*self.timed_blocks(), strict=True)
        return Samples(np.concatenate(times) if self.period else None, np.vstack(readings))

    def read_times(self) -> Floats | None:
        """The (n,) times of all samples in seconds, or None if the log has none."""
        blocks = self._loader.read_blocks(Notes())
        return np.concatenate([times for times, _ in blocks]) if self.period else None

    def dates(self) -> Iterator[str]:
        """Yield each sample's date and time as the file spells them, if the log `is_dated`."""
        frames = ((table, rows) for table in self._tables for rows in table.read_frames(Notes()))
        blocks: Iterable[pl.Series] = (table.clock.read_dates(rows) for table, rows in frames)
        if self._loader.first_rows is not None:
            blocks = [pl.concat(blocks).gather(self._loader.first_rows)]
        return (date or "" for block in blocks for date in block)

    def notes(self) -> list[str]:
        """Lines for the user: the columns taken, and what the latest pass left out and why."""
        return [*self.remarks, *self._loader.notes.format_lines(), *self._notes.format_lines()]

    def _read_blocks(self) -> Generator[Samples]:
        self._notes = notes = Notes()
        declared = [code for table in self._tables for code in table.source.missing]
        sentinels = Sentinels(self.channels, self._tables[0].options, declared, notes)
        for times, block in self._loader.read_blocks(notes):
            if list(self._columns) != list(range(block.shape[1])):
                block = block[:, list(self._columns)]
            sentinels.blank(block)
            if (is_missing := np.isnan(block)).any():
                names = compress(self.channels, np.any(is_missing, axis=0).tolist())
                notes.add(_INCOMPLETE, *names, count=int(is_missing.any(axis=1).sum()))
            for column, readings in zip(self._columns.values(), block.T, strict=True):
                _require_no_wrap(self.paths[0], column, readings)
            yield Samples(times, block)


def _require_no_wrap(path: Path, column: Column, readings: Floats) -> None:
    """To a linear model, the step from 359 to 1 degree is a fault of 358."""
    if full_turn := column.full_turn:
        angles = readings[abs(readings) <= full_turn]
        for row in np.flatnonzero(abs(np.diff(angles)) > 0.75 * full_turn):
            raise UserError(
                f"{path} has an angle that wraps: {column.name} goes from {angles[row]:g} to "
                f"{angles[row + 1]:g}; log its sine and cosine instead, or give --columns"
            )
