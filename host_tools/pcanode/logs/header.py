"""Where the table starts in the first lines of a text file, and which line names its columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pcanode.errors import UserError
from pcanode.logs.cells import Kind, get_kind, parse_number, sample_runs
from pcanode.logs.layout import Layout, find_layout, find_separator
from pcanode.logs.lines import BLANKS, normalize_lines, split_line
from pcanode.logs.notes import format_location
from pcanode.logs.source import HEAD_ROWS, NoRowsError, Options
from pcanode.logs.units import is_unit

FEW_ROWS = 10  # too few to show a format
_COMMENT_MARK = re.compile(r"^(?:(?:#+|%|//) +(?=[^\s,;|])|#(?=[^\W\d]))")
_NUMBERED_NAME = (
    r"(?im)^\W*(?:name|col|column|field|variable)[ _]?\d+ *[=:] *([^:\[\n]*[^:\[\s])"
    r"(?:.*[\[,] ?([^\],\n]+)\])?"
)
_SETTING = re.compile(r"(?i)true|false|[\w ]+=\S+")


def find_table(
    path: Path, head: list[str], options: Options, split_columns: range = range(0)
) -> Layout:
    """The layout, with the lines above the first row and a column for each name in the header."""
    given_line = options.header_line
    separator = options.separator or find_separator(head[given_line:])
    lines = normalize_lines("\n".join(head), separator, split_columns).to_list()
    with_digits = [line for line in lines[given_line:] if re.search(r"\d", line)]
    sample = [split_line(line, separator) for line in sample_runs(with_digits, 100)]
    layout = find_layout(sample, separator, options.missing_cells)
    rows = [cells for cells in sample if len(cells) >= layout.width and layout.is_row(cells)]
    starts = (
        i
        for i in range(given_line or 0, len(lines))
        if layout.is_first_row(split_line(lines[i], separator))
    )
    if not layout.numeric or (start := next(starts, None)) is None:
        if "\0" in head[0]:
            raise NoRowsError(path, "export it as CSV, or give --encoding")
        raise NoRowsError(path)
    start += given_line is None and _is_numbered(
        split_line(lines[start], separator), rows[1:], start
    )
    above = [_align_header(lines[index], head[index], layout) for index in range(start)]
    number = _find_header_line(above, layout) if given_line is None else given_line
    names = above[number - 1] if number else []
    is_adjacent = number > start - 3 and names and not head[number - 1].startswith(("#", "*"))
    if (
        given_line is None
        and not is_adjacent
        and (declared := _find_declared_names(head[:start], layout))
    ):
        return replace(layout, above=above, names=declared)
    if not names and given_line is None:
        if len(rows) < FEW_ROWS and Kind.TEXT in layout.kinds:
            raise NoRowsError(path)  # such as the header "probe 1,probe 2" alone
        # A capture that began before the board restarted has its header further down.
        later = filter(
            _is_names, (split_line(line, separator) for line in lines[start:][:HEAD_ROWS])
        )
        found = (c for c in later if len(set(c)) == layout.width and not layout.is_row(c))
        names = [] if separator == BLANKS else next(found, [])

    # Names too few to be the header still say how many columns there should be.
    width, near = len(layout.kinds), filter(_is_names, above[-2:])
    count = len(names or next((cells for cells in near if 2 * len(cells) + 1 >= width), []))
    whole = separator == "," and not any("." in "".join(layout.get_readings(row)) for row in rows)
    if whole and not split_columns and (split_columns := _find_split_columns(layout, rows, count)):
        return find_table(path, head, options, split_columns)
    is_title = separator == BLANKS or not count or (2 * count <= width and not whole)
    unnamed = width > layout.min_width or (count < width and not is_title)
    if given_line is None and (whole and layout.width > count + 1 if names else unnamed):
        wide = max(range(start, len(lines)), key=lambda i: lines[i].count(separator) + 1 >= width)
        location = format_location(path, wide + 1, lines[wide])
        raise UserError(
            f"{location} has {width} cells, not {count or layout.min_width}; "
            "put numbers with decimal commas in quotes, name every column, or give --header-line"
        )
    kinds = layout.kinds + (Kind.EMPTY,) * (len(names) - width)
    units = _find_units(above, number) if number else []
    return replace(
        layout, kinds=kinds, above=above, names=names, units=units, split_columns=split_columns
    )


def _find_declared_names(lines: Sequence[str], layout: Layout) -> list[str]:
    """Headings from metadata: "fields = a b c", or "name 0 = a" for each column."""
    text = "\n".join(lines)
    numbered = re.findall(_NUMBERED_NAME, text)
    lists = [[f"{name} [{unit}]" if is_unit(unit) else name for name, unit in numbered]]
    for found in re.findall(r"(?im)^\W*(?:fields|columns|names|variables) *[=:] *(.+)", text):
        lists.append(re.split(r" *[,;\t] *" if re.search("[,;\t]", found) else " +", found.strip()))
    width = len(layout.kinds)
    return next((names for names in lists if len(names) == width), [])


def _align_header(line: str, raw_line: str, layout: Layout) -> list[str]:
    """The line as a header, in step with the table's columns where that can be had."""
    cells = split_line(_COMMENT_MARK.sub("", line), layout.separator)
    if layout.separator == BLANKS and len(cells) > layout.width:
        wide_gaps = re.split(r"\s{2,}|\t", _COMMENT_MARK.sub("", raw_line).strip())
        with_units = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(cells))
        cells = wide_gaps if len(wide_gaps) == layout.width else with_units
    # Dates and row numbers may have no heading, and a date and a time only one between them.
    missing_count = layout.width - len(cells)
    spare = layout.leading_count - bool(re.search(r"(?i)time|date|^(no?|id|#)$", cells[0]))
    is_short = len(cells) <= layout.numeric[-1] and missing_count <= spare
    return [""] * missing_count * is_short + cells


