"""A checked log as NetCDF-4, in the Climate and Forecast (CF) conventions."""

import re
from collections.abc import Sequence
from pathlib import Path

import netCDF4
import numpy as np
import polars as pl

from pcanode.checking.columns import (
    ALL_REASONS,
    FLAG_NAMES,
    REASON_TYPE,
    build_columns,
    get_value_names,
    join_columns,
)
from pcanode.checking.result import CheckResult


def write_netcdf(result: CheckResult, cells: pl.DataFrame, path: Path) -> None:
    """Write a variable for each of the user's `cells` and each added column, and one of times."""
    added = build_columns(result, slice(None))
    samples = result.rows.sample_indexes
    times = None if result.times is None else np.where(samples < 0, np.nan, result.times[samples])
    # A CF coordinate must be monotonic, and the user's rows need not be.
    dimension = "time" if times is not None and (np.diff(times) > 0).all() else "row"
    with netCDF4.Dataset(path, "w") as dataset:
        dataset.setncatts({"Conventions": "CF-1.11", "history": "pcanode check"})
        dataset.createDimension(dimension, len(cells))
        if times is not None:
            time = dataset.createVariable("time", "f8", dimension)
            time[:] = times
            time.setncatts(_describe_times(result.log.time_origin))
        variables = {
            column.name: _add_variable(dataset, dimension, column)
            for column in join_columns(cells, added)
        }
        if times is not None and dimension != "time":
            for variable in variables.values():
                variable.coordinates = "time"
        units = [""] * len(added) if result.rows.is_long else result.log.units
        for name, value_column, unit in zip(
            get_value_names(result), result.rows.value_columns, units, strict=False
        ):
            reading, flag, reason = (
                variables[key] for key in (value_column, f"{name} flag", f"{name} reason")
            )
            reading.ancillary_variables = f"{flag.name} {reason.name}"
            flag.standard_name, reason.standard_name = "aggregate_quality_flag", "status_flag"
            _describe_flags(flag, list(FLAG_NAMES), list(FLAG_NAMES.values()))
            _describe_flags(reason, range(len(ALL_REASONS)), ALL_REASONS)
            for key in (value_column, f"{name} estimate"):
                if unit and key in variables:
                    variables[key].units = unit


def _describe_times(origin: str | None) -> dict[str, str]:
    if origin is None:
        return {"long_name": "time from an arbitrary origin", "units": "s"}
    attributes = {"standard_name": "time", "units": "seconds since 1970-01-01 00:00:00"}
    comment = {"comment": "The logger's own standard time: the log states no time zone."}
    return attributes | {"calendar": "proleptic_gregorian"} | (comment if origin == "local" else {})


def _describe_flags(
    variable: "netCDF4.Variable[np.uint8]", values: Sequence[int], meanings: Sequence[str]
) -> None:
    variable.flag_values, variable.flag_meanings = np.array(values, np.uint8), " ".join(meanings)


def _add_variable(
    dataset: netCDF4.Dataset, dimension: str, column: pl.Series
) -> "netCDF4.Variable[np.uint8]":
    """Name the variable as CF requires. Its `long_name` is the column's name."""
    stem = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W+", "_", column.name, flags=re.ASCII))
    name = stem = stem.rstrip("_")[:200]
    copy_count = 1
    while name == dimension or name in dataset.variables:
        copy_count += 1
        name = f"{stem}_{copy_count}"
    if column.dtype == REASON_TYPE:
        column = (column.to_physical() + 1).fill_null(0).cast(pl.UInt8)
    if column.dtype.is_integer() or column.dtype.is_float():
        values = column.to_numpy()
        fill_value = np.nan if values.dtype.kind == "f" else False
        variable = dataset.createVariable(
            name, values.dtype, dimension, "zlib", complevel=1, fill_value=fill_value
        )
    else:
        values = column.cast(pl.String).fill_null("").to_numpy()
        variable = dataset.createVariable(name, str, dimension)
    variable[:] = values
    variable.long_name = column.name
    return variable
