"""The arguments of every command that reads a log."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcanode.logs import Log

_MARKS = {"point": ".", "comma": ",", "space": " "}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def add_log_options(parser: argparse.ArgumentParser) -> None:
    """Add the positional `logs` and the options that say how to read them."""
    parser.add_argument(
        "logs",
        nargs="+",
        type=Path,
        metavar="LOG",
        help="CSV, JSON, other text, .gz, .xlsx, Parquet or .npy; several files are one log",
    )
    reading = parser.add_argument_group("reading the log")
    reading.add_argument(
        "--columns",
        action="append",
        metavar="GLOB,GLOB",
        help="the sensors' columns, such as 'T[1-9],RH_*' (default: every column of readings)",
    )
    reading.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="VALUE",
        help="what the logger writes for no reading, such as -200 (may be repeated)",
    )
    reading.add_argument(
        "--keep",
        action="append",
        default=[],
        type=float,
        metavar="VALUE",
        help="a real reading that would be taken for a logger's code (may be repeated)",
    )
    reading.add_argument(
        "--decimal", choices=_MARKS, help="the decimal mark, if the file does not show it"
    )
    reading.add_argument(
        "--encoding", metavar="NAME", help="such as shift_jis (default: Unicode or Western)"
    )
    guesses = parser.add_argument_group("correcting the reader")
    guesses.add_argument(
        "--separator",
        type=_parse_separator,
        metavar="CHAR|tab|space",
        help="the delimiter of cells",
    )
    guesses.add_argument(
        "--header-line",
        type=_parse_line_number,
        metavar="N",
        help="the line that names the columns; 0 for none",
    )
    guesses.add_argument(
        "--time-column",
        metavar="NAME|none",
        help="the column of times; none keeps the file's order",
    )
    guesses.add_argument("--time-format", metavar="FORMAT", help="such as '%%d/%%m/%%y %%H:%%M'")
    guesses.add_argument(
        "--sensor-column",
        action="append",
        metavar="NAME|none",
        help="with a row for each reading, the column that says whose it is (may be repeated)",
    )
    guesses.add_argument(
        "--hold",
        action=argparse.BooleanOptionalAction,
        help="whether a reading holds until its sensor's next report, as if sent only on change",
    )
    guesses.add_argument("--sheet", metavar="NAME", help="of a spreadsheet (default: the largest)")


def _parse_separator(text: str) -> str:
    separator = _SEPARATORS.get(text, text)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return separator


def _parse_line_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a line's number")
    return int(text)


def open_from(
    args: argparse.Namespace,
    channels: Sequence[str] | None = None,
    units: Sequence[str] | None = None,
    period: float | None = None,
    keep_cells: bool = False,
) -> "Log":
    """Open the log that `args` names. The other arguments are those of `open_log`."""
    from pcanode.logs import open_log

    return open_log(
        args.logs,
        columns=args.columns,
        missing=args.missing,
        keep=args.keep,
        decimal=_MARKS.get(args.decimal),
        encoding=args.encoding,
        separator=args.separator,
        header_line=args.header_line,
        time_column=args.time_column,
        time_format=args.time_format,
        sensor_columns=[] if args.sensor_column == ["none"] else args.sensor_column,
        hold=args.hold,
        sheet=args.sheet,
        channels=channels,
        units=units,
        period=period,
        keep_cells=keep_cells,
    )
