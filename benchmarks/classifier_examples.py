"""Labelled candidates for the cross-sensor classifier: healthy ones, and injected faults."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode.health.cross_sensor import CrossSensorTest
from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS
from pcanode.health.cross_sensor.decision import Detection
from pcanode.health.cross_sensor.features import Candidates, find_candidates
from pcanode.health.cross_sensor.history import average_blocks
from pcanode.health.findings import Change
from pcanode.health.priors import Priors
from pcanode.health.relation import Mask
from pcanode.health.suite import Suite
from pcanode.model import Floats

HEALTHY, STEP, DRIFT = range(3)
FAULT_COUNT = 240  # in each stream
_STEP_BLOCKS = 7  # in which a step should be named


class Stream(NamedTuple):
    """Healthy readings as the tests get them. `fault_units`, (d,), scale the injected faults."""

    priors: Priors
    readings: Floats
    gaps: Floats
    fault_units: Floats


class Examples(NamedTuple):
    features: NDArray[np.float32]
    labels: NDArray[np.int8]


class _Collector(CrossSensorTest):
    """Finds no fault, and records each candidate."""

    def __init__(self, stream: Stream, seed: int) -> None:
        super().__init__(stream.priors)
        self.examples: list[Examples] = []
        self._stream, self._random = stream, np.random.default_rng(seed)

    def _open(self, detection: Detection, row: int) -> list[Change]:
        return []

    def detect(self, rows: Floats, blocks: Floats, first_row: int, is_testable: Mask) -> None:
        rows = np.concatenate([self.history.rows, rows])
        blocks = np.concatenate([self.history.blocks, blocks])
        first_block = first_row // BLOCK_ROWS
        if found := self._find(rows, blocks, first_block, is_testable):
            self._record(found.features, HEALTHY)
        share = BLOCK_ROWS * len(is_testable) / len(self._stream.readings)
        for _ in range(self._random.poisson(FAULT_COUNT * share * (1 + 300 / (first_row + 100)))):
            self._inject_fault(rows, blocks, first_block, is_testable)

    def _inject_fault(
        self, rows: Floats, blocks: Floats, first_block: int, is_testable: Mask
    ) -> None:
        random, label = self._random, self._random.choice([STEP, DRIFT], p=[0.3, 0.7])
        end = int(random.integers(len(is_testable))) + 1
        if label == STEP:
            age, ramp_rows = BLOCK_ROWS * _STEP_BLOCKS + int(random.integers(BLOCK_ROWS)), 1
            start = max(end - _STEP_BLOCKS, 0)
        else:
            ramp_rows = int(np.exp(random.normal(np.log(450), 0.55)))
            age, start = int(ramp_rows * random.uniform(0.65, 1.15)), max(end - 8, 0)
        age = min(age, BLOCK_ROWS * (first_block + end) - 8)
        channel, other = random.permutation(rows.shape[1])[:2]
        row_count = BLOCK_ROWS * (len(self.history.blocks) + end)
        course = np.clip(
            (np.arange(row_count)[::-1] - age) / -ramp_rows,
            0,
            1,
        )
        sizes = np.zeros(rows.shape[1])
        sizes[channel] = self._draw_size(channel)
        if random.random() < 0.05 and rows.shape[1] > 4:
            sizes[other] = self._draw_size(other)
        if abs(sizes[channel]) > 4 * self._stream.fault_units[channel] and random.random() < 0.6:
            length = int(random.choice([1, 4, 32]))  # an erratic sensor, or one out of its medium
            noise = np.convolve(random.normal(size=len(course)), np.ones(length), "same")
            course *= 1 + 0.6 * noise / np.sqrt(length)
        errors = np.outer(course, sizes)
        rows = rows[: len(rows) - BLOCK_ROWS * (len(is_testable) - end)]
        blocks = blocks[: len(self.history.blocks) + end] + average_blocks(errors)
        found = self._find(
            rows + errors[-len(rows) :], blocks, first_block + start, is_testable[start:end]
        )
        if found:
            is_faulty = sizes[found.channels] != 0
            self._record(found.features[is_faulty], label)
            self._record(found.features[~is_faulty][::3], HEALTHY)

    def _draw_size(self, channel: int) -> float:
        random, unit = self._random, self._stream.fault_units[channel]
        noise = self.statistics.rms[1, channel]
        sizes = [
            unit * np.exp(random.normal(np.log(2.1), 0.3)),
            unit * np.exp(random.uniform(np.log(4), np.log(60))),
            max(unit * np.exp(random.uniform(np.log(0.2), 0)), 12 * noise),
        ]
        return float(random.choice([-1, 1]) * random.choice(sizes, p=[0.81, 0.16, 0.03]))

    def _find(
        self, rows: Floats, blocks: Floats, first_block: int, is_testable: Mask
    ) -> Candidates | None:
        return find_candidates(
            self.statistics, self._priors, rows, blocks, first_block, is_testable
        )

    def _record(self, features: Floats, label: int) -> None:
        labels = np.full(len(features), label, np.int8)
        self.examples.append(Examples(features.astype(np.float32), labels))


def collect_examples(stream: Stream, seed: int = 0) -> Examples:
    suite = Suite(stream.priors)
    suite.cross_sensor = collector = _Collector(stream, seed)
    list(suite.update(stream.readings, stream.gaps))
    return Examples(*map(np.concatenate, zip(*collector.examples, strict=True)))
