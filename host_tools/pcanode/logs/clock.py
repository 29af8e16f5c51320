"""Finds the columns that hold a table's time, and reads them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

import numpy as np
import polars as pl

from pcanode.logs import stamps
from pcanode.logs.roles import Column, Role, find_epoch_unit, is_cyclic, is_whole
from pcanode.logs.source import HEAD_ROWS, Floats

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "micros": 1e-6, "ms": 1e-3, "millis": 1e-3}
_SECONDS |= {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "min": 60, "minutes": 60}
_SECONDS |= {"h": 3600, "hours": 3600, "days": 86_400}
_DAYS_AT_1970 = (25_569, 719_529, 2_440_587.5)  # in spreadsheets, MATLAB and Julian dates
_PART_NAMES = {
    "year": "y+|yr|year|jahr",
    "month": "mm?|mo|mon|month|monat",
    "day": "dd?|dy|day|tag|doy|j(ulian)?day|dayofyear",
    "hour": "hh?|hr|hour|stunde|time|hhmm(ss)?|hourminute",
    "minute": "mm?|mn|mi|min|minute",
    "second": "ss?|sec|second",
}


@dataclass
class Clock:
    """Reads each row's time, as seconds if `is_seconds`. By default that is its line number."""

    read_times: Callable[[pl.DataFrame], Floats] = lambda rows: rows["line"].to_numpy() * 1.0
    name: str = ""  # of the column; "" if the table has no times
    is_seconds: bool = False
    origin: Literal["utc", "local"] | None = None  # the zone, if the times count from 1970
    stamp: pl.Expr | None = None  # the time as the file spells it, if it is text
    date_formats: list[str] = field(default_factory=list)  # those that fit; the first is used

    def read_dates(self, rows: pl.DataFrame) -> pl.Series:
        if self.stamp is not None:
            return rows.select(self.stamp).to_series()
        return format_times(self.read_times(rows))


def format_times(times: Floats) -> pl.Series:
    """ISO dates for seconds since 1970."""
    milliseconds = pl.Series(np.where(abs(times) < 1e11, times * 1e3, np.nan)).round()
    return milliseconds.cast(pl.Datetime("ms"), strict=False).dt.to_string("%F %T%.f")


