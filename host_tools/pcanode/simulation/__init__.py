"""Runs the firmware on a log, under MicroPython."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from pcanode import engines, firmware, model_file, wire
from pcanode.errors import UserError
from pcanode.model import Floats, Model
from pcanode.simulation import runtimes
from pcanode.tables import open_table
from pcanode.wire.settings import require_uplink_limit

_BLOCK = firmware.load("node.block")
_CHUNK_BYTES = 1 << 20
_TRACE_ROWS = 1 << 15


@dataclass(frozen=True)
class Trace:
    """What the node computed for consecutive samples, in the model's units."""

    scores: Floats
    residuals: Floats
    q: Floats
    q_alarm: NDArray[np.bool_]
    alarms: NDArray[np.int32]  # how many stood

    @classmethod
    def from_rows(cls, model: Model, rows: NDArray[np.int32], alarms: NDArray[np.int32]) -> "Trace":
        """`rows` are those of firmware/node/block.py."""
        k, d = model.basis.shape
        fields, grid = rows[:, 2 * d + k :].T, np.float64(model.grid)
        return cls(
            scores=grid * rows[:, 2 * d : 2 * d + k],
            residuals=grid * rows[:, d : 2 * d],
            q=np.ldexp(fields[_BLOCK.Q] * grid**2, fields[_BLOCK.Q_SHIFT]),
            q_alarm=fields[_BLOCK.Q_FLAG] > 0,
            alarms=alarms,
        )


@dataclass(frozen=True)
class Run:
    """The files that a finished simulation left in `folder`."""

    model: Model
    folder: Path

    @property
    def frames_path(self) -> Path:
        return self.folder / "frames"

    @property
    def samples(self) -> int:
        return (self.folder / "readings").stat().st_size // (4 * len(self.model.channels))

    def frame_chunks(self) -> Iterator[bytes]:
        with self.frames_path.open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")

    def traces(self, rows: int = _TRACE_ROWS) -> Iterator[Trace]:
        """The trace in pieces, or in one if `rows` is -1."""
        row_words = _BLOCK.Block(*self.model.basis.shape[::-1]).row_words
        reported_rows, counts = np.fromfile(self.folder / "alarms", np.int32).reshape(-1, 2).T
        start = 0
        with (self.folder / "samples").open("rb") as file:
            while len(words := np.fromfile(file, np.int32, max(rows * row_words, -1))):
                numbers = start + np.arange(len(words) // row_words)
                alarms = counts[reported_rows.searchsorted(numbers, "right") - 1]
                yield Trace.from_rows(self.model, words.reshape(-1, row_words), alarms)
                start += len(numbers)

    def write_frames(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self.frame_chunks())

    def write_trace(self, path: Path) -> None:
        """Write the table `seq,t1..tk,q,q_alarm`."""
        with open_table(path) as write_block:
            done = 0
            for trace in self.traces():
                columns = {f"t{j}": scores for j, scores in enumerate(trace.scores.T, 1)}
                table = pl.DataFrame({**columns, "q": trace.q})
                table = table.with_columns(q_alarm=trace.q_alarm.astype(np.uint8))
                write_block(table.with_row_index("seq", done))
                done += len(table)


class Simulator:
    """The firmware with one model, as deployed. `frame_options` are those of `wire.framing`.

    With `lorawan`, max_frame is the payload limit, and the run has uplinks in place of frames.
    `block_size` is the number of rows that each stage takes at once; it changes only the speed.
    """

    def __init__(
        self,
        model: Model,
        engine: str = "fixed",
        *,
        period: float | None = None,
        runtime: runtimes.Runtime | None = None,
        accelerate: bool = True,
        lorawan: bool = False,
        block_size: int = 128,
        **frame_options: Any,
    ) -> None:
        if engine not in engines.ENGINES:
            raise UserError(f"there is no engine {engine!r}; choose fixed or ulab")
        self.model = model
        self.period = period = period or model.period or 1.0
        if lorawan:
            require_uplink_limit(limit := frame_options.pop("max_frame"))
            framing, batch = wire.lorawan_framing(model, period=period, **frame_options)
            self._replay, link = "sim.lorawan import UplinkReplay", [limit, batch, period]
        else:
            framing = wire.framing(model, period=period, **frame_options)
            framing["block_size"] = block_size
            self._replay, link = "sim.replay import Replay", []
        self._settings = *link, engine, framing
        self.runtime = runtime or (runtimes.with_ulab() if engine == "ulab" else runtimes.fastest())
        self._files = {"model.py": model_file.dumps(model)}
        self._files |= engines.accelerator(model) if accelerate else {}

    def run(
        self, blocks: Iterable[ArrayLike], trace: bool = False, restart_at: int | None = None
    ) -> AbstractContextManager[Run]:
        """Feed the rows to a new node, which loses power before the row `restart_at`."""

        def plan_run(row_count: int) -> tuple[str, NDArray[np.int64]]:
            seqs = np.arange(row_count)
            if restart_at is not None:
                if not 0 <= restart_at < row_count:
                    last = row_count - 1
                    raise UserError(f"--restart-at must be a row of the log, from 0 to {last}")
                seqs[restart_at:] -= restart_at
            return f"run({row_count}, {restart_at})", seqs

        return self._play(blocks, trace, plan_run)

    def branch(
        self, blocks: Iterable[ArrayLike], plan: list[tuple[int, int]], branch_rows: int
    ) -> AbstractContextManager[Run]:
        """Like `run`, with the branches that firmware/sim/replay.py describes."""
        seqs, start = [np.arange(0)], 0
        for row_count, branch_count in plan:
            seqs.append(start + np.arange(row_count))
            start += row_count
            seqs.append(np.tile(start + np.arange(branch_rows), branch_count))
        call = f"run_branches({plan}, {branch_rows})"
        return self._play(blocks, False, lambda _: (call, np.concatenate(seqs)))

    @contextmanager
    def _play(
        self,
        blocks: Iterable[ArrayLike],
        trace: bool,
        plan_run: Callable[[int], tuple[str, NDArray[np.int64]]],
    ) -> Iterator[Run]:
        """Files carry the rows and the results.

        `plan_run` takes the number of rows, and gives the replay's call and each row's seq.
        """
        with TemporaryDirectory(prefix="pcanode-") as scratch:
            run = Run(self.model, Path(scratch))
            with (run.folder / "readings").open("wb") as readings:
                for block in blocks:
                    self.model.to_grid(block).tofile(readings)
            call, seqs = plan_run(run.samples)
            milliseconds = seqs * round(self.period * 1e6) // 1000
            (milliseconds % wire.WRAP).astype("<i4").tofile(run.folder / "uptimes")
            for output in ("frames", "samples", "alarms"):
                (run.folder / output).touch()
            replay = f"Replay{(*self._settings, trace)!r}.{call}"
            script = f"from {self._replay} as Replay\nsteps = {replay}"
            self.runtime.run(self._files, script, run.folder)
            yield run


def simulate(
    model: Model, table: ArrayLike, engine: str = "fixed", **options: Any
) -> tuple[bytes, Trace]:
    """The frames that a node sends for a table in memory, and its trace."""
    with Simulator(model, engine, **options).run([table], trace=True) as run:
        return run.frames_path.read_bytes(), next(run.traces(-1))
