"""The error of gap filling, beside linear interpolation and a regression on the other channels.

python benchmarks/filling.py DIRECTORY... [--gaps 96]

Each DIRECTORY holds logs and their labels.toml, as docs/data.md describes; the logs without faults
are used. Gaps of each length are cut from one channel at a time, at seeded random rows. The error
is the RMS over all gaps of a length, in standard deviations of each channel. The regression
is least squares on the whole log without the gaps.
"""

import argparse
import tomllib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pcanode.health.filling import fill_gaps
from pcanode.logs import open_log
from pcanode.model import Floats
from pcanode.text import table

GAP_LENGTHS = (3, 10, 30, 100, 500)
SLOT_PER_LENGTH = 4  # gaps that are cut together have a slot of this many lengths each

Gap = tuple[slice, int]  # rows and channel


def interpolate(readings: Floats, times: Floats, gap: Gap) -> Floats:
    rows, channel = gap
    is_known = ~np.isnan(readings[:, channel])
    return np.interp(times[rows], times[is_known], readings[is_known, channel])


def regress(readings: Floats, gap: Gap) -> Floats:
    """Predict from the channels that have all their readings in the gap."""
    rows, channel = gap
    is_predictor = ~np.isnan(readings[rows]).any(axis=0)
    design = np.column_stack([readings[:, is_predictor], np.ones(len(readings))])
    is_complete = ~np.isnan(design.sum(axis=1) + readings[:, channel])
    known = design[is_complete]
    weights = np.linalg.lstsq(known.T @ known, known.T @ readings[is_complete, channel])[0]
    return design[rows] @ weights


def choose_gaps(readings: Floats, length: int, gap_count: int) -> Iterator[list[Gap]]:
    """Yield lists of gaps that do not overlap, `gap_count` in all."""
    random = np.random.default_rng(length)
    row_count, channel_count = readings.shape
    slot = SLOT_PER_LENGTH * length
    while gap_count:
        slot_starts = np.arange(random.integers(1, slot), row_count - length, slot)
        gaps = [
            (slice(start, start + length), int(random.integers(channel_count)))
            for start in random.permutation(slot_starts)
        ]
        gaps = [gap for gap in gaps if np.isnan(readings[gap]).mean() < 0.5][:gap_count]
        gap_count -= len(gaps)
        yield gaps


def measure_errors(readings: Floats, times: Floats, length: int, gap_count: int) -> Floats:
    """Return the errors of `fill_gaps`, interpolation and regression."""
    errors, spread = [], np.nanstd(readings, axis=0)
    for gaps in choose_gaps(readings, length, gap_count):
        masked = readings.copy()
        for gap in gaps:
            masked[gap] = np.nan
        filled = fill_gaps(masked, times)
        for gap in gaps:
            estimates = np.array(
                [filled[gap], interpolate(masked, times, gap), regress(masked, gap)]
            )
            errors.append(np.nanmean(((estimates - readings[gap]) / spread[gap[1]]) ** 2, axis=1))
    return np.sqrt(np.mean(errors, axis=0))


def find_healthy_logs(directories: list[Path]) -> Iterator[Path]:
    for directory in directories:
        labels = tomllib.loads((directory / "labels.toml").read_text("utf-8"))
        yield from (directory / f"{name}.csv" for name in labels if not labels[name]["faults"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", type=Path, nargs="+", metavar="DIRECTORY")
    parser.add_argument("--gaps", type=int, default=96, help="of each length, in each log")
    args = parser.parse_args()
    ratios = {}
    for path in find_healthy_logs(args.directories):
        times, readings = open_log(path).read_samples()
        errors = np.array([measure_errors(readings, times, n, args.gaps) for n in GAP_LENGTHS])
        ratios[path.stem] = errors[:, :1] / errors[:, 1:]
    ratios["geometric mean"] = np.exp(np.log(list(ratios.values())).mean(axis=0))
    print("The error of the estimates over that of interpolation / over that of the regression")
    rows = [[name, *(f"{a:.2f} / {b:.2f}" for a, b in pairs)] for name, pairs in ratios.items()]
    print(*table(["rows in a gap", *map(str, GAP_LENGTHS)], rows), sep="\n")


if __name__ == "__main__":
    main()
