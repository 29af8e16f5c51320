"""A model's coding: the integers in `model.coding`, and the constants of the format."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode import firmware
from pcanode.errors import UserError

Ints = NDArray[np.int64]
Coefficients = tuple[tuple[int, int], ...]  # each with its feature: (feature, coefficient)

FORMAT = 1

_PREDICTION = firmware.load("node.frames.prediction")
_CONTEXTS = firmware.load("node.frames.contexts")
_CODER = firmware.load("node.frames.range_coder")
WEIGHT_BITS: int = _PREDICTION.WEIGHT_BITS
PREDICTION_LIMIT: int = _PREDICTION.PREDICTION_LIMIT
SIZE_CAP: int = _CONTEXTS.SIZE_CAP
OWN_SHIFT: int = _CONTEXTS.OWN_SHIFT
CROSS_SHIFT: int = _CONTEXTS.CROSS_SHIFT
CROSS_WEIGHT_BITS: int = _CONTEXTS.CROSS_WEIGHT_BITS
AFTER_UNKNOWN: int = _CONTEXTS.AFTER_UNKNOWN
UNKNOWN: int = _CODER.UNKNOWN
CUT: int = _CODER.CUT
CLASSES: int = _CODER.CLASSES
FREQUENCY_BITS: int = _CODER.FREQUENCY_BITS
RAW_BITS: int = _CODER.RAW_BITS
WINDOW_BITS: int = _CODER.WINDOW_BITS
LEAST_WIDTH_BITS: int = _CODER.LEAST_WIDTH_BITS

# How many magnitudes each class holds, and the least of each. The last holds all that can occur.
_SPANS: tuple[int, ...] = _CODER.SPANS
CLASS_FLOORS = (0, *accumulate(_SPANS))
# A sign and a magnitude's place in its class follow as raw bits.
CLASS_BITS = (0, *(span.bit_length() for span in _SPANS[1:]), 0, 0)

# Limits that keep the node's arithmetic within 32 bits:
MAX_HALF = 127
MAX_WEIGHT_SUM = 6 << WEIGHT_BITS
MAX_CROSS_WEIGHT = 127


class Rule(NamedTuple):
    """How a row's level is predicted and corrected."""

    carry: int  # 1 if the prediction starts from the row's last level
    half: int  # an error up to this is left; corrections go in steps of 2 * half + 1
    first: int  # but the first step is only this, because small errors are the likeliest
    coefficients: Coefficients


class ContextRule(NamedTuple):
    """Gives the size to expect of a row's correction, which selects its context."""

    base: int
    own: int  # the weight of the row's own recent sizes, in quarters
    cross: int  # that of the rows just before; with 0, this row does not count among them


@dataclass(frozen=True, eq=False)
class Scheme:
    """Row 0 is the Q flag, the next `scores` rows are scores, and the channels follow in `order`.

    Both kinds of rule come as a pair: those of a frame's first sample, then those of later ones.
    """

    period: int  # nominal milliseconds between samples
    scores: int
    order: tuple[int, ...]
    shifts: tuple[int, ...]  # a row's level counts in 2^shift grid steps
    rules: tuple[tuple[Rule, ...], ...]
    context_rules: tuple[tuple[ContextRule, ...], ...]
    starts: tuple[int, ...]  # each row's running size when a frame starts
    frequencies: tuple[tuple[int, ...], ...]  # by context and class
    first_bytes: int  # the payload that a first sample of the training log seldom exceeded
    usual_bits: tuple[int, ...] = ()  # of a first and a later sample there; older models lack it

    @classmethod
    def from_literals(cls, coding: Mapping[str, Any]) -> "Scheme":
        if coding.get("format") != FORMAT:
            raise UserError("this pcanode cannot read the model's coding; upgrade it, or fit again")
        return cls(
            period=coding["period"],
            scores=coding["scores"],
            order=tuple(coding["order"]),
            shifts=tuple(coding["shifts"]),
            rules=tuple(
                tuple(
                    Rule(carry, half, first, tuple(zip(pairs[::2], pairs[1::2], strict=True)))
                    for carry, half, first, *pairs in coding[name]
                )
                for name in ("first_rules", "later_rules")
            ),
            context_rules=tuple(
                tuple(ContextRule(*rule) for rule in coding[name])
                for name in ("first_mixes", "later_mixes")
            ),
            starts=tuple(coding["starts"]),
            frequencies=tuple(map(tuple, coding["frequencies"])),
            first_bytes=coding["first_bytes"],
            usual_bits=tuple(coding.get("usual_bits", ())),
        )

    def literals(self) -> dict[str, Any]:
        first_rules, later_rules = (
            [
                [*rule[:3], *(number for pair in rule.coefficients for number in pair)]
                for rule in rules
            ]
            for rules in self.rules
        )
        return {
            "format": FORMAT,
            "period": self.period,
            "scores": self.scores,
            "order": list(self.order),
            "shifts": list(self.shifts),
            "first_rules": first_rules,
            "later_rules": later_rules,
            "first_mixes": [list(rule) for rule in self.context_rules[0]],
            "later_mixes": [list(rule) for rule in self.context_rules[1]],
            "starts": list(self.starts),
            "frequencies": [list(row) for row in self.frequencies],
            "first_bytes": self.first_bytes,
            "usual_bits": list(self.usual_bits),
        }

    def usual_bytes(self, samples: int) -> float:
        """The payload of a frame with so many samples like those of the training log."""
        first, later = self.usual_bits or (8 * self.first_bytes,) * 2
        return (first + (samples - 1) * later) / 8 + 0.5

    @cached_property
    def cumulative(self) -> Ints:
        """For each context, the sum of the frequencies before each class, and of all."""
        return np.pad(np.cumsum(self.frequencies, axis=1, dtype=np.int64), ((0, 0), (1, 0)))
