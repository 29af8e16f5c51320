"""From a node's uptime to the time of day.

Arrival time minus uptime is when the node started, plus the frame's delay. The least value in
an hour has the least delay, and following it from hour to hour takes out the crystal's drift.
It is only a bound, unless frames that were sent well apart agree on it: a backlog comes all at
once, and a wrong reading of our own clock stands alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcanode.model import Floats

HOUR_MS = 3_600_000
DRIFT = 200e-6  # the most that two crystals differ in rate
_SLEEP_DRIFT = 0.03  # an ESP32 in deep sleep has no crystal
_JITTER_S = 1.0  # of a working link's delay
_APART_MS = 10_000  # a backlog that drains a tenth faster than it grows still shows


def slack(seconds: float) -> float:
    """By how much two sound clocks may seem to differ after that long."""
    return _JITTER_S + DRIFT * abs(seconds)


@dataclass
class Anchor:
    """A row of the table `anchors`."""

    era: int
    hour: int
    start: float
    first: int
    last: int
    prompt: bool = False

    def __post_init__(self) -> None:
        self._start_at_first = self.start

    def observe(self, start: float, uptime: int) -> None:
        if start < self._start_at_first - slack((uptime - self.first) / 1000):
            self.first = self.last = uptime
            self._start_at_first = start
        elif start < self.start + _JITTER_S:
            self.last = max(self.last, uptime)
        self.start = min(self.start, start)

    @property
    def steady(self) -> bool:
        """Whether its own frames came at the node's pace."""
        return self.last - self.first >= _APART_MS

    def was_delayed(self, later: "Anchor") -> bool:
        """Whether a later anchor by the same clock shows that its frames had waited."""
        margin = slack((later.first - self.first) / 1000)
        return later.era == self.era and later.start < self.start - margin

    def agrees(self, other: "Anchor") -> bool:
        """Whether its frames and the other's came at the node's pace."""
        apart = abs(self.first - other.first)
        return apart >= _APART_MS and abs(self.start - other.start) <= slack(apart / 1000)


def _has_no_crystal(uptimes: Floats, starts: Floats) -> bool:
    """Whether most anchors came at nearly the node's pace, but not as nearly as a crystal's."""
    apart, change = np.diff(uptimes), np.abs(np.diff(starts))
    is_adrift = (change > _JITTER_S + DRIFT * apart) & (change < _SLEEP_DRIFT * apart)
    return len(apart) >= 3 and bool(is_adrift.mean() > 0.5)


class Clock:
    """One boot's clock, from its anchors in order: (first, last, start, prompt, doubted) each."""

    def __init__(self, anchors: Sequence[tuple[int, int, float, bool, bool]]) -> None:
        table = np.array(anchors, np.float64)
        _, _, starts, prompt, _ = table.T
        used, drift = table[prompt > 0] if prompt.any() else table[[starts.argmin()]], DRIFT
        if _has_no_crystal(table[:, 0] / 1000, starts):
            used, drift = table, _SLEEP_DRIFT  # they stay uncertain, but follow the arrivals
        first, last, starts, prompt, doubted = used.T
        self._uptimes = first / 1000
        # A link that was slow for a long time looks prompt, until a later anchor shows better.
        allowance = self._uptimes * drift
        later = np.minimum.accumulate((starts + allowance)[::-1])[::-1] - allowance
        self._starts = np.minimum(starts, later)
        self._edges = np.maximum.accumulate(np.column_stack([first, last]).ravel())
        self._doubted = np.maximum(doubted, 1 - prompt).repeat(2)

    def time(self, uptime_ms: ArrayLike) -> Floats:
        """Unix time, in seconds."""
        seconds = np.asarray(uptime_ms) / 1000
        return np.asarray(seconds + np.interp(seconds, self._uptimes, self._starts))

    def uncertain(self, uptime_ms: ArrayLike) -> NDArray[np.bool_]:
        """Where `time` is only a bound, or rests on a clock that may have been wrong."""
        return np.asarray(np.interp(np.asarray(uptime_ms), self._edges, self._doubted) > 0)

    def uptime(self, time: float) -> int:
        """The inverse of `time`."""
        start = np.interp(time, self._uptimes + self._starts, self._starts)
        return round((time - float(start)) * 1000)
