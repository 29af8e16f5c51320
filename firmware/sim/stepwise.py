"""Runs the node on the rows in the file `readings`, from what it remembered in the file `state`.

It writes that file anew, and `frames`: each one after the row in which it left, and its length.
"""

import struct

import model

from node import state
from node.alarms.store import AlarmStore
from node.block import COUNTER_MASK
from node.pipeline import Pipeline
from node.updates.migration import migrate_alarms, summarise_model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_BLOCK_ROWS = 128


class Stepwise:
    def __init__(self, engine: str, framing: dict[str, Any], period_us: int, row: int) -> None:
        self._engine, self._framing, self._period_us, self._row = engine, framing, period_us, row
        self._frames = open("frames", "wb")

    def run(self, rows: int, boot: int, record: int, is_new: bool, is_last: bool) -> Iterator[None]:
        """If the model `is_new`, the state is still that of old_model.py."""
        pipeline = self._built(model, boot)
        block = pipeline.block
        row = block.get_row(0)[: block.channel_count]
        with open("readings", "rb") as readings:
            if is_new:
                readings.readinto(row)
                readings.seek(0)
                self._take_over(pipeline, boot)
            else:
                _restore(pipeline)
            if record:
                pipeline.frames.record(record)
            for done in range(rows):
                readings.readinto(row)
                block.uptimes[0] = self._row * self._period_us // 1000 & COUNTER_MASK
                pipeline.process()
                self._row += 1
                if not done % _BLOCK_ROWS:
                    yield  # WebAssembly collects garbage
        if is_last:
            pipeline.frames.flush()
        self._frames.close()
        with open("state", "wb") as file:
            file.write(state.save(pipeline))

    def _take_over(self, pipeline: Any, boot: int) -> None:
        old_model = __import__("old_model")
        old = self._built(old_model, boot - 1)
        _restore(old)
        old.frames.flush()
        migrate_alarms(
            old.detector, summarise_model(old_model), pipeline.detector, summarise_model(model),
            pipeline.block.words,
        )  # fmt: skip
        pipeline.alarm_store.save(0)

    def _built(self, literals: Any, boot: int) -> Any:
        pipeline = Pipeline(literals, self._engine, **self._framing)
        pipeline.alarm_store = AlarmStore(pipeline.detector, literals.MODEL_ID)
        pipeline.frames.writer.connect(self._send, boot & 0xFFFF)
        return pipeline

    def _send(self, frame: bytearray, length: int, samples: int) -> None:
        self._frames.write(struct.pack("<IH", self._row, length))
        self._frames.write(memoryview(frame)[:length])


def _restore(pipeline: Pipeline) -> None:
    """The file is empty after a power cut."""
    with open("state", "rb") as file:
        if saved := file.read():
            state.restore(pipeline, saved)
