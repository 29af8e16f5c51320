"""A node without a model: it sends the source's counts as they are, for `pcanode record`."""

import sys

import machine
import settings

from node.block import Block
from node.frames.exact import ExactBatch
from node.frames.writer import Writer, payload_limit


class _ExactFrames:
    def __init__(self, block: Block, batch: int) -> None:
        self.writer = Writer(0, payload_limit(block.channel_count, batch, None))
        self.data = ExactBatch(self.writer, batch, block)
        self.batch, self.flush = self.data.limit, self.data.flush


def record(samples: int) -> None:
    """The host stops this. Should it vanish, the board resets after `samples`."""
    source, block = settings.create_source(), Block(len(settings.CHANNELS), 0)
    frames = _ExactFrames(block, settings.FRAMES["batch"])
    link = settings.create_link(frames)
    source.start()
    with settings.create_schedule(frames, link, "record") as schedule:
        counts = block.get_row(0)[: block.channel_count]
        for _ in schedule.run(block, source):
            source.scan(counts)
            frames.data.append(0, 1)
            block.advance()
            samples -= 1
            if not samples:
                break
    if sys.platform in ("rp2", "esp32"):
        machine.reset()
