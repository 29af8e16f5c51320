"""Numbers and tables as they are printed for people."""

import math
from collections.abc import Callable, Sequence

import numpy as np

Say = Callable[[str], object]  # shows the user one line


def quantity(value: float, unit: str = "", digits: int = 2) -> str:
    """A value to a few significant digits, with its unit."""
    if not math.isfinite(value) or not (value == 0 or 1e-5 <= abs(value) < 1e9):
        return f"{value:.{digits}g} {unit}".rstrip()
    rounded = np.format_float_positional(value, digits, unique=False, fractional=False, trim="-")
    return f"{rounded} {unit}".rstrip()


def printable(text: str) -> str:
    """A name from a user's file, without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else "?" for c in text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines: the first column to the left, the others to the right."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in cells
    ]


def some(names: Sequence[object], shown: int = 5) -> str:
    """The first few of a list, and how many more there are."""
    listed = ", ".join(printable(str(name)) for name in names[:shown])
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown} more"
