"""Train the cross-sensor classifier on the healthy readings of labelled logs.

    python benchmarks/train_classifier.py DIRECTORY... [-o WEIGHTS.json]

docs/data.md describes the directories. Each log gives four streams: its exact readings, and three
that a node has coded. Faults are injected into those, and into a few synthetic arrays.
"""

import argparse
import json
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from classifier_examples import HEALTHY, Examples, Stream, collect_examples
from health_logs import read_logs
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import pcanode
from pcanode import wire
from pcanode.health.cross_sensor.classifier import WEIGHTS_PATH
from pcanode.health.cross_sensor.dropouts import UNKNOWN_GAP
from pcanode.health.priors import Priors
from pcanode.health.suite import compute_gaps
from pcanode.model import Floats
from pcanode.reference import reference_array
from pcanode.simulation import Simulator

NETWORK_COUNT, HIDDEN_UNITS = 3, 40
FAULT_SHARE = 0.7  # of the injected examples, that are used
SYNTHETIC_COUNT = 4


def generate_drifting_array(seed: int, row_count: int = 5000) -> Floats:
    """Probes with a common daily cycle and weather, and a slow wander and noise of their own."""
    random = np.random.default_rng(seed)
    width, rows = int(random.integers(4, 13)), np.arange(row_count)[:, None]
    phases = 2 * np.pi * rows / random.choice([24, 48, 144]) + random.normal(0, 0.05, width)
    weather = random.uniform(1, 5) * np.sin(phases) + random.normal(0, 0.1, rows.shape).cumsum(0)
    pushes = random.normal(0, random.uniform(0.01, 0.04), weather.shape)
    wander = lfilter([1], [1, -random.choice([0.98, 0.995, 0.999])], pushes, axis=0)
    noise = random.normal(0, random.uniform(0.01, 0.1), weather.shape)
    gains = np.linspace(1, random.uniform(0.5, 1), width)
    return np.round(15 + weather * gains + random.normal(0, 1, width) + wander + noise, 2)


def code_stream(
    readings: Floats, times: Floats, units: Floats, rows: slice, tolerance: float | None = None
) -> Stream:
    """Fit the rows before `rows`, and return `rows` as a receiver decodes them."""
    tolerances = tolerance and {f"c{c}": tolerance * unit for c, unit in enumerate(units)}
    model = pcanode.fit(readings[: rows.start], tolerance=tolerances, keep_wild=True)
    with Simulator(model).run([readings[rows]]) as run:
        frames = wire.Splitter().feed(run.frames_path.read_bytes())
    decoded = wire.read_samples(model, list(map(wire.Timeline().place, frames))).readings
    gaps = np.append(UNKNOWN_GAP, compute_gaps(times[rows])[1:])
    return Stream(Priors.from_model(model), decoded, gaps, units)


def create_streams(
    readings: Floats, times: Floats, units: Floats, training_count: int, seed: int
) -> Iterator[Stream]:
    """The exact readings; the coded ones; some channels backwards; and some at a lower rate."""
    exact, gaps = readings[-8000:], np.append(UNKNOWN_GAP, compute_gaps(times[-8000:])[1:])
    yield Stream(Priors.from_readings(exact, [""] * len(units)), exact, gaps, units)
    order, stride = (
        np.random.default_rng(seed).permutation(len(units)),
        np.clip(len(times) // 3000, 2, 6),
    )
    first, last = (
        np.sort(order[: max(4, len(order) // 2)]),
        np.sort(order[-max(3, 2 * len(order) // 3) :]),
    )
    for arguments in (
        (readings, times, units, slice(training_count, training_count + 12_000)),
        (readings[::-1, first], -times[::-1], units[first], slice(1000, 7000), 0.1),
        (readings[::stride, last], times[::stride], units[last], slice(600, 5600)),
    ):
        with suppress(pcanode.UserError):  # too few of its training rows are healthy
            yield code_stream(*arguments)


def read_streams(directories: list[Path]) -> Iterator[Stream]:
    for log in (log for directory in directories for log in read_logs(directory)):
        readings, count = np.where(log.is_healthy, log.table, np.nan), log.training_row_count
        is_usable = (log.is_healthy.mean(axis=0) > 0.5) & (
            log.is_healthy[:count].mean(axis=0) > 0.7
        )
        times = (log.table.index - log.table.index[0]).total_seconds().to_numpy()
        units, seed = log.fault_units[is_usable], zlib.crc32(log.name.encode())
        yield from create_streams(readings[:, is_usable], times, units, count, seed)
    for readings in (
        *reference_array(1, 6000),
        *map(generate_drifting_array, range(SYNTHETIC_COUNT)),
    ):
        times, units = np.arange(len(readings), dtype=float), np.ones(readings.shape[1])
        yield from create_streams(readings, times, units, len(readings) // 4, 0)


def train_layers(examples: Examples) -> list[tuple[Floats, Floats]]:
    """Average several networks into one, whose outputs are log-odds against a healthy channel."""
    is_used = np.random.default_rng(0).random(len(examples.labels)) < FAULT_SHARE
    features, labels = (field[is_used | (examples.labels == HEALTHY)] for field in examples)
    mean, scale = features.mean(axis=0), features.std(axis=0)
    options = {"alpha": 0.1, "batch_size": 512, "max_iter": 16, "learning_rate_init": 0.002}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        networks = [
            MLPClassifier((HIDDEN_UNITS,), random_state=seed, **options).fit(
                (features - mean) / scale, labels
            )
            for seed in range(NETWORK_COUNT)
        ]
    hidden_weights = np.hstack([network.coefs_[0] for network in networks]) / scale[:, None]
    hidden_biases = np.hstack([network.intercepts_[0] for network in networks])
    weights = np.vstack([network.coefs_[1] for network in networks]) / NETWORK_COUNT
    biases = np.mean([network.intercepts_[1] for network in networks], axis=0)
    return [
        (hidden_weights, hidden_biases - mean @ hidden_weights),
        (weights[:, 1:] - weights[:, :1], biases[1:] - biases[0]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS_PATH)
    args = parser.parse_args()
    streams = enumerate(read_streams(args.directories))
    parts = [collect_examples(stream, seed) for seed, stream in streams]
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    print(f"{len(parts)} streams; healthy, step and drift examples: {np.bincount(examples.labels)}")
    layers = [
        [array.astype(float).round(4).tolist() for array in layer]
        for layer in train_layers(examples)
    ]
    args.output.write_text(json.dumps(layers, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
