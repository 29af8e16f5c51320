"""Writes a table block by block, as CSV, Parquet or JSON lines according to the file extension."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from pcanode.files import TABLE_EXTENSIONS, atomic_path, require_extension

WriteBlock = Callable[[pl.DataFrame], object]

_FORMULA = r"(?s)^(?:\s*[=+\-@].*\w|[\t\r])"
_TEXT_COLUMNS = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
_UTC_TIMES = pl.col(pl.Datetime("ms", "UTC")).dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")


@contextmanager
def open_table(path: Path, keep_earlier: bool = False) -> Iterator[WriteBlock]:
    """Yield a function that appends a block of rows. Memory does not grow with the table.

    Args:
        path: The file, which is replaced only if the `with` block succeeds. Without an extension
            it is CSV.
        keep_earlier: Whether a different file at `path` is kept, with its date added to its name.

    All blocks must have one schema, and there must be at least one, which may have no rows.
    """
    require_extension(TABLE_EXTENSIONS, path)
    open_format = {".parquet": _open_parquet, ".jsonl": _open_jsonl}.get(path.suffix.lower())
    with (
        atomic_path(path, _format_modification_time if keep_earlier else None) as partial,
        (open_format or _open_csv)(partial) as write_block,
    ):
        yield write_block


def write_table(path: Path, blocks: Iterable[pl.DataFrame], keep_earlier: bool = False) -> int:
    """Write `blocks` as `open_table` does, and return the number of rows."""
    row_count = 0
    with open_table(path, keep_earlier) as write_block:
        for block in blocks:
            write_block(block)
            row_count += len(block)
    return row_count


def format_csv(block: pl.DataFrame, include_header: bool) -> bytes:
    """Return `block` as CSV, with an apostrophe before text that a spreadsheet would evaluate."""
    text = io.BytesIO()
    header = [pl.DataFrame([block.columns], orient="row")] if include_header else []
    for rows in (*header, block):
        escaped = map(_escape_formulas, rows.select(_TEXT_COLUMNS))
        rows.with_columns(*escaped, _UTC_TIMES).write_csv(text, include_header=False)
    return text.getvalue()


def _escape_formulas(cells: pl.Series) -> pl.Series:
    cells = cells.cast(pl.String)
    words = (cells.cast(pl.Float64, strict=False).is_null() & cells.is_not_null()).arg_true()
    formulas = words.filter(cells[words].str.contains(_FORMULA))
    return cells.clone().scatter(formulas, "'" + cells[formulas]) if len(formulas) else cells


@contextmanager
def _open_csv(path: Path) -> Iterator[WriteBlock]:
    is_first = True

    def write_block(block: pl.DataFrame) -> None:
        nonlocal is_first
        file.write(format_csv(block, include_header=is_first))
        file.flush()
        is_first = False

    with path.open("wb") as file:
        yield write_block


@contextmanager
def _open_jsonl(path: Path) -> Iterator[WriteBlock]:
    with path.open("wb", buffering=0) as file:
        yield lambda block: block.with_columns(_UTC_TIMES).write_ndjson(file)


@contextmanager
def _open_parquet(path: Path) -> Iterator[WriteBlock]:
    """Polars cannot append to Parquet, so the blocks are streamed from temporary files."""
    parts: list[Path] = []

    def write_block(block: pl.DataFrame) -> None:
        parts.append(Path(directory, f"{len(parts)}.arrow"))
        block.write_ipc(parts[-1], compression="lz4")

    with TemporaryDirectory(prefix=".pcanode-", dir=path.parent) as directory:
        yield write_block
        pl.scan_ipc(parts, glob=False).sink_parquet(path)


def _format_modification_time(path: Path) -> str:
    return f"{datetime.fromtimestamp(path.stat().st_mtime):%Y%m%d-%H%M%S}"
