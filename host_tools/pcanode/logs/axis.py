"""The time axis: corrects the rows' times, and keeps each time once and in order."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pcanode.logs.clock import Clock
from pcanode.logs.source import Floats, Indexes

_YEAR = 366 * 86_400
_GAP_PERIODS = 10
# One zone for each of the usual rules of daylight saving time.
_ZONES = ["Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York"]
_ZONES += ["Australia/Sydney", "Pacific/Auckland", "America/Santiago"]


class Samples(NamedTuple):
    """Consecutive samples of a log."""

    times: Floats | None  # (n,) seconds, strictly increasing; None if the log has no times
    readings: Floats  # (n, d); NaN if missing


class RowStatus(IntEnum):
    """Whether a row of a file became a sample, or why not."""

    USED = 0
    DUPLICATE = 1  # an earlier row has the same time and readings
    CONFLICT = 2  # an earlier row has the same time and other readings
    NO_TIME = 3
    CLOCK_RESET = 4
    MALFORMED = 5


class Axis(NamedTuple):
    """The result of `order_rows`, with an element for each row."""

    times: Floats
    statuses: Indexes
    originals: Indexes  # the first row of its series with this time; -1 without a valid time
    is_late: NDArray[np.bool_]  # the row before it in its series has a later time
    order: Indexes  # only the USED rows, by time


def find_gaps(times: Floats, period: float) -> Indexes:
    """The indexes of the `times` (seconds, (n,)) that follow a step of over 10 `period`s."""
    return np.flatnonzero(np.diff(times) > _GAP_PERIODS * period) + 1


def is_in_order(times: Floats) -> bool:
    """Whether `order_rows` would change nothing. A step an hour longer may be daylight saving."""
    steps = np.diff(times)
    return bool(np.all((steps > 0) & (steps < _YEAR)) and 3600 not in np.diff(steps))


def order_rows(
    times: Floats, hashes: Indexes, series: Indexes, files: Indexes, clock: Clock
) -> Axis:
    """Put rows on the time axis. Each array has an element for each row, in file order.

    `hashes` are equal for rows with equal readings. `series` identifies the sensor, which has each
    time once, and `files` the file. `times` are in the unit of `clock`, NaN if unknown.
    """
    times, originals, is_late = times.copy(), np.full(len(times), -1), np.zeros(len(times), bool)
    statuses = np.where(np.isfinite(times), RowStatus.USED, RowStatus.NO_TIME)
    if clock.origin:
        statuses[_find_resets(times)] = RowStatus.CLOCK_RESET
    order = np.flatnonzero(statuses == RowStatus.USED)
    for rows in _split_groups(order, files):
        steps = np.diff(times[rows])
        if np.sum(steps < 0) > 3 * np.sum(steps > 0):  # the newest row is first
            is_late[rows[1:]] = True
            rows[:] = rows[::-1]
    order = order[np.argsort(series[order], kind="stable")]
    if clock.origin == "local":
        times[order] -= _find_daylight_offsets(times[order], hashes[order], series[order])
    for rows in _split_groups(order, series):
        if not clock.origin:
            times[rows] = _join_restarts(times[rows], hashes[rows], clock.stamp is not None)
        times[rows] = _spread_shared_stamps(times[rows], hashes[rows])
        is_late[rows[1:]] |= np.diff(times[rows]) < 0
        rows = rows[np.argsort(times[rows], kind="stable")]
        is_first = np.diff(times[rows], prepend=-np.inf) > 0
        originals[rows] = rows[is_first][np.cumsum(is_first) - 1]
        is_equal = hashes[rows] == hashes[originals[rows]]
        statuses[rows] = np.where(is_equal, RowStatus.DUPLICATE, RowStatus.CONFLICT) * ~is_first
    order = np.flatnonzero(statuses == RowStatus.USED)
    return Axis(times, statuses, originals, is_late, order[np.argsort(times[order], kind="stable")])


def _split_groups(rows: Indexes, groups: Indexes) -> list[Indexes]:
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1) if len(rows) else []


def _find_resets(times: Floats) -> NDArray[np.bool_]:
    """The times a year from all others that are rare, or that count from a clock's default date."""
    ordered, is_reset = np.sort(times[np.isfinite(times)]), np.zeros(len(times), bool)
    clusters = np.split(ordered, np.flatnonzero(np.diff(ordered) > _YEAR) + 1)
    for cluster in clusters if 1 < len(clusters) < len(ordered) / 4 else ():
        day_of_year = pl.Series(cluster[:1] // 86_400).cast(pl.Date).dt.ordinal_day()[0]
        is_default = day_of_year in (1, 6, 364, 365) and cluster[-1] + 5 * _YEAR < clusters[-1][0]
        if is_default or len(cluster) <= max(len(ordered) / 100, 1):
            is_reset |= (cluster[0] <= times) & (times <= cluster[-1])
    return is_reset


def _find_daylight_offsets(times: Floats, hashes: Indexes, series: Indexes) -> Floats:
    """Seconds of daylight saving in each local time, if the log repeats or skips a zone's hour."""
    steps = np.where(np.diff(series, prepend=-1) == 0, np.diff(times, prepend=0), np.nan)
    is_back = (steps > -3600) & (steps < 0)
    is_shared = (steps == 0) & (hashes != np.roll(hashes, 1))
    is_repeat = is_back | (is_shared & (is_shared.sum() < len(times) / 10))  # else only coarse
    skipped = times[steps == np.roll(steps, 1) + 3600] - 1800

    def localize(seconds: Floats, zone: str, ambiguous: Any) -> pl.Series:
        local = pl.Series(seconds * 1e3).cast(pl.Datetime("ms"))
        return local.dt.replace_time_zone(zone, ambiguous=ambiguous, non_existent="null")

    for zone in _ZONES:
        if localize(np.append(times[is_repeat], skipped), zone, "null").has_nulls():
            early, late = (localize(times, zone, c).dt.dst_offset() for c in ("earliest", "latest"))
            if not early.has_nulls():  # else the log has the hour that the zone skips
                rows = pl.DataFrame({"twice": early != late, "series": series, "back": is_back})
                has_gone_back = pl.col("back").cum_max().over(pl.struct("twice", "series").rle_id())
                is_second = is_repeat | rows.select(has_gone_back).to_series().to_numpy()
                return np.where(is_second, late.dt.total_seconds(), early.dt.total_seconds())
    return np.zeros(len(times))


def _join_restarts(times: Floats, hashes: Indexes, is_time_of_day: bool) -> Floats:
    """Continue an uptime after each restart, unless sorting it gives even steps."""
    keys = hashes ^ times.view(np.int64)
    _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    distinct = np.sort(first_rows)
    steps = np.diff(
        np.unwrap(times[distinct], period=86_400) if is_time_of_day else times[distinct]
    )
    period = np.median(steps[steps > 0]) if (steps > 0).any() else 1
    sorted_steps = np.diff(np.sort(times[distinct]))
    usual = np.median(sorted_steps) if len(sorted_steps) else 0
    is_even = (sorted_steps > usual / 2) & (sorted_steps < _GAP_PERIODS * usual)
    if is_even.all() and not is_time_of_day:
        return times
    joined = times[0] + np.cumsum([0, *np.where(steps < 0, period, steps)])
    return np.take(joined, np.searchsorted(distinct, first_rows[inverse]))


def _spread_shared_stamps(times: Floats, hashes: Indexes) -> Floats:
    """Space rows evenly between stamps, if the stamps are too coarse to tell the rows apart."""
    steps = np.diff(times, append=np.nan)
    tick = np.median(steps[steps > 0]) if (steps > 0).any() else 1
    if np.mean((steps == 0) & (hashes != np.roll(hashes, -1))) < (0.01 if tick <= 1 else 0.1):
        return times
    ends = np.flatnonzero(steps != 0)
    lengths = np.diff(ends, prepend=-1)
    spans = np.where(steps[ends] > 0, np.minimum(steps[ends], tick), tick)
    spacings = np.repeat(spans / np.maximum(lengths, np.median(lengths)), lengths)
    positions = np.arange(len(times)) - np.repeat(ends - lengths + 1, lengths)
    return np.asarray(times + spacings * positions)