def _find_header_line(above: Sequence[list[str]], layout: Layout) -> int:
    """The number of the line with the most different names, the last among equals; or else 0."""
    scores = {0: 0}
    for number, cells in enumerate(above, 1):
        if re.search(": ?0x", " ".join(cells)):  # a board's boot text
            scores = {0: 0}
        elif _may_be_header(cells, layout):
            names = list(filter(None, cells[: len(layout.kinds)]))
            words = {name for name in names if get_kind(name) is Kind.TEXT}
            scores[number] = len(names) + len(set(names)) + len(words)
            scores[number] -= len(cells) > len(layout.kinds) + 1
            letters = number > 2 and len("".join(set(names))) == len(names)  # T,V are names
            if 2 * sum(map(is_unit, names)) > len(names) and not letters:
                scores[number] = 1
    return max(reversed(scores), key=scores.__getitem__)


def _may_be_header(cells: list[str], layout: Layout) -> bool:
    """Whether the cells name at least half of the columns of numbers, and are no settings."""
    names = [cell for cell in layout.get_readings(cells) if cell.strip("-=:")]
    if len(cells) <= layout.numeric[-1] or 2 * len(names) < len(layout.numeric):
        return False
    if layout.separator == BLANKS:
        is_sentence = re.search(r"[a-z]: |[a-z]{4}[.!]+$", " ".join(cells))
        return len(cells) == layout.width and not is_sentence
    # Depths or wavelengths may be names, but not a number amid a comment or above the times.
    numbers = sum(bool(parse_number(name)) for name in names)
    over_times = (c for c, kind in zip(cells, layout.kinds, strict=False) if kind is Kind.TIME)
    return sum(map(bool, cells)) >= min(2, layout.width) and not (
        any(map(_SETTING.fullmatch, names))
        or (cells[0].startswith("#") and 0 < numbers < len(names) - 1)
        or any(cell[:1].isdecimal() for cell in over_times)
    )


def _find_units(above: Sequence[list[str]], header: int) -> list[str]:
    """From a line that says that it has the units, or else one below the header that has some."""
    labelled = [["", *cells[1:]] for cells in above if "unit" in cells[0].casefold()]
    found = (cells for cells in [*labelled, *above[header:]] if any(map(is_unit, cells)))
    wide = (cells for cells in found if 2 * len(cells) > len(above[header - 1]))
    return [unit.strip("()[]-") for unit in next(wide, [])]


def _is_names(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(re.fullmatch(r"#|[^\W\d](?!\w*:)[^=]*", cell) for cell in cells)


def _is_numbered(cells: list[str], rows: Sequence[list[str]], index: int) -> bool:
    """Whether a file's first line, such as 0,1,2 or 410,435,460, names the columns."""
    if index or not rows or not all(map(str.isdecimal, filter(None, cells))):
        return False
    names, later = [int(cell) for cell in cells if cell], [c for row in rows for c in row[1:]]
    counts = names == list(range(min(names[0], 1), names[-1] + 1)) and not set(cells) & set(later)
    unlike = 20 * sum(cell.lstrip("-").isdecimal() for cell in later) < len(later)
    return len(names) > 1 and (counts or (unlike and len(names) > 2 and names == sorted({*names})))


def _find_split_columns(layout: Layout, rows: Sequence[list[str]], names: int) -> range:
    """Whole numbers may be 12,01,13,50 for 12.01 and 13.50, if the count of names agrees."""
    run = [i for i in layout.numeric if Kind.TIME not in layout.kinds[i : layout.numeric[-1]]]
    run = run[len(run) % 2 :]  # without a row counter
    pairs, trailing = len(run) // 2, layout.kinds[-1] is Kind.EMPTY
    columns = ["\n".join(row[index] for row in rows if index < len(row)) for index in run]
    padded = [bool(re.search(r"(?m)^0\d", column)) for column in columns]
    digit = [not re.search(r"\S\S", column) for column in columns]
    counted = names and layout.width - pairs - names in (0, trailing)
    # Without the names' word for it, it takes several pairs, and no flags of 0 and 1 among them.
    varied = [len(set(column)) > 5 and not digit[i - 1] for i, column in enumerate(columns)]
    tenths = [digit[i] and (counted or varied[i]) for i in range(len(run))]
    halves = all(not padded[i - 1] and (padded[i] or tenths[i]) for i in range(1, len(run), 2))
    sure = pairs and halves and (counted or (pairs > 1 and (not names or all(padded[1::2]))))
    return range(run[0], run[0] + pairs) if sure else range(0)
