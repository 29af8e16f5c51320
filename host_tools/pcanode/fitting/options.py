"""What a user may ask of a fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal, TypeVar, get_args

import numpy as np

from pcanode.alarms.calibration import Baseline
from pcanode.errors import UserError
from pcanode.fitting.decomposition import Scaling
from pcanode.fitting.limits import Limit
from pcanode.model import MAX_CHANNELS, Floats

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """The options of `pcanode fit`. A mapping's keys are channel names or globs."""

    components: int | Literal["auto"] = "auto"
    scale: Scaling = "auto"
    limit: Limit = "auto"
    tolerance: float | Mapping[str, float] | None = None
    false_alarms: float | None = None  # a sample
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    keep_wild: bool = False
    baseline: Baseline = "auto"

    def check(self, channels: Sequence[str]) -> None:
        """Refuse what cannot work, before a long log is read."""
        width = len(channels)
        if not 2 <= width <= MAX_CHANNELS:
            raise UserError(
                f"a model needs 2 to {MAX_CHANNELS} channels, not {width}; choose with --columns"
            )
        if len(set(channels)) < width:
            raise UserError("two channels have the same name; rename one")
        if self.components != "auto" and self.components not in range(1, width):
            raise UserError(f"--components must be auto or 1 to {width - 1} for {width} channels")
        for name, kind in (("scale", Scaling), ("limit", Limit), ("baseline", Baseline)):
            if getattr(self, name) not in get_args(kind):
                raise UserError(f"--{name} must be one of {', '.join(get_args(kind))}")
        if self.false_alarms is not None and not 0 < self.false_alarms <= 0.1:
            raise UserError("--false-alarms is a rate a sample up to 0.1, such as 1/100000")
        self.tolerances(channels)
        self.ranges_by_channel(channels)

    def rows_needed(self, width: int) -> int:
        if self.components == "auto" or "auto" in (self.scale, self.limit):
            return max(20, 2 * width)
        return self.components + 2

    def tolerances(self, channels: Sequence[str]) -> Floats:
        """One a channel; NaN where the fit is to choose."""
        asked = {} if self.tolerance is None else self.tolerance
        matched = _match(asked if isinstance(asked, Mapping) else {"*": asked}, channels)
        if not all(0 < value < math.inf for value in matched.values()):
            raise UserError("--tolerance must be above zero, in the channel's own unit")
        return np.array([matched.get(channel, np.nan) for channel in channels], dtype=np.float64)

    def ranges_by_channel(self, channels: Sequence[str]) -> dict[str, tuple[float, float]]:
        if not all(low < high for low, high in self.ranges.values()):
            raise UserError("--range is LOW:HIGH with LOW below HIGH, such as --range=-40:125")
        return _match(self.ranges, channels)


def _match(by_pattern: Mapping[str, T], channels: Sequence[str]) -> dict[str, T]:
    """Values by channel. A later pattern overrides an earlier one."""
    matched: dict[str, T] = {}
    for pattern, value in by_pattern.items():
        names = [name for name in channels if name == pattern] or [
            name for name in channels if fnmatchcase(name.casefold(), pattern.casefold())
        ]
        if not names:
            raise UserError(f"no channel matches {pattern!r}; they are {', '.join(channels)}")
        matched.update(dict.fromkeys(names, value))
    return matched
