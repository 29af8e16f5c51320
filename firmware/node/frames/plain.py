"""Plain frames: the scores and Q of each sample, and no promise about the readings.

A sample has 16 bits for each score, and 16 for the scores' shift, log2(Q) and the Q flag.
"""

import micropython
from micropython import const

from node.frames.batch import Batch
from node.frames.writer import PLAIN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.block import Block
    from node.frames.writer import Writer

Q_FRACTION_BITS = const(5)  # of log2(Q)
_MAX_Q_LEVEL = const(0x7FF)
_MAX_SHIFT = const(15)

# The fields of a row, as in node.block:
_Q = const(0)
_Q_SHIFT = const(1)
_Q_FLAG = const(2)


class PlainBatch(Batch):
    def __init__(self, writer: Writer, limit: int, block: Block) -> None:
        self.sample_bytes = 2 * block.component_count + 2
        limit = min(limit, writer.payload_limit // self.sample_bytes)
        super().__init__(writer, PLAIN, limit, block, limit * self.sample_bytes)

    @micropython.viper
    def extend(self, start: int, count: int, position: int) -> int:
        block = self.block
        k = int(block.component_count)
        row_bytes = 4 * int(block.row_words)
        words = ptr32(block.words)
        scores = ptr32(uint(words) + start * row_bytes + 8 * int(block.channel_count))
        payload = ptr8(self.payload)
        offset = position * int(self.sample_bytes)
        for _ in range(count):
            magnitudes = shift = 0
            for j in range(k):
                magnitudes |= scores[j] ^ (scores[j] >> 31)
            while magnitudes >> shift >> 15 and shift < _MAX_SHIFT:
                shift += 1
            for j in range(k):
                score = scores[j] >> shift
                if (score ^ (score >> 31)) >> 15:
                    score = (score >> 31) ^ 0x7FFF
                payload[offset] = score & 255
                payload[offset + 1] = (score >> 8) & 255
                offset += 2
            level = int(_quantise_q(scores[k + _Q], scores[k + _Q_SHIFT]))
            payload[offset] = ((level & 7) << 4 | shift) << 1 | scores[k + _Q_FLAG]
            payload[offset + 1] = level >> 3
            offset += 2
            scores = ptr32(uint(scores) + row_bytes)
        return count

    def finish(self, count: int) -> int:
        return count * self.sample_bytes


@micropython.viper
def _quantise_q(q: int, exponent: int) -> int:
    """Return log2(q << exponent), rounded to Q_FRACTION_BITS bits, and 0 for a `q` of 0."""
    if not q:
        return 0
    level = exponent + 14
    while q >> 15:
        q >>= 1
        level += 1
    while not q >> 14:
        q <<= 1
        level -= 1
    for _ in range(Q_FRACTION_BITS + 1):  # each squaring of the mantissa gives one more bit
        q = q * q >> 14
        level = 2 * level + (q >> 15)
        q >>= q >> 15
    level = (level + 1) >> 1
    return level if level < _MAX_Q_LEVEL else _MAX_Q_LEVEL
