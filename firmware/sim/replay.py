"""Runs the node on the files `readings` and `uptimes`, and writes the file `frames`.

A trace is two more files: `samples`, with the rows of each block, and `alarms`, with a row number
and the number of active alarms for each alarm report.
"""

import struct

import model

from node import state
from node.pipeline import Pipeline
from node.words import zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_ROWS_A_STEP = 128


class _TracedPipeline(Pipeline):
    on_report: Callable[[int], None]

    def report_alarms(self, index: int) -> None:
        super().report_alarms(index)
        self.on_report(index)


class Replay:
    """Its methods yield every few rows, which lets WebAssembly collect garbage."""

    def __init__(self, engine: str, framing: dict[str, Any], trace: bool) -> None:
        self._engine, self._framing, self._trace = engine, framing, trace
        self._inputs = open("readings", "rb"), open("uptimes", "rb")
        self._frames, self._samples = open("frames", "wb"), open("samples", "wb")
        self._alarms = open("alarms", "wb")
        self._row = 0  # the number of the block's first row
        self._boot(0)
        block = self._pipeline.block
        self._readings = zeros(block.size * block.channel_count)

    def run(self, row_count: int, restart_at: int | None = None) -> Iterator[None]:
        """Before the row `restart_at` the node loses power, and with it an unfinished frame."""
        if restart_at is not None:
            from node.alarms.store import AlarmStore

            self._pipeline.alarm_store = AlarmStore(self._pipeline.detector, model.MODEL_ID)
            yield from self._play(restart_at)
            self._boot(1)
            self._pipeline.alarm_store = AlarmStore(self._pipeline.detector, model.MODEL_ID)
        yield from self._play(row_count - self._row)
        self._pipeline.frames.flush()
        self._close()

    def run_branches(self, plan: list[tuple[int, int]], branch_rows: int) -> Iterator[None]:
        """`plan` gives in turn how many rows to go on for, and how many branches start there.

        After each branch the node's state is restored. A branch's boot id is its number, from 1.
        """
        pipeline, branch = self._pipeline, 0
        for row_count, branch_count in plan:
            pipeline.frames.writer.connect(self._send, 0)
            yield from self._play(row_count)
            saved = state.save(pipeline)
            for _ in range(branch_count):
                branch += 1
                pipeline.frames.writer.connect(self._send, branch)
                yield from self._play(branch_rows)
                state.restore(pipeline, saved)
        self._close()

    def _boot(self, boot_id: int) -> None:
        self._pipeline = _TracedPipeline(model, self._engine, **self._framing)
        self._pipeline.on_report = self._trace_alarms
        self._pipeline.frames.writer.connect(self._send, boot_id)
        self._trace_alarms(0)

    def _send(self, frame: bytearray, length: int, samples: int) -> None:
        self._frames.write(memoryview(frame)[:length])

    def _trace_alarms(self, index: int) -> None:
        active_count = self._pipeline.detector.alarms.active_count
        self._alarms.write(struct.pack("<ii", self._row + index, active_count))

    def _play(self, row_count: int) -> Iterator[None]:
        stop = self._row + row_count
        while self._row < stop:
            self._process(min(stop - self._row, self._pipeline.block.size))
            if self._row % _ROWS_A_STEP < self._pipeline.block.count:
                yield

    def _process(self, count: int) -> None:
        block, (readings, uptimes) = self._pipeline.block, self._inputs
        readings.readinto(memoryview(self._readings)[: count * block.channel_count])
        uptimes.readinto(memoryview(block.uptimes)[:count])
        block.load(self._readings, count)
        self._pipeline.process()
        self._row += count
        if self._trace:
            self._samples.write(memoryview(block.words)[: count * block.row_words])

    def _close(self) -> None:
        for file in self._inputs + (self._frames, self._samples, self._alarms):
            file.close()
