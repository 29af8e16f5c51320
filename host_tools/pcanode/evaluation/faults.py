"""The faults that an evaluation injects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcanode.model import Floats

# From a channel's healthy readings, its training mean, a signed size and a source of noise.
Spoiler = Callable[[Floats, float, float, np.random.Generator], Floats]


@dataclass(frozen=True)
class Fault:
    name: str
    meaning: str
    samples: int  # how long it lasts, which is the time allowed to find it
    spoil: Spoiler
    size_in: str | None  # "unit", "percent", or None if it has no size


FAULTS = (
    Fault("offset", "a sudden step", 50, lambda x, mean, size, random: x + size, "unit"),
    Fault(
        "drift",
        "the error at the end of a steady ramp",
        200,
        lambda x, mean, size, random: x + np.linspace(0, size, len(x)),
        "unit",
    ),
    Fault(
        "gain",
        "a change of scale about the training mean",
        50,
        lambda x, mean, size, random: x + (x - mean) * abs(size) / 100,
        "percent",
    ),
    Fault(
        "noise",
        "the standard deviation of added noise",
        120,  # the receiver's noise test needs two whole windows of 32 samples
        lambda x, mean, size, random: x + size * random.standard_normal(len(x)),
        "unit",
    ),
    Fault("stuck", "a reading that stops changing", 50, lambda x, *_: x[:1] + 0 * x, None),
    Fault("missing", "no reading at all", 50, lambda x, *_: x + np.nan, None),
)
