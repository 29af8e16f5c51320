"""From the user's files and options to a log."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pcanode.errors import UserError
from pcanode.logs.clock import Clock
from pcanode.logs.files import open_frame, open_source
from pcanode.logs.keys import find_keys
from pcanode.logs.loading import Loader, Part
from pcanode.logs.log import Log
from pcanode.logs.notes import format_count
from pcanode.logs.pivot import load_long
from pcanode.logs.roles import Column, Role
from pcanode.logs.selection import (
    find_non_channels,
    format_exclusions,
    locate_channels,
    select_channels,
)
from pcanode.logs.source import NoRowsError, Options
from pcanode.logs.stamps import find_date_formats
from pcanode.logs.table import Schema, Table
from pcanode.logs.units import conflict
from pcanode.text import some

_MAX_PERIOD_RATIO = 1.2  # uneven logs of one logger differ by less


def open_log(
    paths: Any,
    *,
    channels: Sequence[str] | None = None,
    units: Sequence[str] | None = None,
    period: float | None = None,
    keep_cells: bool = False,
    **options: Any,
) -> Log:
    """Open files, or a table in memory, as one log.

    `paths` is a path or a list of paths, a pandas or polars frame, an (n, d) array, or a log to
    open again. For a later log, give the model's d `channels`, which are found by name; their
    `units`, which the log must not contradict; and its `period` in seconds. `keep_cells` fills
    `Log.source_rows`. `options` are the fields of `source.Options`.
    """
    if isinstance(paths, Log):
        channels, units = (channels, units) if channels else (paths.channels, paths.units)
        paths, options = paths.arguments[0], paths.arguments[1] | options
    tables, remarks = _open_tables(paths, Options(**options), keep_order=keep_cells)
    schema, loader, columns = _load_columns(tables, channels or (), units or (), keep_cells)
    if not channels:
        blocks = Log(loader, columns).blocks()
        reasons = find_non_channels(schema, [*columns.values()], blocks, keep_sparse=keep_cells)
        columns = {index: column for index, column in columns.items() if column.name not in reasons}
        remarks[:0] = format_exclusions(schema, [c.name for c in columns.values()], reasons)
    log = Log(loader, columns)
    log.other_columns = tuple(c.name for c in schema.columns if c.name not in log.channels)
    log.channels, log.units = tuple(channels or log.channels), tuple(units or log.units)
    log.arguments = paths, options
    took = f"Took {format_count(len(columns), 'column')}: {some(log.channels, 64)}"
    took += " (by position: the file has no header)" * (not schema.is_named)
    if log.period and period and max(log.period / period, period / log.period) > _MAX_PERIOD_RATIO:
        remarks.append(
            f"This log's period is {log.period:g} s, but the model's is {period:g} s, so its alarm "
            "limits and bytes do not hold here; fit a log of this period"
        )
    log.remarks = [took, *remarks]
    return log


def _load_columns(
    tables: list[Table], channels: Sequence[str], units: Sequence[str], keep_cells: bool
) -> tuple[Schema, Loader, dict[int, Column]]:
    """All columns, the rows, and the columns that may be channels by their index in the rows."""

    def pick_columns(schema: Schema) -> dict[int, Column]:
        stated = units or [""] * len(channels)
        picks = locate_channels(schema, channels, stated) if channels else select_channels(schema)
        return {index: schema.columns[index] for index in picks}

    if (keys := find_keys(tables[0])) is not None:
        schema, loader = load_long(tables, keys, keep_cells)
        return schema, loader, pick_columns(schema)
    columns = pick_columns(tables[0])
    channels = channels or [column.name for column in columns.values()]
    units = units or [column.unit for column in columns.values()]
    later = [Part(table, list(pick_columns(table))) for table in tables[1:]]
    for table in tables:
        _require_constant_metadata(table)
    loader = Loader([Part(tables[0], list(columns)), *later], keep_cells)
    loader.sort_rows()
    return tables[0], loader, dict(enumerate(columns.values()))


def _open_tables(paths: Any, options: Options, keep_order: bool) -> tuple[list[Table], list[str]]:
    """The files that have rows, oldest first unless `keep_order`; and remarks for the user."""
    if hasattr(paths, "shape"):
        tables, paths = [Table(open_frame(paths), options)], []
    else:
        tables, paths = [], [paths] if isinstance(paths, str | Path) else paths
    remarks, error = list[str](), UserError("name at least one log")
    for path in map(Path, paths):
        try:
            tables.append(Table(open_source(path, options), options))
        except NoRowsError as no_rows:
            remarks, error = [*remarks, f"Found no rows in {path.name}"], no_rows
    if not tables:
        raise error
    named = next((table.source for table in tables if table.is_named), None)
    for index, table in enumerate(tables):  # a file without a header continues a file with one
        if named and not table.is_named and len(table.columns) == len(named.headings):
            tables[index] = Table(
                replace(table.source, headings=named.headings, units=named.units), options
            )
    _choose_date_format([table for table in tables if len(table.clock.date_formats) > 1])
    if len({(bool(t.clock.name), t.clock.is_seconds, not t.clock.origin) for t in tables}) > 1:
        remarks.append("The files' times cannot be compared, so their rows are in the order given")
        for table in tables:
            table.clock = Clock(stamp=table.clock.stamp)
    elif tables[0].clock.stamp is not None and not tables[0].clock.name:
        example = tables[0].clock.read_dates(tables[0].head)[0]
        remarks.append(f"Kept the file's order: such times as {example!r} need a --time-format")
    if len(tables) > 1:
        if tables[0].clock.origin and not keep_order:
            tables.sort(key=lambda table: np.nanmedian(table.clock.read_times(table.head)))
        remarks.append(f"Read as one log, in this order: {some([t.path.name for t in tables])}")
    remarks += dict.fromkeys(remark for table in tables for remark in table.source.remarks)
    return tables, remarks


def _choose_date_format(tables: list[Table]) -> None:
    """Decide on such dates as 01/02/2024 from the whole of all the `tables` that have them."""
    if not tables:
        return
    stamps = pl.concat(table.clock.read_dates(table.read_sample()) for table in tables)
    found = find_date_formats(stamps, tables[0].clock.date_formats)
    steps = [np.diff(times) for times in found.values()]
    if not found or not all(np.array_equal(steps[0], other, equal_nan=True) for other in steps):
        raise UserError(
            f"{tables[0].path} has such dates as {stamps[-1]!r}, in which the day or the month may "
            "come first; give a --time-format such as '%d/%m/%Y %H:%M'"
        )
    for table in tables:
        table.clock.date_formats = list(found)


def _require_constant_metadata(table: Table) -> None:
    """A column of units must keep its unit, and a sensor's id its column."""
    ids = [i for i, c in enumerate(table.columns) if "id" in c.words and re.search(r"\d", c.name)]
    indexes, owners = [*ids, *table.get_indexes(Role.UNIT)], dict[str, int]()
    rows = table.read_sample() if indexes else table.head
    for index in indexes:
        cells = [*filter(None, rows[str(index)].cast(pl.String).unique(maintain_order=True))]
        for cell in reversed(cells):
            has_moved = index in ids and len(cells) > 1 and owners.setdefault(cell, index) != index
            if has_moved or conflict(cells[0], cell):
                change = f"from {cells[0]} to {cell} in {table.columns[index].name}"
                raise UserError(f"{table.path} changes {change}; split the file there")
