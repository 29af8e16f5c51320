"""The ulab engine: floating point, on readings that are already centred and scaled."""

from array import array
from math import frexp, ldexp

import micropython
from micropython import const
from ulab import numpy as np

from node.block import FIELD_COUNT, GAP_COUNT, Q_FLAG, Q_SHIFT, Q
from node.engines.engine import Engine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.schema import Model

_Q_BITS = const(29)
_EXPONENT_OF_ONE_ULP = const(127 + 23)  # at which the last bit of the mantissa is worth 1


class UlabEngine(Engine):
    def __init__(self, model: Model, block_size: int) -> None:
        super().__init__(model, block_size)
        self._basis = np.array(model.BASIS)
        self._basis_transposed = self._basis.transpose().copy()
        self._q_limit = model.Q_LIMIT / model.GRID**2
        self._pack = np.ndarray.tobytes if self._basis.itemsize == 4 else _pack_doubles

    def project_vector(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the scores, the residuals and Q."""
        scores = np.dot(self._basis, readings)
        residuals = readings - np.dot(self._basis_transposed, scores)
        return scores, residuals, np.dot(residuals, residuals)

    @micropython.native
    def decompose(self, words: array[int], count: int) -> None:
        view = memoryview(words)
        for index in range(count):
            start = index * self.row_words
            split = start + self.channels
            scores, residuals, q = self.project_vector(np.array(view[start:split]))
            _store_rounded(words, split, self._pack(residuals), self.channels)
            _store_rounded(words, split + self.channels, self._pack(scores), self.components)
            q_index = start + self.row_words - FIELD_COUNT
            words[q_index + Q_SHIFT] = q_shift = max(frexp(q)[1] - _Q_BITS, 0)
            words[q_index + Q] = int(ldexp(q, -q_shift))
            words[q_index + Q_FLAG] = q > self._q_limit
            words[q_index + GAP_COUNT] = 0


def _pack_doubles(vector: np.ndarray) -> bytes:
    return bytes(array("f", vector))


@micropython.viper
def _store_rounded(words: ptr32, start: int, floats: ptr8, count: int) -> object:
    """Round `count` IEEE 754 single-precision floats. `round` would allocate each of them."""
    for index in range(count):
        high = floats[4 * index + 3] << 8 | floats[4 * index + 2]
        mantissa = (high & 127 | 128) << 16 | floats[4 * index + 1] << 8 | floats[4 * index]
        shift = _EXPONENT_OF_ONE_ULP - (high >> 7 & 255)
        size = 0
        if shift <= 0:
            size = mantissa << 0 - shift
        elif shift <= 24:
            size = ((mantissa >> shift - 1) + 1) >> 1
        words[start + index] = 0 - size if high >> 15 else size
