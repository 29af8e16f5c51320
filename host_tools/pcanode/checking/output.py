"""Writes the result of `check` to files."""

from importlib.util import find_spec
from pathlib import Path

import polars as pl

from pcanode.checking.columns import build_columns, join_columns
from pcanode.checking.result import CheckResult
from pcanode.errors import UserError
from pcanode.files import TABLE_EXTENSIONS, atomic_path, require_extension
from pcanode.logs import SourceRows
from pcanode.tables import write_table

_BLOCK_ROWS = 65_536
# A leading zero or more digits than a float holds mark an identifier, which must stay text.
_IDENTIFIER = r"^[+-]?(?:0\d|\d{16,}$)"


def require_output_format(path: Path | None) -> None:
    """Refuse an extension that `write_checked` cannot write."""
    require_extension([*TABLE_EXTENSIONS, ".nc"], path)
    if path and path.suffix.lower() == ".nc" and not find_spec("netCDF4"):
        raise UserError(f"cannot write {path} without netCDF4; run: pip install 'pcanode[netcdf]'")


def write_checked(result: CheckResult, path: Path) -> None:
    """Write the user's rows and the added columns, in the format of the extension of `path`."""
    extension = path.suffix.lower()
    cells = result.rows.cells if extension in ("", ".csv") else convert_numbers(result.rows)
    if extension == ".nc":
        from pcanode.checking.netcdf import write_netcdf  # needs the extra

        with atomic_path(path) as partial:
            write_netcdf(result, cells, partial)
    else:
        blocks = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(cells), _BLOCK_ROWS))
        write_table(path, (join_columns(cells[r], build_columns(result, r)) for r in blocks))


def write_report(result: CheckResult, path: Path) -> None:
    from pcanode.checking.report import render_report  # imports matplotlib, which is slow

    with atomic_path(path) as partial:
        partial.write_text(render_report(result), encoding="utf-8")


def convert_numbers(rows: SourceRows) -> pl.DataFrame:
    """Return the user's cells with the text of numbers as numbers.

    Readings become floats, and null where they are words. Any other column is converted only if
    all of it can be without loss.
    """

    def convert(cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        floats = cells.cast(pl.Float64, strict=False)
        if cells.name in rows.value_columns:
            return floats
        if floats.null_count() > cells.null_count() or cells.str.contains(_IDENTIFIER).any():
            return cells
        integers = cells.cast(pl.Int64, strict=False)
        return floats if integers.null_count() > cells.null_count() else integers

    return pl.DataFrame(list(map(convert, rows.cells)))
