"""`pcanode check` from CSV to CSV, whole process, beside pandas with ioos_qc's four tests.

python benchmarks/check.py [--rows 10000 1000000 10000000] [--peer-rows 1000000] [--repeats 3]

The peer needs the extra `compare`. Ten million rows take 4 GB of temporary disk.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from fit import measure

BLOCK_ROWS = 250_000
CHANNEL_COUNT = 16
PEER = """
import sys
import numpy as np
import pandas as pd
from ioos_qc import qartod

table = pd.read_csv(sys.argv[1])
times = pd.to_datetime(table["time"]).to_numpy()
for name in table.columns[1:]:
    values = table[name].to_numpy()
    results = [
        qartod.gross_range_test(values, (-40, 60)),
        qartod.spike_test(values, 1, 2),
        qartod.rate_of_change_test(values, times, 2 / 60),
        qartod.flat_line_test(values, times, 1200, 2400, 1e-9),
    ]
    table[f"{name} flag"] = np.asarray(qartod.qartod_compare(results))
table.to_csv(sys.argv[2], index=False)
"""


def write_log(path: Path, row_count: int) -> None:
    """A thermistor chain, a row a minute. Each block has an offset, a spike and a short gap."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    periods = np.array([1440, 1440 * 4.3, 1440 * 365])
    amplitudes = random.uniform(0.5, 1.5, (3, CHANNEL_COUNT)) * [[2], [3], [8]]
    with path.open("wb") as file:
        for start in range(0, row_count, BLOCK_ROWS):
            minutes = np.arange(start, min(start + BLOCK_ROWS, row_count))
            readings = 10 + np.sin(2 * np.pi * minutes[:, None] / periods) @ amplitudes
            readings += random.normal(0, 0.05, readings.shape)
            for length, error in ((500, 3), (1, 20), (30, np.nan)):
                row = random.integers(len(minutes))
                readings[row : row + length, random.integers(CHANNEL_COUNT)] += error
            times = (np.datetime64("2005-01-01T00:00") + minutes).astype("datetime64[ms]")
            names = [f"T{index}" for index in range(CHANNEL_COUNT)]
            frame = pl.DataFrame(readings, names).fill_nan(None)
            frame.insert_column(0, pl.Series("time", times)).write_csv(
                file, include_header=not start, float_precision=3, datetime_format="%FT%T"
            )


def compare(row_count: int, include_peer: bool, repeat_count: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        log, output = Path(directory, "log.csv"), Path(directory, "checked.csv")
        # A child's peak memory starts from its parent's, so this process stays small.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write_log, log, row_count).result()
        command = "-m", "pcanode", "check", log, "-o", output
        cost = min(measure(*command) for _ in range(repeat_count))
        print(f"{row_count:,} x {CHANNEL_COUNT}\n  pcanode check         {cost}", flush=True)
        print(f"  pcanode check --fill  {measure(*command, '--fill')}", flush=True)
        if include_peer:
            peer = min(measure("-c", PEER, log, output) for _ in range(repeat_count))
            print(f"  pandas + ioos_qc      {peer}")
            print(f"  {peer.seconds / cost.seconds:.2f} times as fast", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--peer-rows", type=int, default=1_000_000, help="the peer's largest log")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run is reported")
    args = parser.parse_args()
    for row_count in args.rows:
        compare(row_count, row_count <= args.peer_rows, args.repeats)


if __name__ == "__main__":
    main()
