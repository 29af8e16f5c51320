"""The reader's options and limits, and the form to which every kind of file is reduced."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pcanode.errors import UserError
from pcanode.logs.cells import MISSING_WORDS, parse_number
from pcanode.logs.notes import Notes

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]
Frames = Iterator[pl.DataFrame]

BLOCK_ROWS = 65_536
HEAD_ROWS = 300
MAX_COLUMNS = 2_000  # of JSON, or after a pivot
MAX_CELLS = 50_000_000  # of a table that is held in memory


class NoRowsError(UserError):
    def __init__(self, path: Path, advice: str = "a log has a row a sample") -> None:
        super().__init__(f"{path} has no rows of numbers; {advice}")


@dataclass(frozen=True)
class Options:
    """How to read a log; None leaves the decision to the reader."""

    columns: Sequence[str] | None = None  # names or globs of the channels
    missing: Sequence[str | float] = ()  # what the logger writes for no reading
    keep: Sequence[float] = ()  # readings that would be taken for a code such as -200
    decimal: str | None = None  # ".", "," or " "
    encoding: str | None = None
    separator: str | None = None  # " " stands for any run of blanks
    header_line: int | None = None  # counted from 1; 0 if there is no header
    time_column: str | None = None  # "none" keeps the rows in file order, without times
    time_format: str | None = None  # as for strftime
    sensor_columns: Sequence[str] | None = None  # identify each row's sensor; [] if none does
    hold: bool | None = None  # whether a sensor's reading holds until its next report
    sheet: str | None = None

    @cached_property
    def missing_cells(self) -> frozenset[str]:
        """The usual words for no reading, and those of `missing`, in lower case."""
        texts = (str(value).strip().casefold() for value in self.missing)
        return MISSING_WORDS.union(*([t] if parse_number(t) else t.split(",") for t in texts))


@dataclass(frozen=True)
class Source:
    """One file, as frames with the columns "line", "0", "1", ...

    `read_frames` takes the indexes of the columns that it may parse as floats. A frame of irregular
    text also has the columns "is_malformed" and "extra", the text after the last column.
    """

    path: Path
    headings: Sequence[str]  # "" for a column without one
    read_frames: Callable[[Notes, Collection[int]], Frames]
    units: Sequence[str] = ()
    separator: str = ","
    remarks: Sequence[str] = ()
    missing: Sequence[str] = ()  # the codes for no reading that the file declares


def slice_frames(read: Callable[[int, int], pl.DataFrame], row_count: int) -> Callable[..., Frames]:
    """Make the `read_frames` of a table from which `read(start, count)` takes rows."""

    def read_frames(*_: object) -> Frames:
        for start in range(0, row_count, BLOCK_ROWS):
            rows = read(start, BLOCK_ROWS)
            rows.columns = list(map(str, range(rows.width)))
            yield rows.with_row_index("line", start + 1)

    return read_frames


def require_size(path: Path, row_count: int, column_count: int) -> None:
    """Refuse a table that is too large to hold in memory."""
    if column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        raise UserError(
            f"{path} needs a table of {row_count:,} rows by {column_count:,} columns, over the "
            f"limit of {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells; export a part of it"
        )
