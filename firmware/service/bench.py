"""Times the node. Nothing is wired to a bench, so the readings come from a file of rows.

Each block still scans the source and calibrates; it then goes on with the file's rows instead.
All times are in microseconds a sample, and a worst time is that of the slowest block.
"""

import gc
import sys
from array import array
from time import ticks_diff, ticks_us

import main
from node.words import zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any


class _Bench:
    def __init__(self, path: str, period_us: int, typical_counts: list[int]) -> None:
        self.node = node = main.Node()
        node.pipeline.alarm_store = None  # made-up faults must not become the node's own
        node.pipeline.frames.writer.connect(node.link.send, 1)
        self.block = block = node.pipeline.block
        self._file, self._period_us = open(path, "rb"), period_us
        self._readings = zeros(block.size * block.channel_count)
        # The scan fills other counts than those that are calibrated, which are typical ones.
        node.calibration.counts[:] = array("i", typical_counts * block.size)
        self._scanned = node.calibration.counts[:]

    def time_kernel(self, repeats: int) -> float:
        """Time the scores, residuals and Q alone, without the glue to the other stages."""
        engine: Any = self.node.pipeline.engine
        words, count = self.block.words, self.block.size
        accelerator = sys.modules.get("node.engines.accelerated")
        kernel = accelerator.kernel if accelerator else engine.project
        if "node.engines.floating" in sys.modules:
            from ulab import numpy as np

            vector = np.array(words[: engine.channels])
            began = ticks_us()
            for _ in range(repeats):
                engine.project_vector(vector)
            return ticks_diff(ticks_us(), began) / repeats
        began = ticks_us()
        for _ in range(repeats // count):
            kernel(words, count)
        return ticks_diff(ticks_us(), began) / (repeats // count * count)

    def time_loop(self, first_rows: Iterable[int]) -> tuple[float, float]:
        """Return the mean and the worst time of the blocks that start at `first_rows`."""
        clock, node, scanned = ticks_us, self.node, self._scanned
        scan, convert, process = node.source.scan, node.calibration.convert, node.pipeline.process
        total = worst = count = 0
        for first_row in first_rows:
            began = clock()
            scan(scanned)
            convert()
            ended = clock()
            elapsed = ticks_diff(ended, began)
            self._load(first_row)
            began = clock()
            process()
            ended = clock()
            elapsed += ticks_diff(ended, began)
            total, worst, count = total + elapsed, max(worst, elapsed), count + 1
        return total / count / self.block.size, worst / self.block.size

    def time_stages(self, first_rows: Iterable[int]) -> list[tuple[float, float]]:
        """Return the mean and the worst time of the source, engine, alarms and frames."""
        stages: list[Callable[[], object]] = [self._scan, self._project, self._detect, self._encode]
        totals, worsts, count, size = [0] * 4, [0] * 4, 0, self.block.size
        for first_row in first_rows:
            for index, stage in enumerate(stages):
                began = ticks_us()
                stage()
                elapsed = ticks_diff(ticks_us(), began)
                totals[index] += elapsed
                worsts[index] = max(worsts[index], elapsed)
                if not index:
                    self._load(first_row)
            self.block.advance()
            count += size
        return [(totals[index] / count, worsts[index] / size) for index in range(4)]

    def count_heap_bytes(self, first_rows: range) -> float:
        """Return the bytes that a sample allocates, on average."""
        total = 0
        for first_row in first_rows:
            gc.collect()
            gc.disable()
            before = gc.mem_alloc()
            self._scan()
            self._load(first_row)
            self.node.pipeline.process()
            total += gc.mem_alloc() - before
            gc.enable()
        return total / len(first_rows) / self.block.size

    def _load(self, first_row: int) -> None:
        block = self.block
        link: Any = self.node.link
        while link.waiting:
            link.take()
        self._file.seek(4 * block.channel_count * first_row)
        self._file.readinto(self._readings)
        block.load(self._readings, block.size)
        for index in range(block.size):
            block.uptimes[index] = (block.seq + index) * self._period_us // 1000

    def _scan(self) -> None:
        self.node.source.scan(self._scanned)
        self.node.calibration.convert()

    def _project(self) -> None:
        if engine := self.node.pipeline.engine:
            engine.project(self.block.words, self.block.size)

    def _detect(self) -> None:
        detector, start = self.node.pipeline.detector, 0
        while start < self.block.size:
            start = detector.process(start, self.block.size)
            if detector.alarms.is_due:
                detector.report(start - 1)

    def _encode(self) -> None:
        self.node.pipeline.frames.append(0, self.block.size)


def measure(
    path: str,
    healthy_count: int,
    faulty_count: int,
    period_us: int,
    typical_counts: list[int],
    drives_pins: bool,
    uses_dma: bool,
) -> dict[str, object]:
    """The file has `healthy_count` rows, `faulty_count` with faults, and the healthy reversed."""
    bench = _Bench(path, period_us, typical_counts)
    if drives_pins:
        bench.node.source.start()
    size, faults_end = bench.block.size, healthy_count + faulty_count
    if uses_dma:  # the processor's share is to copy a block out of the ring
        source: Any = bench.node.source
        source.scan_count = size
    forwards = range(0, healthy_count - size + 1, size)
    faults = range(healthy_count, faults_end - size + 1, size)
    backwards = range(faults_end, faults_end + healthy_count - size + 1, size)
    bench.time_loop(backwards[-1:])  # a warm-up, which leads to the first row without a jump
    figures: dict[str, object] = {
        "block_size": size,
        "kernel": bench.time_kernel(healthy_count),
        "loop": bench.time_loop(row for rows in (forwards, backwards, forwards) for row in rows),
        "faulty_loop": bench.time_loop(faults),
        "heap": bench.count_heap_bytes(range(0, faults_end - size + 1, size)),
    }
    bench.time_loop(backwards)  # lets the alarms clear
    figures["stages"] = bench.time_stages(forwards)
    figures["faulty_stages"] = bench.time_stages(faults)
    return figures
