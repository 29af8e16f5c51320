"""Turns a log with a row for each reading into one with a column for each sensor."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pcanode.errors import UserError
from pcanode.logs.keys import join_cells
from pcanode.logs.loading import SERIES, TIME, VALUES, Loader, Part, Spool
from pcanode.logs.names import name_columns
from pcanode.logs.notes import Note, Notes
from pcanode.logs.roles import Column, Role, find_role
from pcanode.logs.selection import locate_channels
from pcanode.logs.source import Floats, Indexes, require_size
from pcanode.logs.table import Schema, Table
from pcanode.text import some

_CHANGE_CLOCKS = ("last_changed", "last_updated")  # Home Assistant's
_HELD = Note("Held {count} until the sensor's next report, as sent on change (see --hold)", "value")


def load_long(tables: Sequence[Table], keys: list[int], keep_cells: bool) -> tuple[Schema, Loader]:
    """Pivot `tables` by the columns `keys` of the first; return the sensors' columns and rows."""
    first, parts = tables[0], []
    indexes = [index for index in first.get_indexes(None, Role.COMPASS) if index not in keys]
    unit_indexes = first.get_indexes(Role.UNIT)[:1] * (len(indexes) == 1)
    groups = [[first.columns[i] for i in group] for group in (indexes, keys, unit_indexes)]
    for table in tables:
        values, *names = (
            locate_channels(table, [c.name for c in group], [c.unit for c in group])
            if group
            else []
            for group in groups
        )
        parts.append(Part(table, values, pl.concat_str(map(join_cells, names), separator="\0")))
    loader = Loader(parts, keep_cells)
    row_count = loader.spool.row_count
    channels = _pivot(loader)
    gathered = Note(f"Gathered {row_count:,} rows into {{count}}, by {{examples}}", "sample")
    key_names = some([column.name for column in groups[1]]) or "time"
    loader.notes.add(gathered, key_names, count=loader.spool.row_count)
    columns = _name_sensors(list(loader.series), groups[0], channels)
    return Schema(first.path, first.options, columns), loader


def _pivot(loader: Loader) -> Indexes:
    """Replace the loader's rows with samples. Return the channel of each series and variable."""
    table, spool = loader.parts[0].table, loader.spool
    values, series = spool.read(slice(None), VALUES), spool.read(slice(None), SERIES).astype(int)
    channels = _number_channels(values, series)
    channel_count, loader.channel_indexes = channels.max() + 1, channels[series]
    require_size(table.path, 1, channel_count)
    rows, variables = np.nonzero(~np.isnan(values) & (loader.channel_indexes >= 0))
    values, sensors = values[rows, variables], loader.channel_indexes[rows, variables]
    axis = loader.build_axis(rows, spool.read(rows, TIME), values.view(np.int64), sensors)
    if not len(order := axis.order):
        raise UserError(f"{table.path} has no readings with times; see --sensor-column")
    times, values, sensors = axis.times[order], values[order], sensors[order]
    period, hold_time = _measure_reporting(times, values, sensors, table)
    starts = _find_round_starts(times, sensors, rows[order], period)
    require_size(table.path, len(starts), channel_count)
    sample_indexes = np.zeros(len(rows), int)
    sample_indexes[order] = np.searchsorted(starts, np.arange(len(order)), "right") - 1
    samples = np.full((len(starts), VALUES.start + channel_count), np.nan)
    samples[:, TIME], samples[:, VALUES][sample_indexes[order], sensors] = times[starts], values
    for readings in samples[:, VALUES].T:
        _hold_readings(readings, samples[:, TIME], hold_time, loader.notes)
    loader.spool, loader.first_rows = Spool(), rows[order[starts]]
    loader.spool.append(samples)
    loader.sample_indexes, loader.statuses = np.full(len(series), -1), np.zeros(len(series), int)
    loader.sample_indexes[rows] = sample_indexes[axis.originals]
    np.maximum.at(loader.statuses, rows, axis.statuses)
    return channels


