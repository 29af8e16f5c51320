"""The rows of delimited text, as frames of cells."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import polars as pl

from pcanode.errors import UserError
from pcanode.logs.cells import Kind, get_kind
from pcanode.logs.header import FEW_ROWS, find_table
from pcanode.logs.lines import BLANKS, IN_QUOTES, normalize_lines, split_line
from pcanode.logs.notes import Note, Notes, format_location
from pcanode.logs.source import Frames, Options, Source
from pcanode.logs.units import find_unit_change

_ABOVE = Note("Passed over {count} above the first row, besides the header", "line")
_REMARK = Note("Left out {count} of text between the rows, first {examples}", "line")
_MALFORMED = Note(
    "Left out {count} with too few or too many cells, first {examples}",
    "line",
    remedy="keep one table in a file and decimal commas in quotes, or give --separator",
)
_TORN = Note("Left out {count} cut short at the end of the file: {examples}", "line")

_DECLARED_CODE = r"(?im)^\W*(?:no.?data|bad|missing|fill)[a-z _]*[=:,;\t] *(-?\d[\d.e+-]*)\W*$"
_HEAD_LINES = 10_000
_MAX_LINE_LENGTH = 30_000


class Delimited:
    """Text in the layout that its first lines show."""

    def __init__(
        self, path: Path, read_chunks: Callable[[], Iterator[str]], options: Options
    ) -> None:
        head = next(read_chunks(), "").split("\n", _HEAD_LINES)[:_HEAD_LINES]
        if len(max(head, key=len).strip("\0")) > _MAX_LINE_LENGTH:
            raise UserError(f"{path} has lines too long for a row a sample; transpose it")
        self._path, self._read_chunks = path, read_chunks
        self._layout = layout = find_table(path, head, options)
        headings = [*layout.names, *[""] * (len(layout.kinds) - len(layout.names))]
        missing = re.findall(_DECLARED_CODE, "\n".join(head[: len(layout.above)]))
        self.source = Source(
            path, headings, self._read_frames, layout.units, layout.separator, (), missing
        )

    def _read_frames(self, notes: Notes, floats: Collection[int]) -> Frames:
        layout, first_line = self._layout, 1
        for line, cells in enumerate(layout.above, 1):
            kinds = list(map(get_kind, cells))
            is_row = Kind.TEXT not in kinds and kinds.count(Kind.NUMBER) > 1
            location = format_location(self._path, line, layout.separator.join(cells))
            notes.add(
                _MALFORMED if is_row else _ABOVE,
                location,
                count=any(cells) and cells != layout.names,
            )
        for text in self._read_chunks():
            if first_line > 1 and (rows := self._parse_regular(text, floats)) is not None:
                yield rows.with_row_index("line", first_line)
                first_line += len(rows)
                continue
            texts = normalize_lines(text, layout.separator, layout.split_columns)
            lines = texts.to_frame("text").with_row_index("line", first_line)
            first_line += len(texts)
            is_torn = not text.endswith("\n") and self._is_torn(texts.tail(500).to_list())
            body = lines.filter(pl.col("line") > len(layout.above))
            yield self._parse_irregular(body, first_line - 1 if is_torn else 0, notes)

    def _parse_regular(self, text: str, floats: Collection[int]) -> pl.DataFrame | None:
        """The result of `_parse_irregular` in a third of the time, if every line is a full row."""
        layout, width = self._layout, len(self._layout.kinds)
        typed = [index for index in layout.numeric if index in floats]
        if layout.split_columns or text[-1] != "\n":
            return None
        schema = {str(index): pl.Float64 if index in typed else pl.String for index in range(width)}
        try:
            rows = pl.read_csv(
                text.encode(), has_header=False, separator=layout.separator, schema=schema
            )
        except pl.exceptions.PolarsError:
            return None
        if len(typed) < width:
            rows = rows.with_columns(pl.col(pl.String).str.strip_chars())
        if not (typed or rows.select(self._has_numbers().all(ignore_nulls=False)).item()):
            return None
        is_labelled = 0 not in typed and rows["0"].str.contains(layout.remark_pattern).any()
        if is_labelled or rows["0"].has_nulls() or ('"' in text and len(rows) < text.count("\n")):
            return None
        if not any(rows.null_count().row(0)):
            return rows
        # A null is an empty cell, unless its line is short.
        is_full = text.count(layout.separator) == len(rows) * (width - 1)
        return rows if is_full and layout.separator != BLANKS else None

    def _has_numbers(self) -> pl.Expr:
        tests = [
            pl.col(str(i)).str.contains(r"^[-+(]?[\d.,]*\d[^:]*$") for i in self._layout.numeric
        ]
        return (
            pl.all_horizontal(tests) if self._layout.separator == BLANKS else tests[0] | tests[-1]
        )

    def _parse_irregular(self, lines: pl.DataFrame, torn_line: int, notes: Notes) -> pl.DataFrame:
        """The cells of the lines that are rows. Python examines only the unusual lines."""
        layout, separator = self._layout, self._layout.separator
        names = [*map(str, range(len(layout.kinds))), "extra"]
        fields = pl.col("text").str.splitn(separator, len(names))
        table = lines.with_columns(fields.struct.rename_fields(names).struct.unnest())
        cells = pl.col(names).str.replace_all(IN_QUOTES, separator, literal=True).str.strip_chars()
        table = table.with_columns(cells.replace("", None))
        is_usual = pl.all_horizontal(
            self._has_numbers(),
            pl.col("text").str.count_matches(separator, literal=True) >= layout.min_width - 1,
            pl.col("extra").is_null(),
            ~pl.col("0").fill_null("").str.contains(layout.remark_pattern),
            pl.col("text") != separator.join(layout.names),
            pl.col("line") != torn_line,
            not layout.split_columns,
        )
        remarks, malformed = [], []
        for line, text in table.filter(~is_usual.fill_null(False)).select("line", "text").rows():
            found, location = split_line(text, separator), format_location(self._path, line, text)
            if not layout.is_row(found) or found == layout.names:
                self._require_same_header(found, location)
                notes.add(
                    _REMARK, location, count=any(cell.strip("-=:`\x00\x1a") for cell in found)
                )
                remarks.append(line)
            elif line == torn_line or not layout.fits(found):
                notes.add(_TORN if line == torn_line else _MALFORMED, location)
                malformed.append(line)
        table = table.filter(~pl.col("line").is_in(remarks)).drop("text")
        return table.with_columns(is_malformed=pl.col("line").is_in(malformed))

    def _require_same_header(self, cells: list[str], location: str) -> None:
        """Refuse a repeated row of names or units that differs from the first."""
        layout = self._layout
        for first in (layout.names, layout.units):
            pairs = zip(layout.get_readings(first), layout.get_readings(cells), strict=False)
            changes = [
                find_unit_change(*pair) for pair in pairs if pair[0] != pair[1].strip("()[]")
            ]
            if changes and all(changes) and len(cells) >= layout.width:
                old_unit, new_unit = changes[0] or ("", "")
                raise UserError(
                    f"{location} changes {old_unit} to {new_unit}; split the file there"
                )
        old, new = ([cell.lstrip("# ").casefold() for cell in row] for row in (layout.names, cells))
        is_header = 2 * len(set(new) & set(old) - {""}) >= max(len(old), 3)
        if is_header and layout.get_readings(new) != layout.get_readings(old):
            raise UserError(f"{location} starts a table with other columns; split the file there")

    def _is_torn(self, lines: Sequence[str]) -> bool:
        """Whether the last line lacks cells, or digits or decimals that all rows before it have."""
        *before, last = (split_line(line, self._layout.separator) for line in lines)
        if len(last) < self._layout.width:
            return self._layout.is_row(last)
        ends = [c[-1].lstrip("+-") for c in (*before, last) if len(c) == len(last)]
        ends = [cell for cell in ends if get_kind(cell) is Kind.NUMBER]
        lengths = ([len(end) for end in ends], [len(re.sub(r"^\d*", "", end)) for end in ends])
        judged = len(ends) > FEW_ROWS and get_kind(last[-1]) is Kind.NUMBER
        return judged and any(sizes[-1] < min(sizes[:-1]) for sizes in lengths)
