"""The two recurrences that the host repeats after the node, for decoding and for fitting.

A value is an int, for one frame, or an int64 array with a lane for each of many frames.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pcanode.wire.coding.scheme import (
    CROSS_SHIFT,
    CROSS_WEIGHT_BITS,
    OWN_SHIFT,
    PREDICTION_LIMIT,
    WEIGHT_BITS,
    ContextRule,
    Rule,
)

Lanes = Any
Visit = Callable[[int, int, Lanes], Lanes]  # sample, row and what was predicted, to what happened


def follow_sizes(
    context_rules: Sequence[Sequence[ContextRule]],
    starts: Sequence[int],
    samples: int,
    size_of: Visit,
) -> None:
    """Give `size_of` each correction's expected size, and learn from the size that it returns."""
    own: list[Lanes] = list(starts)
    for sample in range(samples):
        if sample < 2:
            cross: Lanes = 0
        for row, (base, own_weight, cross_weight) in enumerate(context_rules[sample > 0]):
            expected = base + own[row]
            if cross_weight:
                expected += cross_weight * cross >> CROSS_WEIGHT_BITS
            size = size_of(sample, row, expected)
            own[row] = (3 * own[row] >> 2) + size * (own_weight << OWN_SHIFT)
            cross = 3 * cross >> 2
            if cross_weight:
                cross = cross + (size << CROSS_SHIFT)


def follow_levels(rules: Sequence[Sequence[Rule]], samples: int, level_of: Visit) -> None:
    """Give `level_of` each row's prediction, and go on from the level that it returns."""
    rows = len(rules[0])
    features: list[Lanes] = [0] * (2 * rows)  # the latest levels, then their changes
    for sample in range(samples):
        for row, (carry, _, _, coefficients) in enumerate(rules[sample > 0]):
            total = 1 << (WEIGHT_BITS - 1)
            for feature, coefficient in coefficients:
                total += coefficient * features[feature]
            total >>= WEIGHT_BITS
            if carry:
                total += features[row]
            level = level_of(sample, row, _limited(total))
            if sample:
                features[rows + row] = level - features[row]
            features[row] = level


def moves(corrections: Lanes, half: Lanes, first: Lanes) -> Lanes:
    """How far corrections take a level."""
    step = 2 * half + 1
    return corrections * step + np.sign(corrections) * (first - step)


def _limited(prediction: Lanes) -> Lanes:
    if isinstance(prediction, int):
        return max(-PREDICTION_LIMIT, min(prediction, PREDICTION_LIMIT))
    np.minimum(prediction, PREDICTION_LIMIT, out=prediction)
    return np.maximum(prediction, -PREDICTION_LIMIT, out=prediction)
