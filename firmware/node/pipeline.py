"""The stages from readings to frames. A board, `simulate` and `bench` all run this.

Each stage processes a block of samples in one call, and the frames do not depend on how the
samples are divided into blocks. A stage keeps its state in its object: see node.state.
"""

import micropython

from node.alarms.detector import Detector
from node.block import Block
from node.engines import make_engine
from node.frames import Frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from node.alarms.store import AlarmStore
    from node.schema import Model


class Pipeline:
    STATE = ("block", "detector", "frames")

    def __init__(self, model: Model, engine: str, block_size: int = 1, **framing: Any) -> None:
        """`engine` is that of node.engines.make_engine, and `framing` the options of Frames."""
        self.block = Block(len(model.MEAN), len(model.BASIS), block_size)
        self.frames = Frames(model, self.block, **framing)
        self.engine = make_engine(model, engine, block_size) if model.BASIS else None
        self.detector = Detector(model, self.block, self.engine, self.frames.writer)
        self.alarm_store: AlarmStore | None = None
        self.tasks: list[Iterator[None]] = []  # each takes one step after every block
        # To look a method up takes longer than to call it.
        project, detect = self.engine and self.engine.project, self.detector.process
        self._stages = self.block, self.detector.alarms, project, detect, self.block.advance

    @micropython.viper
    def process(self) -> object:
        """Process the block's first `count` rows, which have their readings and uptimes."""
        block, alarms, project, detect, advance = self._stages
        start = 0
        count = int(block.count)
        if project:
            project(block.words, count)
        while start < count:
            stop = int(detect(start, count))  # it stops where an alarm frame is due
            self.frames.append(start, stop)
            if alarms.is_due:
                self.report_alarms(stop - 1)
            start = stop
        advance()
        if alarms.has_unsaved_change:
            self._keep_alarms()
        if self.tasks:
            self._step_tasks()

    def report_alarms(self, index: int) -> None:
        """Send the alarms as of the row `index`. If they have changed, its samples go first."""
        if self.detector.alarms.has_unsent_change:
            self.frames.flush()
        self.detector.report(index)

    def acknowledge(self, channel: int) -> None:
        """The user accepts the channel as it is."""
        self.detector.acknowledge(channel)
        if self.alarm_store:
            self.alarm_store.save(self.block.uptime)  # the next sample may be minutes away

    def _keep_alarms(self) -> None:
        if self.alarm_store:
            self.detector.alarms.has_unsaved_change = not self.alarm_store.save(self.block.uptime)

    def _step_tasks(self) -> None:
        finished = None
        for task in self.tasks:
            for _ in task:
                break
            else:
                finished = task
        if finished:
            self.tasks.remove(finished)
