"""Adds quality flags to the rows of a log. docs/check.md describes the result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pcanode.checking.columns import (
    ALL_REASONS,
    REASON_TYPE,
    build_columns,
    join_columns,
    name_input_columns,
)
from pcanode.checking.output import convert_numbers, write_report
from pcanode.checking.result import assess_log
from pcanode.files import REPORT_EXTENSIONS, refuse_overwrite, require_extension
from pcanode.logs import open_log
from pcanode.model import Model

__all__ = ["check"]


def check(
    table: Any,
    model: Model | None = None,
    *,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    fill: bool = False,
    report: str | Path | None = None,
    **options: Any,
) -> Any:
    """Return a copy of `table` with the columns `NAME flag` and `NAME reason` for each channel.

    Args:
        table: A pandas or polars frame, an (n, d) array with a sample a row, an open log or a path.
        model: A model of the healthy array, whose channels are found by name. Without one, the
            relations of the channels are found in `table`.
        ranges: The lowest and highest possible reading in its unit, by channel name or glob.
        fill: Whether to add `NAME estimate`, for the readings that are missing or failed.
        report: An HTML file to write, with plots of the faults.
        options: Those of `open_log`, such as `columns` and `missing`.

    Returns:
        A pandas frame with the same index for a pandas frame, and otherwise a polars frame.
    """
    report_path = Path(report) if report else None
    require_extension(REPORT_EXTENSIONS, report_path)
    refuse_overwrite([report_path], [])
    if model:
        options |= {"channels": model.channels, "units": model.units, "period": model.period}
    if isinstance(table, list) and np.ndim(table) == 2:
        table = np.array(table)
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    result = assess_log(open_log(table, keep_cells=True, **options), model, ranges or {}, fill)
    if report_path:
        write_report(result, report_path)
    added = build_columns(result, slice(None))
    if isinstance(table, pl.DataFrame):
        return join_columns(table, added)
    if hasattr(table, "iloc"):
        return _join_pandas(table, added)
    return join_columns(convert_numbers(result.rows), added)


def _join_pandas(table: Any, added: pl.DataFrame) -> Any:
    import pandas as pd  # type: ignore[import-untyped]  # installed, since `table` is from it

    def convert(column: pl.Series) -> Any:
        if column.dtype != REASON_TYPE:
            return column.to_numpy()
        return pd.Categorical.from_codes(column.to_physical().fill_null(-1), ALL_REASONS[1:])

    columns = {column.name: convert(column) for column in added}
    names = name_input_columns(list(table.columns), added.columns)
    kept = table.loc[:, [name in names for name in table.columns]].rename(columns=names)
    return pd.concat([kept, pd.DataFrame(columns, table.index)], axis=1)
