"""Tells the columns of readings from times, counters, ids and flags."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import numpy as np

from pcanode.logs.cells import Kind
from pcanode.logs.source import Floats
from pcanode.logs.units import is_unit, split_unit

_CLOCK = {
    "time",
    "timestamp",
    "datetime",
    "date",
    "datenum",
    "epoch",
    "unixtime",
    "uptime",
    "elapsed",
}
_CLOCK |= {"millis", "micros", "ticks", "zeit", "datum", "tiempo", "fecha", "tijd", "tid"}
_CALENDAR = {"year", "month", "day", "doy", "jday", "hour", "minute", "second", "weekday", "week"}
_CALENDAR |= {"yr", "yy", "yyyy", "mo", "dd", "hr", "hh", "min", "sec", "ss", "hhmm", "ms", "msec"}
# Sensors have such names too, so they count only on a column with even steps.
_WEAK_CLOCK = _CALENDAR | {"t", "ts", "s", "us", "tick", "unix", "utc", "clock", "temps", "x"}
_DURATION = {"secs", "seconds", "minutes", "hours", "days"}
_COUNTER = {"index", "idx", "record", "rec", "row", "line", "seq", "sequence", "sample", "scan"}
_COUNTER |= {"id", "entry", "frame", "packet", "step", "counter", "number", "num", "nr", "unnamed"}
_ID = {"id", "node", "device", "station", "site", "address", "addr", "serial", "table"}
_WEAK_ID = {"sensor", "channel", "ch", "probe", "no", "nr", "num", "number"}
_FLAG = {"flag", "flags", "qc", "qa", "qf", "cd", "status", "alarm"}
_COMPASS = {"direction", "dir", "winddir", "wdir", "wd", "heading", "azimuth", "yaw", "compass"}
_FULL_TURNS = {"deg": 360, "degree": 360, "degrees": 360, "°": 360, "rad": 2 * np.pi}
_TIME_UNIT = re.compile(r"(?i)[nuµμm]?s|sec(onds?)?|min(utes?)?|h(ours?)?|days?")


class Role(Enum):
    """Why a column is no channel, in words for the user."""

    TIME = "times"
    COUNTER = "row counters"
    ID = "ids"
    TEXT = "text"
    UNIT = "units"
    COMPASS = "compass angles, which jump at north: log their sine and cosine instead"
    FLAG = "flags"


@dataclass
class Column:
    """A column, with its first HEAD_ROWS `cells` and the finite `values` among them."""

    name: str
    unit: str
    heading: str  # as the file spells it
    kind: Kind = Kind.NUMBER
    cells: Sequence[str] = ()
    values: Floats = field(default_factory=lambda: np.zeros(0))
    role: Role | None = None  # None for readings

    @cached_property
    def words(self) -> list[str]:
        """The words of the heading: "ticks_ms" and "TicksMs" have ticks and ms."""
        stem = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(self.heading)[0])
        return re.findall(r"[^\W\d_]+", stem.casefold().replace("__index_level", "index"))

    @property
    def is_counting(self) -> bool:
        """Whether a column of times counts on, unlike a part of a date such as the minute."""
        return not (
            self.words and _CALENDAR.issuperset(self.words) and (np.diff(self.values) <= 0).any()
        )

    @property
    def full_turn(self) -> float | None:
        """The value at which the readings wrap, if the unit or the name is an angle's."""
        by_name = 360 if _COMPASS.intersection(self.words) and not is_unit(self.unit) else None
        return _FULL_TURNS.get(self.unit.casefold(), by_name)


def find_role(column: Column, columns: Sequence[Column]) -> Role | None:
    """The role of one of `columns`. To rise is not enough: a name or even steps must agree."""
    words, values, steps = set(column.words), column.values, np.diff(column.values)
    stem = re.sub(" (flag|reason|estimate)$", "", column.name)  # as `check` writes them
    is_added = stem != column.name and any(stem == other.name for other in columns)
    if column.kind is Kind.TIME:
        return Role.TIME
    if is_added or (words & _FLAG and is_whole(values) and not is_unit(column.unit)):
        return Role.FLAG
    if column.kind is Kind.TEXT:
        return Role.UNIT if words & {"unit", "units"} else Role.TEXT
    if words & _COMPASS and column.full_turn and not (abs(values) > 360).any():
        return Role.COMPASS
    if len(values) < 2 or (is_unit(column.unit) and not _TIME_UNIT.fullmatch(column.unit)):
        return None
    is_plain = is_whole(values) and bool(words) and not re.search(r"(?<!: )\d", column.heading)
    is_ordered = max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.9
    is_epoch = find_epoch_unit(np.median(values)) is not None
    if (is_epoch and words & (_CLOCK | {"ts", "t"})) or (is_ordered and words & _CLOCK):
        return Role.TIME
    if words == {"x", "value"} or (words and words <= _CLOCK):
        return Role.TIME
    if is_plain and words <= _CALENDAR and values.min() >= 0 and is_cyclic(values):
        return Role.TIME
    if is_plain and is_ordered and words <= _COUNTER | {"no"} and words & _COUNTER:
        return Role.COUNTER
    counts = np.unique(values, return_counts=True)[1]
    is_balanced = 2 < counts.max() <= 2 * counts.min()  # a "sensor" may be readings, too
    if is_plain and ("id" in words or (words <= _ID | _WEAK_ID and (words & _ID or is_balanced))):
        return Role.ID
    step = np.median(steps)
    jitter = max(abs(step) / 20, 1 if abs(step) >= 10 else 0)
    if len(steps) < 2 or step == 0 or np.mean(abs(steps - step) <= jitter) < 0.9:
        return None
    # The column is a linear function of the row.
    is_probe = re.fullmatch(r"T|.*\d", column.heading) and np.ptp(steps) > abs(step) / 1000
    if is_epoch or words & _DURATION or (words and words <= _WEAK_CLOCK and not is_probe):
        return Role.TIME
    if (
        is_whole(values)
        and abs(step) == 1
        and (len(steps) >= 10 or words <= {"n", "no", "i", "count"})
    ):
        return Role.COUNTER
    has_stamps = any(other.kind is Kind.TIME for other in columns) and len(steps) >= 100
    is_first = column is columns[0] and not column.heading
    return Role.TIME if is_first or (has_stamps and not is_probe) else None


def find_epoch_unit(value: float | np.floating) -> float | None:
    """Seconds in one unit of `value`, if it may be a recent time since 1970."""
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 6e8 < value * unit < 4e9), None)


def is_whole(values: Floats) -> bool:
    return bool((values == values.round()).all())


def is_cyclic(values: Floats) -> bool:
    """Whether `values` turn only to start again: hours do, humidity does not."""
    steps = np.diff(values)
    restarts = (abs(steps[turns]) >= np.ptp(values) * 0.7 for turns in (steps < 0, steps > 0))
    return any(is_restart.sum() >= 0.8 * len(is_restart) for is_restart in restarts)
