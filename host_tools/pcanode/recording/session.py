"""Runs a recording: for how long, with what progress, and what to say about the result."""

import math
import shlex
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pcanode.alarms import rows_advised
from pcanode.errors import UserError
from pcanode.quantities import duration
from pcanode.recording.from_board import Blocks, Column, LogWriter
from pcanode.text import Say, some


def advice(channels: int, period: float) -> str:
    rows = rows_advised(channels)
    return (
        f"A model wants {rows:,} rows ({duration(rows * period)}) from healthy sensors, "
        "and should see every normal condition: for anything with a daily cycle, a day or more."
    )


def record(
    blocks: Blocks,
    path: Path,
    columns: Sequence[Column],
    seconds: float,
    period: float | None,
    say: Say,
) -> None:
    """Write `blocks` for `seconds`, or until they end or Ctrl-C. What has come is always kept."""
    with LogWriter(path, columns) as log:
        try:
            with closing(blocks), suppress(KeyboardInterrupt):
                _copy(blocks, log, seconds, period, say)
        except UserError as error:
            kept = f"; {path} keeps the {log.rows:,} rows so far" if log.rows else ""
            raise UserError(f"{error}{kept}") from error
    if not log.rows:
        raise UserError(f"no reading came, so {path} was not written")
    say(f"Wrote {log.rows:,} rows to {path}")
    if period and (skipped := round(log.span / period) + 1 - log.rows) > max(2, log.rows // 1000):
        say(f"Note: {skipped:,} samples were skipped, as the board cannot keep this rate")
    if patchy := [c.name for c, n in zip(columns, log.missing, strict=True) if n > log.rows / 100]:
        say(f"Note: readings are missing from {some(patchy)}; check the wiring")
    if log.rows < rows_advised(len(columns)):
        say(f"Note: that is short; a model wants {rows_advised(len(columns)):,} rows or more")
    say(f"Next: pcanode fit {shlex.quote(str(path))} -o model.py")


def _copy(blocks: Blocks, log: LogWriter, seconds: float, period: float | None, say: Say) -> None:
    row_limit = max(1, round(seconds / period)) if period and seconds < math.inf else None
    with tqdm(total=row_limit, unit=" rows", leave=False, disable=None) as progress:
        for times, readings in blocks:
            is_first = not log.rows
            remaining = row_limit - log.rows if row_limit else None
            log.write(times[:remaining], readings[:remaining])
            progress.update(log.rows - progress.n)
            pairs = zip(log.columns, np.isnan(readings).min(axis=0), strict=True)
            if is_first and (silent := [column.name for column, is_silent in pairs if is_silent]):
                with progress.external_write_mode():
                    say(
                        f"Note: no reading from {some(silent)}; `pcanode doctor --board` shows more"
                    )
            if log.rows == row_limit or log.span >= seconds:
                return
