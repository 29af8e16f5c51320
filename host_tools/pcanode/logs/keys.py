"""Finds whether a table has a row for each reading, and which columns identify its sensor."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pcanode.errors import UserError
from pcanode.logs.roles import Role
from pcanode.logs.table import Table

_KEY_WORDS = {"id", "entity", "sensor", "node", "device", "topic", "name", "field", "measurement"}
_KEY_WORDS |= {"channel", "probe", "tag", "station", "address", "mac", "metric", "location", "room"}


def find_keys(table: Table) -> list[int] | None:
    """The columns that identify each row's sensor; [] if they fill in turn; None in a wide log."""
    if (given := table.options.sensor_columns) is not None:
        return [table.find_column("--sensor-column", name) for name in given] or None
    is_influx = any(column.heading == "_value" for column in table.columns)  # all tags are keys
    texts = [i for i in table.get_indexes(Role.TEXT) if not table.columns[i].name[-1].isdecimal()]
    named = [i for i in texts if is_influx or _KEY_WORDS.intersection(table.columns[i].words)]
    named += table.get_indexes(Role.ID)
    may_be_unnamed = table.clock.name or len(table.get_indexes(None)) == 1
    unnamed = table.get_indexes(Role.TEXT, None) if may_be_unnamed else []
    rows = table.head.with_columns(time=table.clock.read_times(table.head))
    candidates = dict.fromkeys([*named, *(i for i in unnamed if _is_regular(rows[str(i)], rows))])
    if candidates:  # an export may list its first sensor for longer than the head lasts
        rows = table.read_sample(None if named else 8)
        rows = rows.with_columns(time=table.clock.read_times(rows)).drop_nans("time")
    steps, keys = np.diff(rows["time"]), list[int]()
    is_even = table.clock.name and len(steps) and np.mean(steps == (np.median(steps) or -1)) > 0.9

    def measure_spans(indexes: Sequence[int]) -> pl.Series:
        return rows.group_by(join_cells(indexes)).agg(pl.max("time") - pl.min("time"))["time"]

    for index in candidates:
        spans = measure_spans([*keys, index])
        # The series of a logger and of its replacement do not overlap, and a state has long runs.
        is_parallel = float(spans.sum()) > 1.1 * float(measure_spans(keys).sum())
        is_state = is_even and not keys and len(spans) < len(rows[str(index)].rle()) < len(rows) / 2
        if len(spans) <= len(rows) / 3 and is_parallel and not is_state:
            keys.append(index)
        elif index in named and len(spans) > 1 and not (keys or table.clock.name):
            raise UserError(f"{table.path} has no times to match its sensors by; see --time-column")
    return keys if keys or table.options.hold or _is_filled_in_turn(table) else None


def join_cells(indexes: Sequence[int]) -> pl.Expr:
    parts = [pl.col(str(index)).cast(pl.String).str.strip_suffix(".0") for index in indexes]
    name = pl.concat_str(pl.repeat("", pl.len()), *parts, separator=" ", ignore_nulls=True)
    return name.str.strip_chars().alias("series")


def _is_regular(cells: pl.Series, rows: pl.DataFrame) -> bool:
    """Whether the values of `cells` come in turn, in a section each, or once at each time."""
    count, run_count, time_count = cells.n_unique(), len(cells.rle()), rows["time"].n_unique()
    is_in_turn = min(run_count, (cells == cells.shift(count)).sum()) > 0.8 * len(rows)
    shares_times = 1.5 * time_count < len(rows) > count * time_count / 2
    is_once_each = shares_times and rows.n_unique([cells.name, "time"]) > 0.9 * len(rows)
    return count <= len(rows) / 3 and (is_in_turn or run_count == count or is_once_each)


def _is_filled_in_turn(table: Table) -> bool:
    """Whether each sensor has its column, but rows have at most half of them, or a changing few."""
    cells = pl.col(map(str, table.get_indexes(None))).cast(pl.String).fill_null("")
    is_filled = table.head.head(10_000).select(cells != "").to_numpy().astype(bool)
    counts = is_filled.sum(axis=0)
    is_filled = is_filled[is_filled.any(axis=1)][:, counts > counts.max(initial=0) / 4]
    if len(is_filled) < 2:
        return False
    is_sparse = np.mean(is_filled.mean(axis=1) <= 0.5) > 0.9
    return bool(is_sparse or np.mean(is_filled[1:] != is_filled[:-1]) > 1 / 3)
