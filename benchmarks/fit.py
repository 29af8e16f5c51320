"""From CSV to model.py, whole process, beside pandas with scikit-learn.

python benchmarks/fit.py [--rows 1000 1000000 10000000] [--repeats 3] [--timed]

The largest log takes up to 4 GB of temporary disk, and the peer several GB of memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROWS_A_WRITE = 250_000
PEER = """
import sys
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

table = pd.read_csv(sys.argv[1]).drop(columns="time", errors="ignore").to_numpy()
pca = PCA(3, svd_solver="full").fit(table)
q = ((table - pca.inverse_transform(pca.transform(table))) ** 2).sum(axis=1)
with open(sys.argv[2], "w") as model:
    print("MEAN =", pca.mean_.tolist(), file=model)
    print("BASIS =", pca.components_.tolist(), file=model)
    print("Q_LIMIT =", np.percentile(q, 99), file=model)
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.cpu_seconds:6.2f} CPU-s {self.peak_mb:6.0f} MB"


def write_log(path: Path, rows: int, is_timed: bool = False) -> None:
    """The reference array: 16 channels, 3 sources, noise 0.3, about nine digits a reading."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    loadings, offsets = random.standard_normal((16, 3)), 2 * random.standard_normal(16)
    with path.open("wb") as file:
        for start in range(0, rows, ROWS_A_WRITE):
            count = min(ROWS_A_WRITE, rows - start)
            signal = (random.standard_normal((count, 3)) * [3, 2, 1]) @ loadings.T
            table = signal + offsets + 0.3 * random.standard_normal((count, 16))
            frame = pl.DataFrame(table, [f"c{index}" for index in range(16)])
            if is_timed:
                seconds = pl.int_range(start, start + count) + 1_700_000_000
                frame.insert_column(0, pl.from_epoch(seconds).dt.to_string("%F %T").alias("time"))
            frame.write_csv(file, include_header=not start, float_precision=8)


def measure(*arguments: object) -> Cost:
    """Run Python with these arguments."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit("the command above failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def compare(rows: int, repeats: int, is_timed: bool) -> None:
    with tempfile.TemporaryDirectory() as directory:
        log, model, peers = (Path(directory, name) for name in ("log.csv", "model.py", "peer.py"))
        # A child's peak memory starts from its parent's, so this process stays small.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write_log, log, rows, is_timed).result()
        turns = [
            (measure("-m", "pcanode", "fit", log, "-o", model), measure("-c", PEER, log, peers))
            for _ in range(repeats)
        ]
    ours, peer = map(min, zip(*turns, strict=True))
    print(f"{rows:,} x 16\n  pcanode fit            {ours}\n  pandas + scikit-learn  {peer}")
    speed, memory = peer.seconds / ours.seconds, peer.peak_mb / ours.peak_mb
    print(f"  {speed:.2f} times as fast, in 1/{memory:.1f} of the memory", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run is reported")
    parser.add_argument("--timed", action="store_true", help="give the log a column of timestamps")
    args = parser.parse_args()
    print("pcanode --help          ", min(measure("-m", "pcanode", "--help") for _ in range(3)))
    for rows in args.rows:
        compare(rows, args.repeats, args.timed)


if __name__ == "__main__":
    main()
