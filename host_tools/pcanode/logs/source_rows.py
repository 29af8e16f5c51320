"""The user's own rows, for a command that writes them out again."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pcanode.logs.axis import RowStatus
from pcanode.logs.cells import Kind, parse_number
from pcanode.logs.loading import Loader
from pcanode.logs.notes import Notes
from pcanode.logs.roles import Role
from pcanode.logs.source import Indexes
from pcanode.logs.table import Table


class SourceRows(NamedTuple):
    """The m rows of the user's files in their own order, and the samples that they became."""

    cells: pl.DataFrame  # every column under its heading; text is not parsed
    sample_indexes: Indexes  # (m,); -1 unless the row is USED or a DUPLICATE
    statuses: NDArray[np.uint8]  # (m,) of RowStatus
    value_columns: Sequence[str]  # the v columns of `cells` that hold readings
    channel_indexes: Indexes  # (m, v): the channel of each of those cells, or -1
    time_columns: Sequence[str]  # the columns of `cells` that hold times
    is_long: bool  # whether sensors share a column


def make_source_rows(loader: Loader, picks: list[int]) -> SourceRows:
    """Join the cells that `loader` kept to its samples, of which `picks` are the channels."""
    first, labels = loader.parts[0], _get_labels(loader.parts[0].table)
    value_columns = [labels[index] for index in first.indexes]
    frames, is_valid = [], []
    for table, indexes, _ in loader.parts:
        frame = pl.concat(loader.cells[table], how="diagonal")
        frames.append(_label_cells(table, frame, dict(zip(indexes, value_columns, strict=True))))
        is_valid.append(
            frame.get_column("is_malformed", default=frame["line"] == 0).ne_missing(True)
        )
    rows = np.cumsum(pl.concat(is_valid).to_numpy()) - 1  # in the spool
    statuses = rows * 0 if loader.statuses is None else loader.statuses[rows]
    statuses = np.where(pl.concat(is_valid), statuses, RowStatus.MALFORMED).astype(np.uint8)
    samples = rows if loader.sample_indexes is None else loader.sample_indexes[rows]
    is_long = loader.channel_indexes is not None
    channels = np.arange(len(value_columns))[None]
    channels = channels if loader.channel_indexes is None else loader.channel_indexes[rows]
    lookup = np.full(channels.max() + 2, -1)  # the last element is for -1
    lookup[picks] = np.arange(len(picks))
    is_used = lookup[channels].max(axis=0) >= 0
    return SourceRows(
        pl.concat(frames, how="diagonal_relaxed"),
        np.where(statuses <= RowStatus.DUPLICATE, samples, -1),
        statuses,
        list(compress(value_columns, is_used)),
        np.broadcast_to(lookup[channels[:, is_used]], (len(rows), is_used.sum())),
        [labels[index] for index in first.table.get_indexes(Role.TIME)],
        is_long,
    )


def _get_labels(table: Table) -> dict[int, str]:
    counts = Counter(column.heading for column in table.columns if column.heading)
    return dict(enumerate(c.heading if counts[c.heading] == 1 else c.name for c in table.columns))


def _label_cells(table: Table, frame: pl.DataFrame, labels: dict[int, str]) -> pl.DataFrame:
    """The cells under `labels` or else their headings, with 21.5 for such numbers as 21,5 °C."""
    cells = {}
    for index, label in (_get_labels(table) | labels).items():
        form, column, cells[label] = table.formats[index], table.columns[index], frame[str(index)]
        unusual = filter(re.compile(r"[^-+\d.eE]").search, column.cells)
        if column.kind is Kind.NUMBER and (form.decimal in ", " or any(map(parse_number, unusual))):
            values = form.read(frame, index, Notes()).fill_nan(None)
            cells[label] = values.cast(pl.String).fill_null(cells[label])
    if "extra" in frame and frame["extra"].count():
        cells.setdefault("extra cells", frame["extra"])
    return pl.DataFrame(cells)
