"""What the engines share: a missing reading is imputed, so that it adds nothing to Q."""

import micropython

from node.block import FIELD_COUNT
from node.engines import gaps
from node.words import joined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    from node.schema import Model


class Engine:
    def __init__(self, model: Model, block_size: int) -> None:
        self.channels, self.components = len(model.MEAN), len(model.BASIS)
        self.row_words = 2 * self.channels + self.components + FIELD_COUNT
        # The basis in 2^-26, row after row. The 2048 makes `>> 12` round.
        self.weights = joined([weight + 2048 for weight in row] for row in model.INTEGERS["basis"])
        self._gap_settings = gaps.make_settings(model.INTEGERS, self.row_words)
        self._gap_records = gaps.make_records(self.channels, block_size)

    @micropython.native  # in bytecode, its frame would be too large for the stack
    def project(self, words: array[int], count: int) -> None:
        """Fill in all but the readings of the first `count` rows, laid out as in node.block.

        Q and its flag are those of the residuals as they are, with no baseline subtracted.
        """
        settings, records = self._gap_settings, self._gap_records
        has_gaps = gaps.open_gaps(words, settings, records, count)
        self.decompose(words, count)
        while has_gaps and gaps.plan_moves(words, settings, records, count):
            gaps.solve_moves(words, settings, records, count, self.weights)
            gaps.apply_moves(words, settings, records, count)
            self.decompose(words, count)
        self.complete_q(words, count)
        if has_gaps:
            gaps.close_gaps(words, settings, records, count)

    def decompose(self, words: array[int], count: int) -> None:
        """Fill in the scores and residuals of rows that lack no reading, and perhaps their Q."""
        raise NotImplementedError

    def complete_q(self, words: array[int], count: int) -> None:
        """Fill in the fields of Q where `decompose` has not."""
