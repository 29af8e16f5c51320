"""The fixed engine: 32-bit integers in block floating point, with no allocation.

A vector is shifted down until its norm is at most 2^16, and the basis has unit rows of 14-bit
weights, so by Cauchy-Schwarz no sum of products passes 2^30 by more than its rounding.
"""

from array import array

import micropython
from micropython import const

from node.engines.engine import Engine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.schema import Model

# In the place of a row's Q, these say what an accelerator has left undone:
NEEDS_Q = const(-2)
NEEDS_PROJECTION = const(-1)

# The fields of a row, as in node.block:
_Q = const(0)
_Q_SHIFT = const(1)
_Q_FLAG = const(2)
_GAP_COUNT = const(3)
_FIELD_BYTES = const(16)

# The settings, which pcanode.engines.integers explains:
_CHANNEL_COUNT = const(0)
_COMPONENT_COUNT = const(1)
_INPUT_BITS = const(2)
_FINE_SHIFT = const(3)
_SQUARE_BITS = const(4)
_RESIDUAL_SHIFT = const(5)
_Q_LIMIT = const(6)
_COARSE_SCORES = const(7)  # room for the scores of one pass


class FixedEngine(Engine):
    def __init__(self, model: Model, block_size: int) -> None:
        super().__init__(model, block_size)
        integers = model.INTEGERS
        limits = [integers["input_bits"], integers["fine_shift"], integers["square_bits"]]
        limits += [integers["residual_shift"], integers["q_limit"]]
        sizes = [self.channels, self.components]
        self._settings = array("i", sizes + limits + [0] * self.components)

    def decompose(self, words: array[int], count: int) -> None:
        row_words = self.row_words
        for index in range(1, count + 1):
            words[index * row_words - _FIELD_BYTES // 4] = NEEDS_PROJECTION
        self.decompose_marked(words, count)

    def decompose_marked(self, words: array[int], count: int) -> None:
        """Like `decompose`, for the rows whose Q is NEEDS_PROJECTION."""
        _project_rows(self.weights, words, self._settings, count)

    def complete_q(self, words: array[int], count: int) -> None:
        _measure_q(words, self._settings, count)


@micropython.viper
def _project_rows(weight: ptr32, row: ptr32, settings: ptr32, count: int) -> object:
    basis = weight
    d = settings[_CHANNEL_COUNT]
    k = settings[_COMPONENT_COUNT]
    coarse_scores = ptr32(uint(settings) + 4 * _COARSE_SCORES)
    for _ in range(count):
        residuals = ptr32(uint(row) + 4 * d)
        scores = ptr32(uint(residuals) + 4 * d)
        fields = ptr32(uint(scores) + 4 * k)
        last_shift = 0
        if fields[_Q] == NEEDS_PROJECTION:
            last_shift = 32
            for c in range(d):
                residuals[c] = row[c]
            for j in range(k):
                scores[j] = 0
        # Far along the model the scores' rounding would show in Q. What is left is small, so
        # another pass sees it finely.
        while last_shift > settings[_FINE_SHIFT]:
            magnitudes = shift = 0
            for c in range(d):
                magnitudes |= residuals[c] ^ (residuals[c] >> 31)
            while magnitudes >> shift >> settings[_INPUT_BITS]:
                shift += 1
            if shift > last_shift - 2:
                break
            last_shift = shift
            half = (1 << shift) >> 1
            weight = basis
            for j in range(k):  # scores += basis . residuals
                total = 1 << 13
                for c in range(d):
                    total += ((residuals[c] + half) >> shift) * (weight[c] >> 12)
                coarse_scores[j] = total >> 14
                scores[j] += (total >> 14) << shift
                weight = ptr32(uint(weight) + 4 * d)
            shift = 14 - shift
            for c in range(d):  # residuals -= basis' . scores, each 26-bit weight in two parts
                high = (1 << shift) >> 1
                low = 0
                weight = ptr32(uint(basis) + 4 * c)
                for j in range(k):
                    high += (weight[0] >> 12) * coarse_scores[j]
                    low += ((weight[0] & 4095) - 2048) * coarse_scores[j]
                    weight = ptr32(uint(weight) + 4 * d)
                residuals[c] -= (high + (low >> 12)) >> shift
        row = ptr32(uint(fields) + _FIELD_BYTES)


@micropython.viper
def _measure_q(row: ptr32, settings: ptr32, count: int) -> object:
    """Fill in Q and its flag from the residuals, however large they are."""
    d = settings[_CHANNEL_COUNT]
    for _ in range(count):
        fields = ptr32(uint(row) + 8 * d + 4 * settings[_COMPONENT_COUNT])
        if fields[_Q] < 0:
            row = ptr32(uint(row) + 4 * d)
            magnitudes = q = 0
            for c in range(d):
                magnitudes |= row[c] ^ (row[c] >> 31)
            shift = settings[_RESIDUAL_SHIFT]
            while magnitudes >> shift >> settings[_SQUARE_BITS]:
                shift += 1
            half = (1 << shift) >> 1
            for c in range(d):
                residual = (row[c] + half) >> shift
                q += residual * residual
            fields[_Q] = q
            fields[_Q_SHIFT] = 2 * shift
            # Only a residual of twice the limit's root needs a larger shift.
            fields[_Q_FLAG] = int(shift > settings[_RESIDUAL_SHIFT] or q > settings[_Q_LIMIT])
            fields[_GAP_COUNT] = 0
        row = ptr32(uint(fields) + _FIELD_BYTES)
