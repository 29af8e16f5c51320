"""Measures the alarms on the reference array, through the firmware and its frames.

python benchmarks/alarms.py [--engine ulab]

benchmarks/health.py measures them on real arrays.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pcanode
from pcanode import wire
from pcanode.alarms import Event
from pcanode.evaluation.healthy import count_episodes
from pcanode.logs import open_log
from pcanode.model import Floats, Model
from pcanode.reference import NOISE, reference_array
from pcanode.simulation import Simulator

RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Fault:
    """`spoil(readings, sign)` is what one channel reads for the `length` samples of the fault."""

    name: str
    length: int
    spoil: Callable[[Floats, int], Floats]
    cause: str


def offset(size: float) -> Fault:
    return Fault(f"offset {size:g}", 30, lambda x, sign: x + sign * size, "offset")


DRIFT = Fault(
    "drift of 0.01 a sample", 100, lambda x, sign: x + sign * np.arange(100) / 100, "offset"
)
STUCK = Fault("stuck", 50, lambda x, _: np.full_like(x, x[0]), "stuck")
GAIN = Fault("gain 1.2", 50, lambda x, _: 1.2 * x, "noise")
NOISY = Fault("noise x3", 50, lambda x, _: RANDOM.normal(x, NOISE * 8**0.5), "noise")


class Node:
    def __init__(self, model: Model, engine: str) -> None:
        self.model = model
        self._simulator = Simulator(model, engine)

    def events(self, table: Floats) -> list[Event]:
        with self._simulator.run([table]) as run:
            decoded = wire.Decoder(self.model).feed(run.frames_path.read_bytes())
        return [event for event in decoded.events if isinstance(event, Event)]

    def trials(self, clean: Floats, fault: Fault, runs: int, spare: int = -1) -> Floats:
        """A row for each injection: found, right channel, right cause, delay.

        One that falls where the clean log has an alarm counts as missed.
        """
        quiet = self.events(clean)
        channels = [c for c in range(clean.shape[1]) if c != spare]
        spacing, rows = 200, list[tuple[float, ...]]()
        for run in range(runs):
            onsets = range(200 + run * spacing // runs, len(clean) - fault.length, spacing)
            picks = [channels[(len(rows) + i) % len(channels)] for i in range(len(onsets))]
            faulty = clean.copy()
            for i, (onset, c) in enumerate(zip(onsets, picks, strict=True)):
                span = slice(onset, onset + fault.length)
                faulty[span, c] = fault.spoil(clean[span, c], (-1) ** (i + run))
            events = self.events(faulty)
            for onset, c in zip(onsets, picks, strict=True):
                new, old = (alarms(found, onset, fault.length) for found in (events, quiet))
                first = next((alarm for alarm in new if alarm.channel), None)
                right = bool(first and first.channel == self.model.channels[c])
                cause = bool(first and first.cause == fault.cause)
                delay = new[0].seq - onset if new else 0
                rows.append((bool(new and not old), right, cause, delay))
        return np.array(rows, dtype=np.float64)


def alarms(events: list[Event], start: int = 0, length: int = 1 << 30) -> list[Event]:
    return [e for e in events if e.event == "alarm" and 0 <= e.seq - start < length]


def outcome(trials: Floats) -> str:
    found = trials[trials[:, 0] > 0]
    if not len(found):
        return f"none of {len(trials)} found"
    return (
        f"{len(found) / len(trials):6.1%} of {len(trials)} found; channel {found[:, 1].mean():.1%},"
        f" cause {found[:, 2].mean():.0%}, median delay {np.median(found[:, 3]):.0f}"
    )


def with_wild_rows(table: Floats) -> Floats:
    spoilt = table.copy()
    rows = RANDOM.choice(len(table), len(table) // 20, replace=False)
    spoilt[rows] = RANDOM.uniform(-100, 100, (len(rows), table.shape[1]))
    return spoilt


def reference(engine: str, seeds: range, healthy_rows: int) -> None:
    faults = [offset(0.5), STUCK, NOISY, GAIN, DRIFT]
    firsts = {"missing": np.nan, "stuck": 0.0, "off the scale": 1e30}
    for title, prepare in (("clean log", np.copy), ("5 % wild rows", with_wild_rows)):
        results: dict[str, list[Floats]] = {}
        false = 0
        for seed in seeds:
            train, healthy, test = reference_array(seed, 1000, healthy_rows, 19_400)
            node = Node(pcanode.fit(prepare(train)), engine)
            events = node.events(healthy)
            false += count_episodes(events)
            for fault in faults:
                results.setdefault(fault.name, []).append(node.trials(test, fault, 1))
            for name, reading in firsts.items() if prepare is np.copy else ():
                broken = test.copy()
                broken[50:, seed % 16] = reading
                second = node.trials(broken, offset(0.5), 1, spare=seed % 16)
                results.setdefault(f"offset 0.5, another {name}", []).append(second)
        rate = 1e5 * false / (len(seeds) * healthy_rows)
        print(f"{title}: {rate:.2f} false alarms in 100,000")
        for name, trials in results.items():
            print(f"  {name:34}{outcome(np.vstack(trials))}")


def real_arrays(folder: Path) -> Iterator[tuple[str, Floats]]:
    """Complete rows in fault units: 1 degC, 5 %RH, or a training SD for the gas sensors."""
    logs = {
        "gcnet.dat": ["*IceTemp*"],
        "mendota.wtr": ["wtr_*"],
        "sparkling.wtr": ["wtr_*"],
        "house.csv": ["T[1-9]", "RH_[1-9]"],
        "airquality.csv": ["PT08*", "T", "RH", "AH"],
    }
    for name, columns in logs.items():
        log = open_log([folder / name], columns=columns, missing=["-200"])
        table = np.vstack(list(log.blocks()))
        table = table[np.isfinite(table).all(axis=1)]
        if name == "house.csv":
            table /= [5 if channel.startswith("RH") else 1 for channel in log.channels]
        elif name == "airquality.csv":
            table /= table[: len(table) // 2].std(axis=0)
        yield name.partition(".")[0], table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--engine", choices=("fixed", "ulab"), default="fixed")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--healthy-rows", type=int, default=150_000)
    args = parser.parse_args()
    reference(args.engine, range(100, 100 + args.seeds), args.healthy_rows)


if __name__ == "__main__":
    main()
