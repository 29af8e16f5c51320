"""Writes the fixed engine's accelerator: straight-line viper with one model's weights in it.

The kernel first checks that the readings are within the range that it was built for, and hands
any others to the general engine. From that range `_Code` tracks the largest size of every value,
so a form that could overflow is never emitted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from pcanode import firmware
from pcanode.engines.integers import WEIGHT_BITS, IntegerModel
from pcanode.model import Model

PATH = "node/engines/accelerated.py"
MAX_PRODUCTS = 1024  # beyond this the code takes more RAM than its speed is worth

_BLOCK, _FIXED = firmware.load("node.block"), firmware.load("node.engines.fixed")

_LOW_BITS = 10  # the extra precision of a weight that is split in two
_LEAST_SCORE_BITS = 12
# The standard errors that rounding may cause for a large sample, in units of the Q limit's root.
_SCORE_ERROR = 0.01  # this lies along the model, so only its square reaches Q
_RESIDUAL_ERROR = 0.0006  # twice this is the relative error of Q

_MODULE = '''\
"""The fixed engine with the sums of one model written out. pcanode generated this file.

It is optional: without it, or with another model, the node takes node.engines.fixed.
"""

import micropython

from node.engines.fixed import FixedEngine

MODEL_ID = 0x{model_id:08X}


@micropython.viper
def kernel(values: ptr32, total: int) -> int:
    """Project `total` rows, each of {d} readings, {d} residuals, {k} scores and the fields of Q.

    Return 0 if all are done. Otherwise the Q of a row says what it still needs, and so does the
    result: {needs_projection} if a reading is missing or far outside the training range, or else
    {needs_q} if a residual is too large to square.
    """
    count = total
    status = 0
    while count:
        {body}
    return status


class AcceleratedEngine(FixedEngine):
    def project(self, words, count):
        status = kernel(words, count)
        if status == {needs_q}:
            self.complete_q(words, count)
        elif status:
            FixedEngine.project(self, words, count)

    def decompose(self, words, count):
        if kernel(words, count) == {needs_projection}:
            self.decompose_marked(words, count)
'''


@dataclass(frozen=True)
class _Value:
    code: str
    bound: int


class _Code:
    """Statements on `total`, which viper keeps in a register, and the bound on it."""

    def __init__(self, q_index: int) -> None:
        self.lines: list[str] = []
        self.q_index = q_index
        self._bound = 0

    def advance_row(self, indent: str = "") -> None:
        row_bytes = 4 * (self.q_index + _BLOCK.FIELD_COUNT)
        self.lines += [f"{indent}values = ptr32(uint(values) + {row_bytes})", f"{indent}count -= 1"]

    def set(self, code: str, bound: int) -> None:
        if bound >= 1 << 31:
            raise OverflowError(code)
        if self.lines[-1] == "total = 0":
            self.lines.pop()
        self.lines.append(f"total = {code}")
        self._bound = bound

    def add(self, code: str, bound: int) -> None:
        """With `total` on the right, viper needs no stack for the sum."""
        self.set(f"{code} + total" if self._bound else code, self._bound + bound)

    def shift(self, bits: int) -> None:
        if not self._bound:
            return
        if bits > 0:
            self.set(f"total >> {bits}", (self._bound >> bits) + 1)
        elif bits < 0:
            self.set(f"total << {-bits}", self._bound << -bits)

    def dot(self, weights: NDArray[np.int64], values: Sequence[_Value], low_bits: int) -> None:
        """Set `total` to weights . values >> low_bits, in two parts if `low_bits` is not 0."""
        high = _rounded(weights, low_bits)
        self.set("0", 0)
        self._add_products(weights - (high << low_bits), values)
        self.shift(low_bits)
        self._add_products(high, values)

    def _add_products(self, weights: NDArray[np.int64], values: Sequence[_Value]) -> None:
        for weight, value in zip(weights.tolist(), values, strict=True):
            if weight:
                self.add(f"{value.code} * {weight}", abs(weight) * value.bound)

    def remark(self, text: str) -> None:
        self.lines += ["", f"# {text}"]

    def keep(self, name: str) -> _Value:
        self.lines.append(f"{name} = total")
        return _Value(name, self._bound)

    def require_within(self, values: Sequence[str], bits: int, status: int) -> list[_Value]:
        """Leave the row with `status` unless every value is within +-2^bits, in one test."""
        self.lines.append("total = 0")
        self.lines += [f"total = {value} + {1 << bits} | total" for value in values]
        self.lines += [f"if total >> {bits + 1}:", f"    values[{self.q_index}] = {status}"]
        self.lines.append(f"    status |= {status}")
        self.advance_row("    ")
        self.lines.append("    continue")
        return [_Value(value, 1 << bits) for value in values]


def accelerator(model: Model) -> dict[str, str]:
    """The file, by its path, in the cheapest form that is accurate; none if there is no such."""
    if not len(model.basis):
        return {}
    integers, (k, d) = IntegerModel(model), model.basis.shape
    trained_bits = max(int(np.abs(model.to_grid([model.low, model.high])).max()).bit_length(), 12)
    coarsest = int(max(0, math.log2(_SCORE_ERROR * integers.limit_root * math.sqrt(12))))
    splits = [(0, 0), (0, _LOW_BITS), (_LOW_BITS, _LOW_BITS)]
    affordable = splits[: max(0, MAX_PRODUCTS // integers.weights.size - 1)]
    forms = product((trained_bits + 1, trained_bits), affordable, range(coarsest + 1))
    for range_bits, (score_low_bits, residual_low_bits), input_shift in forms:
        code, score_shift = _Code(2 * d + k), max(input_shift, coarsest // 2)
        operands = [f"values[{c}]" for c in range(d)]
        try:
            code.remark(f"Every reading must be within +-2^{range_bits}.")
            readings = code.require_within(operands, range_bits, _FIXED.NEEDS_PROJECTION)
            scores = _scores(code, integers, readings, input_shift, score_shift, score_low_bits)
            _residuals(code, integers, readings, scores, score_shift, residual_low_bits)
            _q(code, integers)
        except OverflowError:
            continue
        code.advance_row()
        body = "\n        ".join(code.lines[1:]).replace("        \n", "\n")
        statuses = {"needs_q": _FIXED.NEEDS_Q, "needs_projection": _FIXED.NEEDS_PROJECTION}
        return {PATH: _MODULE.format(model_id=model.model_id, body=body, d=d, k=k, **statuses)}
    return {}


def _scores(
    code: _Code,
    integers: IntegerModel,
    readings: list[_Value],
    input_shift: int,
    score_shift: int,
    low_bits: int,
) -> list[_Value]:
    """Store the scores, and return them shifted right by `score_shift`."""
    inputs = readings
    if input_shift:
        code.lines += [f"x{c} = {x.code} >> {input_shift}" for c, x in enumerate(readings)]
        inputs = [_Value(f"x{c}", x.bound >> input_shift) for c, x in enumerate(readings)]
    bits = max(_weight_bits(integers, _SCORE_ERROR / 4), _LEAST_SCORE_BITS)
    down = bits - low_bits + score_shift - input_shift
    scores = []
    for j, weights in enumerate(_rounded(integers.weights, WEIGHT_BITS - bits)):
        code.remark(f"Score {j + 1} = its row of the basis . readings")
        code.dot(weights, inputs, low_bits)
        # Round to nearest, and make up for the half step that shifting took from each input.
        rounding = (1 << down - 1) + (int(weights.sum()) >> low_bits + 1 if input_shift else 0)
        code.add(str(rounding), abs(rounding))
        code.shift(down)
        scores.append(code.keep(f"t{j}"))
        code.shift(-score_shift)
        code.keep(f"values[{2 * len(readings) + j}]")
    return scores


def _residuals(
    code: _Code,
    integers: IntegerModel,
    readings: list[_Value],
    scores: list[_Value],
    score_shift: int,
    low_bits: int,
) -> None:
    bits = max(_weight_bits(integers, _RESIDUAL_ERROR), score_shift + low_bits)
    weights = _rounded(-integers.weights, WEIGHT_BITS - bits)
    for c, reading in enumerate(readings):
        code.remark(f"Residual {c} = its reading - its column of the basis . scores")
        code.dot(weights[:, c], scores, low_bits)
        code.shift(bits - low_bits - score_shift)
        code.add(reading.code, reading.bound)
        code.keep(f"values[{len(readings) + c}]")


def _q(code: _Code, integers: IntegerModel) -> None:
    """Store the sum of the squares, its shift, its flag and a gap count of 0."""
    d, root = integers.channels, integers.limit_root
    shift = max(0, math.ceil(math.log2(root) - 1e-9) + 1 - integers.square_bits)
    operands = [f"values[{d + c}]" for c in range(d)]
    code.remark("Q = residuals . residuals, if no square can overflow")
    residuals = code.require_within(operands, integers.square_bits + shift, _FIXED.NEEDS_Q)
    code.set("0", 0)
    for residual in residuals:
        rounding = f" + {1 << shift - 1} >> {shift}" if shift else ""
        code.lines.append(f"r = {residual.code}{rounding}")
        code.add("r * r", (residual.bound >> shift) ** 2)
    fields = {
        _BLOCK.Q: "total",
        _BLOCK.Q_SHIFT: 2 * shift,
        _BLOCK.Q_FLAG: f"int(total > {int(root**2 / 4**shift)})",
        _BLOCK.GAP_COUNT: 0,
    }
    code.lines += [f"values[{code.q_index + field}] = {value}" for field, value in fields.items()]


def _weight_bits(integers: IntegerModel, error: float) -> int:
    """The bits after the point that keep a large sample's standard error below `error`."""
    model = integers.model
    large = max(3 * math.sqrt(model.variances.sum() / model.q_limit), 4)
    bits = math.ceil(math.log2(large / math.sqrt(12) / error))
    if bits >= WEIGHT_BITS:
        raise OverflowError("the weights are not held that precisely")
    return bits


def _rounded(weights: NDArray[np.int64], dropped_bits: int) -> NDArray[np.int64]:
    return (weights + (1 << dropped_bits >> 1)) >> dropped_bits
