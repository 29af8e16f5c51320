"""Exact frames: the readings just as the source gave them, to fit a model on."""

import micropython

from node.frames.batch import Batch
from node.frames.writer import EXACT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.block import Block
    from node.frames.writer import Writer


class ExactBatch(Batch):
    def __init__(self, writer: Writer, limit: int, block: Block) -> None:
        self._sample_bytes = 4 * block.channel_count
        limit = min(limit, writer.payload_limit // self._sample_bytes)
        super().__init__(writer, EXACT, limit, block, limit * self._sample_bytes)

    @micropython.viper
    def extend(self, start: int, count: int, position: int) -> int:
        block = self.block
        words = ptr32(block.words)
        payload = ptr8(self.payload)
        offset = position * int(self._sample_bytes)
        for index in range(start, start + count):
            first = index * int(block.row_words)
            for channel in range(int(block.channel_count)):
                reading = words[first + channel]
                for _ in range(4):
                    payload[offset] = reading & 255
                    reading >>= 8
                    offset += 1
        return count

    def finish(self, count: int) -> int:
        return count * self._sample_bytes
