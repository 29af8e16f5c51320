"""From a text file, compressed or not, to lines whose every separator parts two cells."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl
from charset_normalizer import from_bytes

from pcanode.errors import UserError

CHUNK_SIZE = 1 << 21
BLANKS = " "  # as a separator: any run of spaces and tabs
IN_QUOTES = "\x1f"  # stands for a separator that is part of a cell
_EMPTY = "\r"  # stands for "", which would vanish between blanks; stripped like any padding

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
# The first of these that fits: a few accents in a page of digits are no sample to judge by.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_detect_encoding = partial(
    from_bytes, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=1e9
)
# A BOM, a power cut's NULs, a terminal's time of arrival, or its colours.
_PREFIXES = (r"^(?:[\ufeff\x00]+|\[?[\d\-T ]*\d:[\d:.]+(?:\] | -> ))", r"\x1b\[[\d;]*[A-Za-z]")


def read_chunks(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield whole lines, about CHUNK_SIZE characters at a time."""
    with path.open("rb") as file:
        try:
            unpack = _UNPACKERS.get(file.peek(3)[:3])
            stream = unpack(file) if unpack else file
            head = stream.read(1 << 16).rstrip(bytes(range(128, 256)))  # not half a character
            stream.seek(0)
            encoding = encoding or _detect_encoding(head, preemptive_behaviour=False)[0].encoding
            with io.TextIOWrapper(stream, encoding, errors="replace") as text:
                while chunk := text.read(CHUNK_SIZE):
                    yield chunk + text.readline(1 << 21)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise UserError(f"{path} is damaged ({error}); copy it again") from None
        except (LookupError, UnicodeError):
            raise UserError(f"cannot read {path}; give an --encoding such as cp1251") from None


def normalize_lines(text: str, separator: str, split_columns: range = range(0)) -> pl.Series:
    """The lines without litter or quotes. Only a whole cell is quoted: 3" is three inches."""
    edge = rf"{re.escape(separator)}\s\ufeff"
    inside = r'[^"\n]*(?:(?:""|\n(?![-+\d]))[^"\n]*)*'  # may go on over lines, but not over rows
    pieces = re.split(rf'"(?<![^{edge}]")({inside})"(?![^{edge}])', text)
    pieces[1::2] = [
        cell.replace("\n", " ").replace('""', '"').replace(separator, IN_QUOTES) or _EMPTY
        for cell in pieces[1::2]
    ]
    line = pl.lit("".join(pieces).removesuffix("\n")).str.split("\n").explode()
    for prefix in _PREFIXES:
        line = line.str.replace_all(prefix, "")
    if separator == BLANKS:
        line = line.str.strip_chars(" \t").str.replace_all(r"[ \t]{2,}|\t", " ")
    if separator == BLANKS and re.search(r"\s\+ *\d", text):  # then a lone minus is a sign too
        line = line.str.replace_all(r"(^| )([-+]) (\d)", "$1$2$3")
    for index in split_columns:  # 12,01 becomes 12.01
        line = line.str.replace(rf"^((?:[^,]*,){{{index}}} *[-+(]?\d+),(\d)", "$1.$2")
    return pl.select(line).to_series()


def split_line(line: str, separator: str) -> list[str]:
    """The cells of a tidy line."""
    return [cell.replace(IN_QUOTES, separator).strip() for cell in line.split(separator)]
