"""How readings and channel names are written as text."""

import re

import numpy as np
from numpy.typing import NDArray

from pcanode.model import Floats

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def spreadsheet_text(name: str) -> str:
    """`name`, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{name}" if _FORMULA.match(name) and not _NUMBER.fullmatch(name) else name


def decimals(tolerance: Floats) -> NDArray[np.int64]:
    """How many decimals each channel is written with. The coding leaves room for that rounding."""
    return np.asarray(np.ceil(2 - np.log10(tolerance) - 1e-9), np.int64)
