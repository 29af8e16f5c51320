"""The methods that benchmarks/health.py compares, behind one interface.

A method is constructed from the training rows, and `flag` takes a log that starts with them.
Each imports its package on first use, so only the chosen ones need be installed.
"""

import contextlib
import io
import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, Self

import numpy as np
import pandas as pd
from health_logs import Mask, get_channels
from numpy.typing import NDArray

PASS, SUSPECT, FAIL = 1, 3, 4
_START_EVENTS = {"clear": "alarm", "trusted": "suspect", "fresh": "stale"}  # by the end event


@dataclass(frozen=True)
class Result:
    """A method's output for the n rows after the training rows.

    Attributes:
        flags: (n, d) QARTOD flags, as they stand at the end of the log.
        is_named: (n, d), whether a warning that names the channel is active at that row.
        has_new_warning: (n,), whether a warning of any kind is raised at that row.
    """

    flags: NDArray[np.integer]
    is_named: Mask
    has_new_warning: Mask

    @classmethod
    def from_flags(cls, flags: NDArray[np.integer]) -> Self:
        """For a method without events: each run of flagged readings is a warning."""
        is_flagged = np.isin(flags, (SUSPECT, FAIL))
        is_onset = np.diff(is_flagged.astype(int), axis=0, prepend=0) > 0
        return cls(flags, is_flagged, is_onset.any(axis=1))

    @property
    def is_flagged(self) -> Mask:
        return np.isin(self.flags, (SUSPECT, FAIL))


class Method(Protocol):
    def __init__(self, training: pd.DataFrame) -> None: ...

    def flag(self, table: pd.DataFrame) -> Result: ...


class Live:
    """`pcanode fit` on the training rows, then `pcanode simulate` on the rest, in this process.

    A warning counts from the sample at which it is raised, while flags are backdated.
    """

    def __init__(self, training: pd.DataFrame) -> None:
        self._training_row_count = len(training)
        with TemporaryDirectory() as directory:
            log_path, model_path = Path(directory, "log.csv"), Path(directory, "model.py")
            _write_csv(training, log_path)
            _run_command("fit", log_path, "-o", model_path)
            self._model_source = model_path.read_bytes()

    def flag(self, table: pd.DataFrame) -> Result:
        import polars as pl

        channels = get_channels(table)
        with TemporaryDirectory() as directory:
            model, log, output, events = (
                Path(directory, name) for name in ("model.py", "log.csv", "out.csv", "out.jsonl")
            )
            model.write_bytes(self._model_source)
            _write_csv(table.iloc[self._training_row_count :], log)
            _run_command("simulate", model, log, "-o", output, "--flags", "--events", events)
            flags = pl.read_csv(output, columns=[f"{name} flag" for name in channels]).to_numpy()
            return _apply_events(flags, events.read_text("utf-8").splitlines(), channels)


class Offline:
    """`pcanode.check` on the whole log, without a model."""

    def __init__(self, training: pd.DataFrame) -> None:
        self._training_row_count = len(training)

    def flag(self, table: pd.DataFrame) -> Result:
        import pcanode

        checked = pcanode.check(table)
        flags = checked[[f"{name} flag" for name in get_channels(table)]].to_numpy()
        return Result.from_flags(flags[self._training_row_count :])


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    import polars as pl

    columns = {heading: table[heading].to_numpy() for heading in table}
    frame = pl.DataFrame({"time": table.index.to_numpy(), **columns}, nan_to_null=True)
    frame.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S")


def _run_command(*arguments: str | Path) -> None:
    from pcanode.cli import main

    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        status = main([str(argument) for argument in arguments])
    if status:
        raise RuntimeError(f"pcanode {arguments[0]} exited with {status}: {output.getvalue()}")


def _apply_events(flags: NDArray[np.integer], lines: list[str], channels: list[str]) -> Result:
    """Combine `flags` with the JSON `lines` of an events file. Missing readings are no warning."""
    is_named, has_new_warning = np.zeros(flags.shape, bool), np.zeros(len(flags), bool)
    active: set[tuple[str, str | None, str | None]] = set()
    for event in map(json.loads, lines):
        kind = _START_EVENTS.get(event["event"], event["event"])
        if kind not in _START_EVENTS.values() or event["cause"] == "missing":
            continue
        row, channel = min(event["seq"], len(flags) - 1), event["channel"]
        key = (kind, event["cause"] if kind == "alarm" else None, channel)
        if kind == event["event"]:
            active.add(key)
            has_new_warning[row] = True
        else:
            active.discard(key)
        if channel:
            is_named[row:, channels.index(channel)] = any(channel == key[2] for key in active)
    return Result(flags, is_named, has_new_warning)
