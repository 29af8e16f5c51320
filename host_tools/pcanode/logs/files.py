"""A file as a source of cells, by the reader that its content calls for."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pcanode.errors import UserError
from pcanode.logs.delimited import Delimited
from pcanode.logs.lines import read_chunks
from pcanode.logs.messages import is_json, open_messages
from pcanode.logs.source import Options, Source, slice_frames
from pcanode.text import some

_MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
_MAX_SHEET_CELLS = 20_000_000


def open_source(path: Path, options: Options) -> Source:
    """Text or JSON, a spreadsheet, Parquet or .npy."""
    if path.is_dir():
        raise UserError(f"{path} is a folder; name the logs in it, as in {path / '*.csv'}")
    if not path.exists():
        raise UserError(f"{path} does not exist; check the name")
    if not path.is_file():
        raise UserError(f"{path} can be read only once; save it to a file first")
    with path.open("rb") as file:
        magic = file.read(6)
    if magic == b"\x93NUMPY":
        # Pages stay resident for as long as their mapping lives, so each read maps anew.
        return _open_array(path, partial(np.load, path, mmap_mode="r"))
    if magic.startswith(b"PAR1\x15"):
        return _open_parquet(path)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # xlsx and ods; xls
        return _open_spreadsheet(path, options)
    chunks = partial(read_chunks, path, options.encoding)
    if not options.separator and is_json(next(chunks(), "")):
        return open_messages(path, chunks)
    return Delimited(path, chunks, options).source


def open_frame(table: Any) -> Source:
    """A polars or pandas frame, or an (n, d) array. A pandas index of times becomes a column."""
    if not hasattr(table, "columns"):
        return _open_array(Path("the array"), partial(np.asarray, table))
    if not isinstance(table, pl.DataFrame):
        if table.index.dtype.kind == "m":
            table = table.set_axis(table.index.total_seconds().rename("time [s]"))
        if table.index.dtype.kind in "MO" or table.index.name:
            labels = [name or "time" for name in table.index.names]
            table = table.reset_index(allow_duplicates=True, names=labels)
        columns = {str(i): _convert_pandas(cells) for i, (_, cells) in enumerate(table.items())}
        headings, table = list(map(str, table.columns)), pl.DataFrame(columns, nan_to_null=True)
    else:
        headings = (table := _flatten(table)).columns
    return Source(Path("the frame"), headings, slice_frames(table.slice, len(table)))


def _convert_pandas(cells: Any) -> Any:
    """polars needs pyarrow for its own conversion."""
    if zone := getattr(cells.dtype, "tz", None):
        times = pl.Series(cells.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
        return times.dt.convert_time_zone(getattr(zone, "key", "UTC"))
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiubM":
        return cells.to_numpy()
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(float, na_value=np.nan)
    return pl.Series(list(cells.astype("string").to_numpy(object, na_value=None)), dtype=pl.String)


def _open_parquet(path: Path) -> Source:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def collect(query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except pl.exceptions.PolarsError as error:
            reason = str(error).partition("\n")[0]
            raise UserError(f"cannot read {path} ({reason}); export it again") from None

    def read(start: int, count: int) -> pl.DataFrame:
        return _flatten(collect(scan.slice(start, count)))

    row_count = collect(scan.select(pl.len())).item()
    return Source(path, read(0, 1).columns, slice_frames(read, row_count))


def _open_array(path: Path, load: Callable[[], Any]) -> Source:
    try:
        array = load()
    except (ValueError, EOFError) as error:
        raise UserError(f"cannot read {path} ({error}); save it again as floats") from None
    fields = array.dtype.names
    if array.ndim != (1 if fields else 2) or any(array[name].ndim > 1 for name in fields or ()):
        raise UserError(f"{path} has the shape {array.shape}; save a row a sample")

    def read(start: int, count: int) -> pl.DataFrame:
        rows = load()[start : start + count]
        columns = [rows[field] for field in fields] if fields else rows.T
        typed = [cells.astype(float if cells.dtype.kind in "fiu" else str) for cells in columns]
        return pl.DataFrame(typed, orient="col")

    return Source(path, fields or [""] * array.shape[1], slice_frames(read, len(array)))


def _open_spreadsheet(path: Path, options: Options) -> Source:
    """A sheet is laid out as freely as text, so it is read as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _require_sheet_sizes(path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        sheets = {n: book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names}
        name = options.sheet or sorted(sheets, key=lambda n: -sheets[n].height * sheets[n].width)[0]
    except (CalamineError, zipfile.BadZipFile, zlib.error, IndexError):
        raise UserError(f"{path} is an archive or damaged; save the table in it as CSV") from None
    if name not in sheets:
        raise UserError(f"{path} has no --sheet {name!r}, only {some(list(sheets), 24)}")
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [str(cell).removesuffix(".0") for cell in row]
        for row in sheets[name].to_python(skip_empty_area=False)
    )
    table = Delimited(path, lambda: iter([text.getvalue()]), replace(options, separator="\t"))
    return replace(table.source, separator=",", remarks=[f"Read the sheet {name!r}"])


def _require_sheet_sizes(path: Path) -> None:
    """The library fills the rectangle up to a sheet's last cell, however few cells it has."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_WORKBOOK_BYTES:
            raise UserError(f"{path} unpacks to over 1 GB; save the table in it as CSV")
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            count, row_count, letters = 0, 0, b""
            with archive.open(name) as sheet:
                while chunk := sheet.read(1 << 22):
                    cells = re.findall(rb' r="([A-Z]+)(\d+)"[^>/]*>', chunk) or [(b"", 0)]
                    count, row_count = count + len(cells), max(row_count, int(cells[-1][1]))
                    letters = max({letters, *dict(cells)}, key=lambda found: (len(found), found))
            width = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            if row_count * width > min(_MAX_SHEET_CELLS, 1_000_000 + 20 * count):
                raise UserError(
                    f"{path} has a sheet that reaches {letters.decode()}{row_count} with {count:,} "
                    "cells; delete any stray cells, or save the table as CSV"
                )


def _flatten(frame: pl.DataFrame) -> pl.DataFrame:
    """Write as text the cells of the types that polars cannot cast to it."""
    nested = frame.select(pl.selectors.nested(), pl.col(pl.Object)).columns
    return frame.with_columns(
        pl.selectors.duration().dt.to_string(),
        ("0x" + pl.selectors.binary().bin.encode("hex")).name.keep(),
        *(pl.Series(name, map(str, frame[name].to_list()), pl.String) for name in nested),
    )