def make_stamp_clock(name: str, stamp: pl.Expr, head: pl.DataFrame, given: str | None) -> Clock:
    """A clock of text in the strftime format `given`, or in one that the rows of `head` show."""

    def read_times(rows: pl.DataFrame) -> Floats:
        if given:
            return stamps.parse_exactly(clock.read_dates(rows), given)
        return stamps.parse_stamps(clock.read_dates(rows), clock.date_formats[0], sample[-1] or "")

    clock = Clock(read_times, name, True, stamp=stamp)
    sample = clock.read_dates(head.gather_every(len(head) // HEAD_ROWS + 1))
    found = stamps.find_date_formats(sample, ["", *stamps.DATE_FORMATS])
    if not given and (not found or sample.n_unique() < 2):
        return Clock(stamp=stamp)
    clock.date_formats = [] if given else list(found)
    if re.search("%[YyFDs+]", given or clock.date_formats[0]):
        clock.origin = "utc" if stamps.split_stamps(sample)["has_zone"].any() else "local"
    return clock


def make_number_clock(column: Column, read_values: Callable[[pl.DataFrame], Floats]) -> Clock:
    """Bare numbers need a unit in their heading, unless they are clearly dates."""
    words, median = column.words, np.median(column.values)
    named = [_SECONDS[word] for word in (column.unit.casefold(), *words) if word in _SECONDS]
    unit = named[0] if named else find_epoch_unit(median)
    steps = np.diff(np.unique(column.values))
    step = np.median(steps) if len(steps) else 0
    in_days = {"date", "datetime", "datum"} & set(words) or abs(step - round(step, 3)) > 1e-6
    origins = [days for days in _DAYS_AT_1970 if find_epoch_unit((median - days) * 86_400) == 1]
    if in_days and unit in (None, 86_400) and origins:

        def read_days(rows: pl.DataFrame) -> Floats:
            return np.round((read_values(rows) - origins[0]) * 86_400, 0 if step > 1e-4 else 2)

        return Clock(read_days, column.name, True, "local")
    origin: Literal["utc"] | None = "utc" if unit and find_epoch_unit(median * unit) == 1 else None
    return Clock(lambda rows: read_values(rows) * (unit or 1), column.name, bool(unit), origin)


def find_stamp(columns: Sequence[Column], indexes: list[int]) -> pl.Expr | None:
    """Join the columns that make up a timestamp: a date, a time of day, their parts, a zone.

    `indexes` are the columns of dates and times to choose from. The parts get the role TIME.
    """
    # An export may also give each row the constant start and end of its query.
    indexes = sorted(indexes, key=lambda index: -len(set(columns[index].cells)))
    parts = _find_date_parts(columns)
    number = {part: _get_text(index).str.zfill(2) for part, index in parts.items()}
    texts = {index: "\n".join(columns[index].cells) for index in indexes}
    full = [i for i in indexes if re.search(r"\d[ T_,]+\d+[:.]\d|\d{8}[T_]?\d\d", texts[i])]
    halves = sorted(indexes[:2], key=lambda index: (":" in texts[index], index))
    dates = [_get_text(index) for index in halves[:1] if ":" not in texts[index]]
    times = [_get_text(index) for index in halves[len(dates) :]]
    if {"year", "day"} <= set(parts) and not (full or dates):
        day = [number["month"], number["day"]] if "month" in parts else [number["day"].str.zfill(3)]
        dates = [pl.concat_str(number["year"], *day, separator="-")]
    if "hour" in parts and dates and not times:
        digit_count = 6 if (latest := columns[parts["hour"]].values.max()) > 2400 else 4
        rest = [number[part] for part in ("minute", "second") if part in parts] or [pl.lit("00")]
        packed = number["hour"].str.zfill(digit_count).str.replace(r"^(\d\d)", "$1:")
        times = [packed if latest > 24 else pl.concat_str(number["hour"], *rest, separator=":")]
    for index in parts.values() if dates and not full else ():
        columns[index].role = Role.TIME
    pieces = [_get_text(full[0])] if full else dates[:1] + times[:1]
    zones = [i for i, c in enumerate(columns) if set(c.cells) <= set(stamps.ZONE_HOURS)]
    return pl.concat_str(*pieces, *map(_get_text, zones[:1]), separator=" ") if pieces else None


def _get_text(index: int) -> pl.Expr:
    return pl.col(str(index)).cast(pl.String).str.strip_suffix(".0")


def _find_date_parts(columns: Sequence[Column]) -> dict[str, int]:
    """The index of each column such as the month: by name, or else by position after a year."""
    whole = [i for i, c in enumerate(columns) if len(c.values) and is_whole(c.values)]
    cyclic = [index for index in whole if is_cyclic(columns[index].values)]
    parts: dict[str, int] = {}
    for part, pattern in _PART_NAMES.items():
        named = [i for i in whole if re.fullmatch(pattern, "".join(columns[i].words))]
        named = [i for i in named if i in cyclic or columns[i].words != ["hr"]]  # or humidity
        free = [index for index in named if index not in parts.values()]
        previous = {"month": "year", "minute": "hour", "second": "minute"}.get(part, "")
        if free and (not previous or previous in parts):
            parts[part] = free[0]
    for index in cyclic if not any(column.heading for column in columns) else ():
        if 1970 <= columns[index].values.min() <= columns[index].values.max() <= 2100:
            run = list(takewhile(cyclic.__contains__, range(index, len(columns))))
            month, day = (columns[i].values for i in [*run[1:], index, index][:2])
            has_month = month.max() <= 12 and 1 <= day.min() <= day.max() <= 31
            names = [part for part in _PART_NAMES if has_month or part != "month"]
            return dict(zip(names, run, strict=False))
    return parts
