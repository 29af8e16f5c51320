"""What the rows of a text file look like, and so which lines are rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from pcanode.logs.cells import Kind, find_column_kind, get_kind, parse_number, sample_runs
from pcanode.logs.lines import BLANKS, normalize_lines, split_line

_SEPARATORS = ("\t", ";", "|", ",", BLANKS)  # the rarer in other roles, the earlier
_COMMENT = r"^(#[^A-Z]|#$|//)"  # not a spreadsheet's #DIV/0!
_SUMMARY = r"(?i:^((grand |sub)?totals?|sum|mean|average|avg|median|(min|max)(imum)?|std(ev)?):?$)"
_WORD = r"^\D*[^\W\d]\D*\d?$"


@dataclass(frozen=True)
class Layout:
    """The columns of a table, of which a row has at least `min_width` and usually `width`."""

    separator: str
    kinds: tuple[Kind, ...]
    numeric: list[int]
    min_width: int
    width: int
    leading_count: int  # columns of times, text or row numbers, before the readings
    remark_pattern: str  # of first cells that make their line a remark or a summary
    get_kind: Callable[[str], Kind]
    above: Sequence[list[str]] = ()  # the lines before the first row
    names: Sequence[str] = ()
    units: Sequence[str] = ()
    split_columns: range = range(0)  # the columns whose decimal commas are not in quotes

    def get_readings(self, cells: Sequence[str]) -> list[str]:
        """The cells in the columns of numbers."""
        return [cells[index] for index in self.numeric if index < len(cells)]

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether each cell has its column. A note beside the table begins with a word or a gap."""
        beside = map(self.get_kind, cells[len(self.kinds) :][:1])
        shifted = self.split_columns and any(map(str.isdecimal, self.get_readings(cells)[-1:]))
        return len(cells) >= self.min_width and Kind.NUMBER not in beside and not shifted

    def is_row(self, cells: Sequence[str]) -> bool:
        """Whether the cells hold readings or say that there are none, rather than a remark."""
        if re.search(self.remark_pattern, cells[0]) and self.get_kind(cells[0]) is not Kind.EMPTY:
            return False
        numbers, words, expected = 0, [], False
        for cell, kind in zip(cells, self.kinds, strict=False):
            if kind is not Kind.TEXT and cell.strip("-"):
                found = self.get_kind(cell)
                numbers += found is Kind.NUMBER
                expected |= found in (kind, Kind.EMPTY, Kind.NUMBER)
                words += [cell] * (kind is Kind.NUMBER and found in (Kind.TEXT, Kind.TIME))
        if self.separator == BLANKS and words:  # then any sentence may be as wide as a row
            return numbers > 0 and len(set(words)) == 1
        whole = len(cells) == self.width and (numbers > 0 or len(words) == len(self.numeric))
        return expected and (whole or len(words) <= numbers)  # even if most sensors say "open"

    def is_first_row(self, cells: Sequence[str]) -> bool:
        """Whether the cells are a row beyond doubt, and no header such as "time,0.5,1.0"."""
        words = {i for i, cell in enumerate(cells) if self.get_kind(cell) is Kind.TEXT}
        is_labelled = 0 in words and self.kinds[0] is not Kind.TEXT and cells[0].isidentifier()
        lacks_time = any(self.kinds[i] is Kind.TIME for i in words if i < len(self.kinds))
        if is_labelled or lacks_time or 2 * len(words & {*self.numeric}) > len(self.numeric):
            return False
        # The header, which is not known yet, may name more columns than the rows usually fill.
        cells = cells if self.separator == BLANKS else cells[: len(self.kinds)]
        return self.fits(cells) and self.is_row(cells)


def find_separator(lines: Sequence[str]) -> str:
    """The separator that makes rows of numbers out of the most lines."""
    text = "\n".join(sample_runs([line for line in lines if re.search(r"\d", line)], 40))
    scores = {}
    for separator in _SEPARATORS:
        rows = (split_line(line, separator) for line in normalize_lines(text, separator))
        widths = Counter(len(cells) for cells in rows if _separates_numbers(cells, separator))
        scores[separator] = max(widths.values(), default=0)
    best = max(scores.values())
    return next(s for s, score in scores.items() if score >= 0.8 * best) if best else ","


def _separates_numbers(cells: Sequence[str], separator: str) -> bool:
    for cell in filter(re.compile(r"[\d.+-]*[\t;|, ][\d.+\t;|, -]*").fullmatch, cells):
        # "1,5 200,5" must not pass for 1, 5 200 and 5.
        spaced = separator == "," and re.search(r"\d \d", cell) and all(map(parse_number, cells))
        if spaced or get_kind(cell) is Kind.TEXT:
            return False
    return len(cells) > 1 and any(get_kind(cell) is Kind.NUMBER for cell in cells)


def find_layout(lines: Sequence[list[str]], separator: str, missing: frozenset[str]) -> Layout:
    """The layout that most lines with numbers share; it has no `numeric` if there are none."""
    labelled = [
        bool(number.label) for cells in lines for number in map(parse_number, cells) if number
    ]
    classify = partial(get_kind, missing=missing, labels=2 * sum(labelled) > len(labelled))
    classified = [(cells[0], list(map(classify, cells))) for cells in lines]
    rows = [row for row in classified if Kind.NUMBER in row[1]] or [("", [Kind.EMPTY])]
    weights = Counter(len(row) for _, row in rows for kind in row if kind is Kind.NUMBER)
    usual = max(weights, key=weights.__getitem__, default=1)
    # Some programs leave off empty cells at the end; a torn line is a rarer thing.
    first = find_column_kind(row[0] for _, row in rows if len(row) == usual)
    width_counts = Counter(len(row) for _, row in rows if row[0] is first and separator != BLANKS)
    widths = {usual} | {width for width, n in width_counts.items() if n >= max(len(rows) / 10, 5)}
    rows = [row for row in rows if len(row[1]) in widths]
    kinds = []
    for index in range(max(widths)):
        column = [row[index] for _, row in rows if index < len(row)]
        kind = find_column_kind(column[len(column) // 4 :])  # settings above may be as wide
        if index >= min(widths) and kind is not Kind.NUMBER:
            break  # notes beside the table
        kinds.append(kind)
    numeric = [index for index, kind in enumerate(kinds) if kind is Kind.NUMBER]
    values = [min(number.values.values()) for cell, _ in rows if (number := parse_number(cell))]
    is_rising = sum(a < b for a, b in pairwise(values)) >= 0.9 * len(values)
    # Under a clock or a counter, any word is a label; but rows may well begin with "#3" or "max".
    labels = [_COMMENT, _WORD if is_rising and kinds[0] is not Kind.TEXT else _SUMMARY]
    if kinds[0] is Kind.TEXT:
        rare = max(len(rows) / 10, 3)
        labels = [p for p in labels if sum(bool(re.search(p, cell)) for cell, _ in rows) <= rare]
    leading = max([*numeric[:1], is_rising and values[:2] == [1, 2]])
    least, usual, label = min(widths), min(usual, len(kinds)), "|".join(labels) or r"\b\B"
    return Layout(separator, tuple(kinds), numeric, least, usual, leading, label, classify)
