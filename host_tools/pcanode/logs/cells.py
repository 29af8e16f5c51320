"""What the text of one cell says."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple, TypeVar

from pcanode.logs.units import UNIT

_T = TypeVar("_T")

MISSING_WORDS = frozenset(
    {"", "-", "--", "---", "----", "?", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "nil"}
    | {"missing", "err", "error", "ovf", "unknown", "unavailable", "undefined", "inf", "-inf"}
)
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

_SPACERS = "'\u2019\u00a0\u2009\u202f"
_DIGITS = {
    mark: re.compile(rf"([1-9]\d{{0,2}}(?:[{others}{_SPACERS}]\d{{3}})+|\d*)(?:[{mark}](\d*))?")
    for mark, others in {".": ", ", ",": ". ", " ": ".,"}.items()
}
_ASCII = {code + 0xFEE0: code for code in b"+-.,0123456789"} | dict.fromkeys((0x2212, 0x2013), 45)
_PLAIN = re.compile(r"-?\d+\.(\d\d?|\d{4,})")  # most cells, which need no second look
_NUMBER = re.compile(
    r"(?P<open>[(\[])?(?:(?P<label>[^\W\d][\w ]*?) ?[:=] *)?(?P<sign>[-+]?) *"
    rf"(?P<digits>[.,]?\d+(?:[., {_SPACERS}]\d+)*[.,]?)(?P<exponent>[eE][-+]?\d+)?(?P<minus>-)?"
    rf"\s*(?P<unit>{UNIT})?(?P<close>[)\]])?"
)
_TIME = re.compile(
    rf"\d:\d\d|\d([-/.])\d\d?\1\d|\d[-/ ]?{MONTH}[-/., ]*\d|{MONTH}\.? \d|^\d{{8}}[T_ ]\d{{4}}"
    r"|^\d{4}-\d\d$"
)


class Kind(Enum):
    """What a cell holds, or what most of a column's cells do."""

    NUMBER = "numbers"
    TIME = "times"
    TEXT = "text"
    EMPTY = "empty"


class Number(NamedTuple):
    """Such as `t1=-1,234 mV`, with its value under each decimal mark that fits."""

    label: str
    digits: str
    unit: str
    values: dict[str, float]

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1


@lru_cache(maxsize=1 << 14)
def parse_number(cell: str) -> Number | None:
    """The number in a cell, if it holds one and little else."""
    if _PLAIN.fullmatch(cell):
        return Number("", cell.lstrip("-"), "", {".": float(cell)})
    if not (found := _NUMBER.fullmatch(cell.translate(_ASCII))):
        return None
    negative = found["sign"] == "-" or found["minus"] or (found["open"] == "(" and found["close"])
    values = {}
    for mark, pattern in _DIGITS.items():
        if parts := pattern.fullmatch(found["digits"]):
            whole = "".join(filter(str.isdecimal, parts[1]))
            value = float(f"{whole}.{parts[2] or 0}{found['exponent'] or ''}")
            values[mark] = -value if negative else value
    number = Number(found["label"] or "", found["digits"], found["unit"] or "", values)
    return number if values else None


@lru_cache(maxsize=1 << 14)
def get_kind(cell: str, missing: frozenset[str] = MISSING_WORDS, labels: bool = True) -> Kind:
    """What a cell holds. Such as "gain: 2" is text, unless the file `labels` its numbers."""
    if cell.casefold() in missing:
        return Kind.EMPTY
    number = parse_number(cell)
    if (not number or cell.isdecimal()) and _TIME.search(cell):
        return Kind.TIME
    return Kind.NUMBER if number and (labels or not number.label) else Kind.TEXT


def find_column_kind(kinds: Iterable[Kind]) -> Kind:
    """A quarter of numbers is enough, since a broken sensor may write a word."""
    found = Counter(kind for kind in kinds if kind is not Kind.EMPTY)
    if not found:
        return Kind.EMPTY
    if found[Kind.NUMBER] >= found.total() / 4:
        return Kind.NUMBER
    return Kind.TIME if found[Kind.TIME] >= found[Kind.TEXT] else Kind.TEXT


def sample_runs(items: Sequence[_T], count: int) -> Sequence[_T]:
    """Short runs from all over, since a column may be filled only in every tenth row."""
    if len(items) <= count:
        return items
    runs = count // 5
    starts = (run * (len(items) - 5) // (runs - 1) for run in range(runs))
    return [item for start in starts for item in items[start : start + 5]]
