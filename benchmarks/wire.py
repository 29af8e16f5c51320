"""Bytes beside a per-channel coder, and the speed of simulate and decode.

python benchmarks/wire.py bytes [FOLDER OF THE PUBLIC LOGS]
python benchmarks/wire.py speed [--rows N]
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import pcanode
from alarms import real_arrays
from pcanode import wire
from pcanode.model import Floats, Model
from pcanode.reference import reference_array
from pcanode.simulation import simulate
from pcanode.text import table

BATCH = 32
PEER_FRAMING = 16  # bytes; ours take 17 to 23


def rice_bits(block: Floats) -> Floats:
    """For each column, the bits of the best Rice code, with 4 to name it and a 16-bit escape."""
    zigzag = (2 * np.abs(block) - (block < 0)).astype(np.int64)
    parameters = np.arange(14)[:, None, None]
    unary = zigzag >> parameters
    lengths = np.where(unary < 24, unary, 24 + 16) + 1 + parameters
    return 4 + lengths.sum(axis=1).min(axis=0) * zigzag.any(axis=0)


def peer_bytes(model: Model, readings: Floats) -> float:
    """Each channel alone, rounded to the same tolerance: its values or its changes, Rice coded."""
    cells = np.rint((readings - model.mean) / (2 * model.tolerance))
    bits = 0.0
    for block in np.split(cells, range(BATCH, len(cells), BATCH)):
        opening = 2 * np.floor(np.log2(np.abs(block[0]) + 1)) + 1 + (block[0] != 0)
        best = np.minimum(opening + rice_bits(np.diff(block, axis=0)), rice_bits(block))
        bits += 8 * PEER_FRAMING + (1 + best).sum()
    return bits / 8 / len(cells)


def compare(name: str, train: Floats, test: Floats, tolerance: float | None) -> list[str]:
    model = pcanode.fit(train, tolerance=tolerance)
    stream, _ = simulate(model, test, batch=BATCH)
    frames = wire.Splitter().feed(stream)
    errors = wire.Decoder(model).decode(frames).block.readings - test
    ours, peer = len(stream) / len(test), peer_bytes(model, test)
    alarms = sum(len(f.raw) for f in frames if f.kind is wire.Kind.ALARM) / len(test)
    worst = np.abs(errors / model.tolerance).max()
    figures = [f"{figure:.2f}" for figure in (ours, alarms, peer, peer / ours)]
    return [name, str(tolerance or "default"), *figures, f"{worst:.3f}", f"{errors.std():.4f}"]


def byte_rows(folder: Path | None) -> Iterator[list[str]]:
    for seed in range(4):
        yield compare(f"reference {seed}", *reference_array(seed, 1000, 3200), None)
    arrays = dict(real_arrays(folder)) if folder else {}
    for tolerance in (0.5, 0.1, None):
        rows = [compare(n, *np.split(t, [len(t) // 2]), tolerance) for n, t in arrays.items()]
        if rows:
            gain = np.exp(np.mean([np.log(float(row[5])) for row in rows]))
            yield from [*rows, ["geometric mean", rows[0][1], "", "", "", f"{gain:.2f}", "", ""]]


def timed(what: str, rows: int, *arguments: object) -> list[str]:
    """Run a whole command, and give its pace and peak memory."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "pcanode", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    paces = (rows / (time.perf_counter() - started), rows / (usage.ru_utime + usage.ru_stime))
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return [what, f"{rows:,}", *(f"{pace:,.0f}" for pace in paces), f"{megabytes:.0f}"]


def speed_rows(most_rows: int, folder: Path) -> Iterator[list[str]]:
    model, log, frames = folder / "model.py", folder / "log.csv", folder / "frames"
    train, piece = reference_array(7, 1000, 20_000)
    pcanode.save(pcanode.fit(train), model)
    header, _, text = pl.DataFrame(piece).write_csv(float_precision=4).partition("\n")
    for rows in (most_rows // 4, most_rows):
        pieces = max(rows // len(piece), 1)
        with log.open("w") as file:  # in pieces, since a child's peak memory starts from ours
            file.writelines([header.replace("column_", "c") + "\n", *[text] * pieces])
        rows = pieces * len(piece)
        yield timed("simulate --frames", rows, "simulate", model, log, "--frames", frames)
        yield timed("decode -o", rows, "decode", model, frames, "-o", folder / "decoded.csv")


def live_cost(folder: Path) -> str:
    decoder = wire.Decoder(pcanode.load(folder / "model.py"))
    with (folder / "frames").open("rb") as file:
        frames = wire.Splitter().feed(file.read(50_000))
    started = time.process_time()
    for frame in frames:
        decoder.decode([frame])
    return (
        f"One frame at a time: {1000 * (time.process_time() - started) / len(frames):.1f} ms each"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=("bytes", "speed"))
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rows", type=int, default=4_000_000)
    args = parser.parse_args()
    if args.what == "bytes":
        header = ["array", "tolerance", "bytes", "of which alarms", "peer", "gain", "worst", "RMSE"]
        print(*table(header, list(byte_rows(args.folder))), sep="\n")
        return
    with TemporaryDirectory() as scratch:
        header = ["command", "samples", "a second", "a CPU second", "peak MB"]
        print(*table(header, list(speed_rows(args.rows, Path(scratch)))), sep="\n")
        print(live_cost(Path(scratch)))


if __name__ == "__main__":
    main()
