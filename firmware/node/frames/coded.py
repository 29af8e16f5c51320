"""Coded frames: predict each value as the decoder will, and range code the correction it needs.

A sample is coded as rows: the Q flag, perhaps the scores, and the readings. Each block is coded as
it comes, so the end of a frame costs little more than its checksum.
"""

from array import array

import micropython

from node.frames import range_coder
from node.frames.batch import Batch
from node.frames.contexts import find_contexts, pack_mixes
from node.frames.prediction import find_corrections, pack_rules
from node.frames.range_coder import encode
from node.frames.writer import CODED
from node.words import copy, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.block import Block
    from node.frames.writer import Writer
    from node.schema import Coding


class CodedBatch(Batch):
    STATE = Batch.STATE + ("_features", "_sizes", "_range", "_capacity")

    def __init__(self, writer: Writer, limit: int, block: Block, coding: Coding) -> None:
        super().__init__(writer, CODED, limit, block, writer.payload_limit, coding["period"])
        row_count = len(coding["shifts"])
        self._first_rules = pack_rules(coding, block, is_first=True)
        later_rules = pack_rules(coding, block, is_first=False)
        self._first_mixes = pack_mixes(coding["first_mixes"])
        later_mixes = pack_mixes(coding["later_mixes"])
        self._first_sizes = array("i", coding["starts"] + [0])
        self._classes = range_coder.make_class_table(coding["frequencies"])
        self._features = zeros(2 * row_count)  # each row's latest level and its latest change
        self._sizes = zeros(row_count + 1)  # the running size of each row's corrections, and of all
        self._symbols = zeros(2 * row_count * block.size)  # each a correction and its context
        self._range = range_coder.make_state(row_count)
        self._capacity = writer.payload_limit
        # To unpack a tuple takes a quarter of the time of loading each attribute.
        self._buffers = (
            later_rules, later_mixes, self._features, self._sizes, block.words, self._symbols,
            self._classes, self._range, self.payload,
        )  # fmt: skip

    def begin(self, index: int) -> bool:
        state, symbols, sizes = self._range, self._symbols, self._sizes
        copy(sizes, self._first_sizes, len(sizes))
        find_corrections(self._first_rules, self._features, self.block.words, symbols, index, 1)
        find_contexts(self._first_mixes, symbols, sizes, 1)
        sizes[-1] = 0  # later samples are of another size than a first one
        range_coder.start(state, len(self.payload))
        if not encode(symbols, self._classes, state, self.payload, 1):
            range_coder.encode_truncated(symbols, self._classes, state, self.payload)
            return True
        if range_coder.resize(state, self._capacity):
            return False
        # The link will split this frame, so fill two of its parts.
        return not range_coder.resize(state, min(2 * self._capacity, len(self.payload)))

    @micropython.native
    def extend(self, start: int, count: int, position: int) -> int:
        """Rows that do not fit have changed the predictor's state, which `begin` then resets."""
        rules, mixes, features, sizes, words, symbols, classes, state, payload = self._buffers
        find_corrections(rules, features, words, symbols, start, count)
        find_contexts(mixes, symbols, sizes, count)
        return encode(symbols, classes, state, payload, count)

    def finish(self, count: int) -> int:
        return range_coder.finish(self._range, self.payload)

    def resize(self, capacity: int) -> None:
        """A first sample may still take more: the link then splits its frame."""
        if capacity != self._capacity and not range_coder.resize(self._range, capacity):
            self.flush()
        self._capacity = capacity
