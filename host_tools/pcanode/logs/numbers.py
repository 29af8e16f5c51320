"""How each column writes its numbers, and reading them."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pcanode.errors import UserError
from pcanode.logs.cells import Number, parse_number
from pcanode.logs.notes import Note, Notes, format_location
from pcanode.logs.source import Options, Source
from pcanode.logs.units import get_factor, remove_prefix

_WORD = Note("Read {count} of text as missing, first {examples}", "cell")
_UNREADABLE = Note(
    "Could not read {count} with a stray unit, label or mark, first {examples}",
    "cell",
    remedy="export each column one way, give the cell to --missing, or choose with --columns",
)
_GUESSED_MARK = Note("Took {examples} to mark decimals, not thousands (else give --decimal)", "")
_UNKNOWN = "?"  # as a decimal mark


@dataclass
class NumberFormat:
    """Such as 21.5, 21,5, t1=21.5 or 21.5°C."""

    path: Path
    missing: frozenset[str]
    decimal: str
    is_grouped: bool  # another mark is known to part thousands
    label: str
    unit: str
    is_guessed: bool  # by convention, in a file that may well group thousands

    def read(self, frame: pl.DataFrame, index: int, notes: Notes) -> pl.Series:
        """Null for an empty cell, NaN for a word. Python parses each unusual cell once."""
        cells = frame[str(index)]
        if cells.dtype != pl.String:
            return cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)
        notes.add(_GUESSED_MARK, repr(self.decimal), count=self.is_guessed)
        plain = cells
        if self.decimal != ".":
            plain = plain.str.replace_all(".", "_", literal=True)
            plain = plain.str.replace_all(self.decimal, ".", literal=True)
        values = plain.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count():
            return values
        unusual = frame.select(cells.name, "line").filter(values.is_null() & (cells != ""))
        distinct = unusual.group_by(cells.name, maintain_order=True).agg(pl.first("line"), pl.len())
        found = {}
        for cell, line, count in distinct.iter_rows():
            number, location = parse_number(cell), format_location(self.path, line, cell)
            if number and number.is_ambiguous and not (self.is_grouped or self.decimal in cell):
                raise UserError(
                    f"{location} may have decimals or thousands; say which with "
                    f"--decimal {'space' if ' ' in number.digits else 'comma'} or --decimal point"
                )
            found[cell] = self._get_value(number) if number else math.nan
            if math.isnan(found[cell]) and cell.casefold() not in self.missing:
                note = _UNREADABLE if number or re.match(r"[-+( ]*\d", cell) else _WORD
                notes.add(note, location, count=count)
        return values.fill_null(cells.replace_strict(found, default=None, return_dtype=pl.Float64))

    def _get_value(self, number: Number) -> float:
        scale = get_factor(number.unit, self.unit) if number.unit else 1
        marks = [mark for mark in (self.decimal, ".", ",") if mark in number.values]
        if not (scale and marks and number.label in ("", self.label)):
            return math.nan
        value = number.values[marks[0]]
        return value if scale == 1 else float(f"{value * scale:.15g}")


def find_formats(
    columns: list[list[Number]], source: Source, options: Options
) -> list[NumberFormat]:
    """A column's mark is what its own cells prove, or else what the others' do."""
    evidence = [Counter(m for n in c if len(n.values) == 1 for m in n.values) for c in columns]
    for column, marks in zip(columns, evidence, strict=True):
        if 2 * sum(" " in number.digits for number in column) <= len(column):
            del marks[" "]  # a torn cell, rather than the format
    file_mark = _get_most_common(sum(evidence, Counter[str]()))
    # Where a program picks the prefix to suit each number, all are read without one.
    units = [Counter(number.unit for number in column if number.unit) for column in columns]
    scaled = {
        remove_prefix(a) for u in units for a in u for b in u if get_factor(a, b) not in (1, None)
    }
    formats = []
    for column, marks, written in zip(columns, evidence, units, strict=True):
        mark = (
            options.decimal
            or _get_most_common(marks)
            or _guess_mark(column, file_mark, source.separator)
        )
        # 1,234 may be the format here, or a stray among numbers that all have decimals.
        plain = [mark in n.digits for n in column if mark in n.digits or not n.is_ambiguous]
        is_grouped = (
            mark != _UNKNOWN and len(column) - len(plain) >= 3 and not (plain and all(plain))
        )
        label = _get_most_common(Counter(number.label for number in column))
        unit = _get_most_common(written)
        # Beside bare numbers, 1.2 K may be 1200.
        unit *= written.total() >= len(column) / (1 if unit == "K" else 2)
        unit = remove_prefix(unit) if remove_prefix(unit) in scaled else unit
        is_guessed = source.separator == ";" and not (options.decimal or file_mark) and any(plain)
        traits = mark, is_grouped or bool(options.decimal), label, unit, is_guessed
        formats.append(NumberFormat(source.path, options.missing_cells, *traits))
    return formats


def _guess_mark(column: Sequence[Number], file_mark: str, separator: str) -> str:
    """Every number in the column is whole or has exactly three digits after its mark."""
    ambiguous = " ".join(
        number.digits.replace(" ", "_") for number in column if number.is_ambiguous
    )
    mark = file_mark or ("," if "," in ambiguous else ".")
    is_unconventional = (mark == "," and separator != ";") or ambiguous.count("_") == len(
        column
    ) > 0
    # A logger that prints three decimals prints them always, so 987 beside 1.013 is suspect.
    hundreds = any(re.fullmatch(r"(?!999)\d{3}", number.digits) for number in column)
    mixed = hundreds and mark in ambiguous and separator != ","
    return _UNKNOWN if mixed or (is_unconventional and not file_mark) else mark


def _get_most_common(counts: Counter[str]) -> str:
    return counts.most_common(1)[0][0] if counts else ""
