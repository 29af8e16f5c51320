"""Parses timestamps in text to seconds since 1970."""

import re
from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np
import polars as pl

from pcanode.logs.source import Floats

_STAMP = (
    r"^(?i:(?:mon|tue|wed|thu|fri|sat|sun)\w*,? )?"
    r"(?P<date>\d{8}|\d+[-/.] ?\w+[-/.] ?\d+|\d+\.? \w+[.,]? \d+"
    r"|[A-Za-z]+[-/. ]+\d+(?:[-/, ]+\d{4})?|\d{4}-\d+)?"
    r"[T_,. -]*(?:(?P<hour>\d{3,5}:|\d\d?)[:.-]?(?P<minute>\d\d)?"
    r"(?:[:.-]?(?P<second>\d\d(?:[.,:]\d+)?))?)?"
    r"\s*(?P<half>(?i:[ap]\.?m\.?))? ?(?P<zone>[A-Z]{1,4})? ?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?(?: (?P<year>\d{4}))?$"
)
DATE_FORMATS = ["%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"]
DATE_FORMATS += ["%d-%B-%Y", "%d-%B-%y", "%B-%d-%Y", "%Y-%B-%d", "%Y%m%d", "%Y-%j"]
_TIME_FORMATS = ("%T", "%R", "%T%.f", "%T%.f%#z", "%I:%M:%S %p", "%I:%M %p")
ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
ZONE_HOURS |= {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "AEST": 10, "AEDT": 11, "NZST": 12}
ZONE_HOURS |= {"NZDT": 13, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
ZONE_HOURS |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8}


def split_stamps(stamps: pl.Series) -> pl.DataFrame:
    """Split each stamp into its `date`, with hyphens, its `seconds` in UTC, and `has_zone`."""
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).str.replace("[,:]", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    is_afternoon = pl.col("half").str.contains("[pP]")
    hour = pl.coalesce(hour % 12 + 12 * is_afternoon, hour)
    offset = (zone_hour + zone_minute / 60) * pl.when(sign="-").then(-1).otherwise(1)
    zone = pl.col("zone").replace_strict(ZONE_HOURS, default=None)
    seconds = 3600 * (hour - offset - zone.fill_null(0)) + 60 * minute + second
    is_duration = pl.col("date").is_null() & pl.col("second").is_not_null()
    is_valid = pl.coalesce("date", "minute").is_not_null() & ((hour <= 24) | is_duration)
    date = pl.concat_str("date", "year", separator="-", ignore_nulls=True)
    parts = stamps.str.extract_groups(_STAMP).struct.unnest()
    return parts.select(
        date=date.str.replace_all("[-/., ]+", "-").str.replace(r"^(\d{4}-\d\d)$", "$1-01"),
        seconds=pl.when(is_valid & (minute < 60)).then(seconds),
        has_zone=pl.coalesce(zone, "sign").is_not_null(),
    )


def join_parts(parts: pl.DataFrame, date_format: str) -> Floats:
    """The times of `split_stamps`'s rows, NaN if invalid. A `date_format` of "" is for no date."""
    if not date_format:
        return np.where(parts["date"] == "", parts["seconds"], np.nan)
    return np.asarray(parse_exactly(parts["date"], date_format) + parts["seconds"].to_numpy())


def parse_exactly(stamps: pl.Series, time_format: str) -> Floats:
    """The times of the stamps that have the strftime format `time_format`; NaN for the others."""
    with suppress(pl.exceptions.PolarsError):
        times = stamps.str.to_datetime(time_format, time_unit="us", strict=False, cache=False)
        seconds = (times.dt.epoch("us") / 1e6).to_numpy()
        return np.where(seconds > -5e9, seconds, np.nan)  # %Y also matches two digits
    return np.full(len(stamps), np.nan)


def parse_stamps(stamps: pl.Series, date_format: str, example: str) -> Floats:
    """The times of `stamps`, NaN if invalid. Those spelt like `example` are ten times as fast."""
    times = parse_exactly(stamps, _find_exact_format(example, date_format)).copy()
    if len(others := np.flatnonzero(np.isnan(times))):
        parts = split_stamps(stamps[others])
        times[others] = np.fmax(join_parts(parts, date_format), join_parts(parts, "%Y-%m-%d"))
    return times


@cache
def _find_exact_format(stamp: str, date_format: str) -> str:
    stamps, mark = pl.Series([stamp]), (re.findall("[-/.]", stamp) or "-")[0]
    expected = join_parts(split_stamps(stamps), date_format)
    spellings = map("".join, product([date_format.replace("-", mark)], " T", _TIME_FORMATS))
    return next((s for s in spellings if parse_exactly(stamps, s) == expected), "%F %T")


def find_date_formats(stamps: pl.Series, candidates: list[str]) -> dict[str, Floats]:
    """The `candidates` that parse most stamps and leave the shortest gaps, with their times."""
    parts = split_stamps(stamps)
    times = {candidate: join_parts(parts, candidate) for candidate in candidates}
    counts = {candidate: np.isfinite(times[candidate]).sum() for candidate in candidates}
    gap_scores = {}
    for candidate, count in counts.items():
        if count == max(counts.values()) and count >= len(stamps) / 2:
            steps = np.diff(np.unique(times[candidate][np.isfinite(times[candidate])]))
            gap_scores[candidate] = (
                np.log(steps / np.median(steps)).clip(0).sum() if len(steps) else 0
            )
    return {c: times[c] for c, score in gap_scores.items() if score < min(gap_scores.values()) + 1}
