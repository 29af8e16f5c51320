"""Where shipped files are, and how output is written: whole or not at all, destroying nothing."""

import filecmp
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pcanode.errors import UserError

_PACKAGE = Path(__file__).parent
# A wheel carries firmware/ and boards/ inside the package; a checkout has them at its top.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
FIRMWARE = SHIPPED / "firmware"
BOARDS = SHIPPED / "boards"

TABLE_EXTENSIONS = (".csv", ".parquet", ".jsonl")
EVENT_EXTENSIONS = (".jsonl", ".json", ".ndjson")
REPORT_EXTENSIONS = (".html", ".htm")

# How the files begin that commands work out from others, and so can make again.
_RESULT = re.compile(
    rb"""
      seq,(?s:.*),q_alarm\b                     # decoded readings, a trace
    | seq,time,event,cause,                     # events as CSV
    | \{"seq":\ ?\d+,.*"event":                 # events as JSON lines
    | \{"seq":\d+,.*"q_alarm":                  # readings as JSON lines
    | .*\ flag"?[,:].{1,500}\ reason\b          # a checked log
    | \x89HDF(?s:.*)pcanode\ check              # the same as NetCDF
    | [\xf5-\xf9\xfc](?s:.{4})\0\0(?s:.{1,2})[\0\1]\0  # simulated frames: boot and uptime are 0
    | \{"end_device_ids":\ \{"device_id":\ "simulated"
    | <!doctype\ html>(?s:.{0,400})content="default-src\ 'none';  # a report
    """,
    re.VERBOSE,
)
_START_BYTES = 1 << 16


@contextmanager
def atomic_path(path: str | Path, label: Callable[[Path], str] | None = None) -> Iterator[Path]:
    """Yield a path to write, which replaces `path` only if the block succeeds.

    With `label`, a different file that was there is kept, with its label added to its name.
    """
    path = Path(path)
    _require_file_path(path)
    if path.exists() and not path.is_file():  # a pipe or /dev/stdout cannot be replaced
        yield path
        return
    path = path.resolve()
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")  # with the same extension
    try:
        yield partial
        if label and _has_content(path) and not filecmp.cmp(path, partial, shallow=False):
            _keep(path, path.with_stem(f"{path.stem}-{label(path)}"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_overwrite(outputs: list[Path | None], inputs: list[Path], vetted: bool = False) -> None:
    """Stop before an output replaces an input, another output, or what cannot be made again.

    A command that has `vetted` its output looks after an earlier file itself.
    """
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        _require_file_path(path)
        if path.resolve() in taken:
            raise UserError(f"{path} is already used by this command; choose another output name")
        if not vetted and _has_content(path) and not _is_result(path):
            raise UserError(
                f"{path} exists, and pcanode could not make it again; "
                "choose another output name, or delete it first"
            )
        taken.add(path.resolve())


def require_extension(extensions: Sequence[str], *paths: Path | None) -> None:
    """Refuse an output whose extension is not in `extensions`; one without any is accepted."""
    for path in filter(None, paths):
        if path.suffix.lower() not in ("", *extensions):
            raise UserError(f"cannot write {path}: end its name in {' or '.join(extensions)}")


def _require_file_path(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise UserError(f"cannot write {path}: create the folder {path.parent} first")


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _is_result(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if not start.startswith(b"PAR1"):
        return bool(_RESULT.match(start))
    import polars as pl  # slow to import

    with suppress(pl.exceptions.PolarsError), path.open("rb") as file:
        names = pl.read_parquet_schema(file).keys()
        signatures = [{"seq", "q_alarm"}, {"seq", "time", "boot"}]
        signatures += [{name, name.removesuffix("flag") + "reason"} for name in names]
        return any(signature <= names for signature in signatures)
    return False


def _keep(path: Path, kept: Path) -> None:
    while kept.exists() and not filecmp.cmp(path, kept, shallow=False):
        kept = kept.with_stem(f"{kept.stem}_")
    with atomic_path(kept) as partial:
        shutil.copy2(path, partial)
    print(f"The earlier {path.name} is kept as {kept.name}", file=sys.stderr)
