"""The node's time and RAM on a board, for models of three sizes and for real logs.

python benchmarks/pico.py PORT [--baseline SCRIPT] [--log LOG]...
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pcanode
from pcanode.deploy import bench
from pcanode.logs import open_log
from pcanode.model import Model
from pcanode.reference import NOISE, reference_array


def simulated(channels: int, components: int) -> Model:
    random = np.random.default_rng(0)
    table = random.standard_normal((3000, components)) @ random.standard_normal(
        (components, channels)
    )
    return pcanode.fit(table + NOISE * random.standard_normal(table.shape), components=components)


def cases(logs: list[Path]) -> Iterator[tuple[str, Model, Path | None]]:
    yield "the reference array", pcanode.fit(reference_array(0, 1000)[0]), None
    for shape in ((52, 9), (64, 12)):
        yield "a simulated array", simulated(*shape), None
    for path in logs:
        log = open_log(path)
        yield path.name, pcanode.fit(np.vstack(list(log.blocks())), channels=log.channels), path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port")
    parser.add_argument("--baseline", help="a script to run on the same board first")
    parser.add_argument("--log", type=Path, action="append", default=[])
    args = parser.parse_args()
    if args.baseline:
        mpremote = [sys.executable, "-m", "mpremote", "connect", args.port]
        subprocess.run([*mpremote, "run", args.baseline], check=True)
    for name, model, log in cases(args.log):
        board, results = bench.on_board(model, args.port, None, log, None)
        print(f"\n{name}, {len(model.channels)} x {len(model.basis)}, on {board}")
        print(*bench.report(results), sep="\n", flush=True)


if __name__ == "__main__":
    main()