def _number_channels(values: Floats, series: Indexes) -> Indexes:
    """A variable that is constant in each series, such as a depth, only describes it: -1."""
    low, high = np.full((2, series.max() + 1, values.shape[1]), np.nan)
    np.fmin.at(low, series, values)
    np.fmax.at(high, series, values)
    is_channel = ~np.isnan(low) & ((low < high).any(axis=0) | ~(low < high).any())
    return np.where(is_channel, np.cumsum(is_channel).reshape(is_channel.shape) - 1, -1)


def _name_sensors(series: list[str], variables: list[Column], channels: Indexes) -> list[Column]:
    headings, units = [], []
    has_several = (channels >= 0).any(axis=0).sum() > 1
    for series_index, variable in np.argwhere(channels >= 0):
        name, _, unit = series[series_index].rpartition("\0")
        words = name, variables[variable].name * bool(has_several or not name), unit and f"[{unit}]"
        headings.append(" ".join(filter(None, words)))
        units.append(variables[variable].unit)
    columns = [Column(*naming) for naming in name_columns(headings, units)]
    for column in columns:
        column.role = find_role(column, ())
    return columns


def _measure_reporting(
    times: Floats, values: Floats, sensors: Indexes, table: Table
) -> tuple[float, float]:
    """The sensors' usual interval, and how long a reading holds: 0 unless they report on change."""
    groups = np.split(np.argsort(sensors, kind="stable"), np.cumsum(np.bincount(sensors)))
    if not (groups := [group for group in groups if len(group) > 1]):
        return np.inf, 0
    intervals = [np.diff(times[group]) for group in groups]
    short, median, long = np.quantile(np.concatenate(intervals), [0.25, 0.5, 0.98])
    regularity = np.mean([np.mean(abs(steps - median) <= median / 4) for steps in intervals])
    # Readings that often move by their smallest step would also repeat, if they were all sent.
    changes = [abs(np.diff(np.nan_to_num(values[group], posinf=1e300))) for group in groups]
    lacks_repeats = (
        np.mean([np.sum(steps < 1.5 * steps.min()) > len(steps) / 10 + 9 for steps in changes])
        > 0.5
    )
    is_declared = table.clock.name in _CHANGE_CLOCKS or table.options.hold
    if table.options.hold is False or not (is_declared or lacks_repeats or regularity < 0.75):
        return median, 0
    return short, np.inf if is_declared else 5 * long


def _find_round_starts(times: Floats, sensors: Indexes, rows: Indexes, period: float) -> list[int]:
    """A round ends when a sensor reports again, after `period`, or after 0.6 of it in silence."""
    ends, order = np.searchsorted(times, times + period), np.argsort(sensors, kind="stable")
    repeats = np.flatnonzero(np.diff(sensors[order]) == 0)
    np.minimum.at(ends, order[repeats], order[repeats + 1])
    silences = np.flatnonzero(np.diff(times) >= 0.6 * period)
    ends[silences] = silences + 1
    ends = np.minimum.accumulate(ends[::-1])[::-1]
    row_starts, starts = np.flatnonzero(np.diff(rows, prepend=-1, append=-1)), [0]
    ends = row_starts[np.searchsorted(row_starts, ends, "right") - 1]  # no row is split
    while (end := max(ends[starts[-1]], starts[-1] + 1)) < len(times):
        starts.append(end)
    return starts


def _hold_readings(readings: Floats, times: Floats, hold_time: float, notes: Notes) -> None:
    """Fill each NaN from the latest report. Infinity is a report of no reading, and becomes NaN."""
    latest = np.maximum.accumulate(np.where(np.isnan(readings), 0, np.arange(len(readings))))
    is_known = np.isfinite(readings[latest]) & (times - times[latest] <= hold_time)
    notes.add(_HELD, count=int(np.sum(is_known & np.isnan(readings))))
    readings[:] = np.where(is_known, readings[latest], np.nan)
