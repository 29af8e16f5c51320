"""One file as named columns with roles, readings and times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from pcanode.errors import UserError
from pcanode.logs.cells import Kind, find_column_kind, get_kind, parse_number, sample_runs
from pcanode.logs.clock import Clock, find_stamp, make_number_clock, make_stamp_clock
from pcanode.logs.names import find_exact_column, name_columns
from pcanode.logs.notes import Notes
from pcanode.logs.numbers import find_formats
from pcanode.logs.roles import Column, Role, find_role
from pcanode.logs.source import HEAD_ROWS, Floats, Frames, NoRowsError, Options, Source
from pcanode.logs.units import conflict, get_factor
from pcanode.text import some

_COMPACT_DATE = re.compile(r"((19|20)\d\d(0\d|1[012])([012]\d|3[01])([0-5]\d){0,3}(\.0)?)?")


@dataclass(eq=False)
class Schema:
    """The columns of a file, or of a pivoted log."""

    path: Path
    options: Options
    columns: list[Column]

    @property
    def is_named(self) -> bool:
        return any(column.heading for column in self.columns)

    def format_names(self) -> str:
        return some([column.name for column in self.columns], 24)

    def get_indexes(self, *roles: Role | None) -> list[int]:
        """The indexes of the filled columns with these roles; None is the role of readings."""
        filled = [(i, c.role) for i, c in enumerate(self.columns) if c.kind is not Kind.EMPTY]
        return [index for role in roles for index, found in filled if found is role]

    def find_column(self, option: str, name: str) -> int:
        if (index := find_exact_column(name, self.columns)) is None:
            raise UserError(f"{option} {name!r} is not in {self.path}: {self.format_names()}")
        return index

    def request_unit(self, index: int, unit: str) -> bool:
        """Return whether the column at `index` can be read in `unit`."""
        return not conflict(unit, self.columns[index].unit)


class Table(Schema):
    """Describes a source's columns from its first frame, and parses their cells."""

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source.path, options, [])
        self.source = source
        frames = map(_drop_malformed, source.read_frames(Notes(), ()))
        if (head := next(filter(len, frames), None)) is None or not source.headings:
            raise NoRowsError(self.path)
        self.head = head
        kinds, numbers = [], []
        for cells in _get_texts(head[list(sample_runs(range(len(head)), 200))]):
            kind = find_column_kind(get_kind(cell, options.missing_cells) for cell in cells)
            is_date = kind is Kind.NUMBER and all(map(_COMPACT_DATE.fullmatch, cells))
            kinds.append(Kind.TIME if is_date else kind)
            numbers.append([*filter(None, map(parse_number, cells))] * (kinds[-1] is Kind.NUMBER))
        self.formats = formats = find_formats(numbers, source, options)
        headings = [name or form.label for name, form in zip(source.headings, formats, strict=True)]
        stated = [*source.units, *[""] * len(kinds)]
        namings = name_columns(headings, [form.unit or stated[i] for i, form in enumerate(formats)])
        first = head.head(HEAD_ROWS)
        for index, (naming, cells) in enumerate(zip(namings, _get_texts(first), strict=True)):
            values = self.read_values(first, [index], Notes()) if numbers[index] else np.zeros(0)
            self.columns.append(Column(*naming, kinds[index], cells, values[np.isfinite(values)]))
            self.request_unit(index, naming[1])
        for column in self.columns:
            column.role = find_role(column, self.columns)
        self.clock = self._find_clock()

    def request_unit(self, index: int, unit: str) -> bool:
        """Cells that carry their own unit are converted to another prefix."""
        form = self.formats[index]
        if form.unit and get_factor(form.unit, unit):
            form.unit = unit
        return not conflict(unit, form.unit or self.columns[index].unit)

    def read_frames(self, notes: Notes, cells: list[pl.DataFrame] | None = None) -> Frames:
        """Yield the valid rows. If `cells` is given, append all rows to it, unparsed."""
        numeric = [i for i, c in enumerate(self.columns) if c.kind is Kind.NUMBER and cells is None]
        plain = {i for i in numeric if self.formats[i].decimal == "." and not self.formats[i].unit}
        row_count, earlier_counts = 0, notes.counts.copy()
        for frame in self.source.read_frames(notes, plain):
            if cells is not None:
                cells.append(frame)
            if len(frame := _drop_malformed(frame)):
                row_count += len(frame)
                yield frame
        notes.require_few_errors(notes.counts - earlier_counts, row_count)

    def read_sample(self, frame_count: int | None = None) -> pl.DataFrame:
        """The first frame, and the first rows of the others, up to `frame_count`."""
        frames = islice(self.read_frames(Notes()), frame_count)
        return pl.concat([next(frames), *(f.head(2000) for f in frames)], how="vertical_relaxed")

    def read_values(
        self, frame: pl.DataFrame, indexes: Sequence[int], notes: Notes, mark_words: bool = False
    ) -> Floats:
        """The columns at `indexes` as an (n, d) array. With `mark_words`, a word is infinity."""
        values = pl.DataFrame([self.formats[index].read(frame, index, notes) for index in indexes])
        return (values.fill_nan(np.inf) if mark_words else values).to_numpy(writable=True)

    def _find_clock(self) -> Clock:
        name, given = self.options.time_column, self.options.time_format
        indexes = self.get_indexes(Role.TIME)
        if name and name != "none":
            indexes = [self.find_column("--time-column", name)]
            self.columns[indexes[0]].role = Role.TIME
        texts = [index for index in indexes if given or self.columns[index].kind is not Kind.NUMBER]
        stamp = find_stamp(self.columns, texts) if texts or name in (None, "none") else None
        if given and len(texts) == 1:
            stamp = pl.col(str(texts[0])).cast(pl.String).str.strip_suffix(".0")
        if name == "none":
            return Clock()
        if stamp is not None:
            clock = make_stamp_clock(self.columns[(texts or [0])[0]].name, stamp, self.head, given)
            if given and np.isnan(clock.read_times(self.head)).all():
                example = clock.read_dates(self.head)[0]
                raise UserError(f"--time-format {given!r} does not fit such times as {example!r}")
            return clock
        clocks = [
            self._make_number_clock(i) for i in indexes if self.columns[i].is_counting or name
        ]
        return max(clocks, key=lambda clock: clock.is_seconds, default=Clock())

    def _make_number_clock(self, index: int) -> Clock:
        def read_values(rows: pl.DataFrame) -> Floats:
            return self.formats[index].read(rows, index, Notes()).to_numpy()

        return make_number_clock(self.columns[index], read_values)


def _drop_malformed(frame: pl.DataFrame) -> pl.DataFrame:
    if "is_malformed" not in frame:
        return frame
    return frame.filter(~pl.col("is_malformed")).drop("is_malformed", "extra")


def _get_texts(frame: pl.DataFrame) -> list[list[str]]:
    return [cells.to_list() for cells in frame.drop("line").cast(pl.String).fill_null("")]
