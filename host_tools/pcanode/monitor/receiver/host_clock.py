"""Watches the computer's clock, which may be wrong, and may be set at any moment."""

import ctypes
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from pcanode.monitor.store import Store
from pcanode.monitor.store.clock import Anchor, slack
from pcanode.monitor.store.eras import Era, judge

_STEP_S = 2.0  # a smaller one is lost in the link's own delays
_STALL_S = 60.0  # the loop reads the clock each second, so it was not running
_JUDGE_S = 30.0
_TIME_ERROR = 5  # what adjtimex(2) returns while no NTP client vouches for the clock


class Reading(NamedTuple):
    synchronised: bool | None  # None if the system does not say
    wall: float  # Unix time
    steady: float  # seconds that nobody can set


ReadClock = Callable[[], Reading]

if sys.platform == "linux":
    _adjtimex = ctypes.CDLL(None).adjtimex

    def system_clock() -> Reading:
        state = _adjtimex(ctypes.create_string_buffer(256))  # all zeros: it only asks
        synchronised = None if state < 0 else state != _TIME_ERROR
        return Reading(synchronised, time.time(), time.clock_gettime(time.CLOCK_BOOTTIME))

else:

    def system_clock() -> Reading:
        return Reading(None, time.time(), time.monotonic())


class HostClock:
    """Divides the clock's life into eras, and keeps the store's verdict on each up to date."""

    def __init__(self, store: Store, read: ReadClock) -> None:
        self.read = read
        self._store = store
        self._eras = store.eras()
        self._comparisons = store.comparisons()
        self._last = read()
        self._begin(self._last, None)

    @property
    def era(self) -> Era:
        return self._eras[-1]

    def now(self) -> float:
        """A reading, which belongs to `era`."""
        last, reading = self._last, self.read()
        self._last, passed = reading, reading.steady - last.steady
        if not 0 <= passed <= _STALL_S:
            self._begin(reading, None)
        elif abs(step := reading.wall - last.wall - passed) > _STEP_S:
            self._begin(reading, step)
        else:
            era = self.era
            era.ended = reading.wall
            era.watched += passed
            if reading.synchronised and not era.synchronised:
                era.synchronised, self._next_verdict = True, 0.0
        return reading.wall

    def watched_since(self, era: int, moment: float) -> float:
        """The seconds that the monitor has itself counted since a reading of that era."""
        own, *later = self._eras[era - 1 :]
        return min(max(own.ended - moment, 0), own.watched) + sum(era.watched for era in later)

    def compare(self, earlier: Anchor, later: Anchor) -> None:
        """Measure two eras against each other by one boot's anchors. `earlier` is prompt."""
        eras, ahead = (earlier.era, later.era), later.start - earlier.start
        margin = slack((later.first - earlier.last) / 1000) + _STEP_S
        known = self._comparisons.get(eras)
        if later.prompt if known is None else ahead < known - margin:  # a delay only adds
            self._comparisons[eras] = ahead if abs(ahead) > margin else 0.0
            self._store.save_comparison(*eras, self._comparisons[eras])
            self._next_verdict = 0.0

    def save(self) -> None:
        if self.era.watched < self._next_verdict:
            return
        self._next_verdict = self.era.watched + _JUDGE_S
        before = [(era.correction, era.uncertain) for era in self._eras]
        judge(self._eras, self._comparisons)
        for era, verdict in zip(self._eras, before, strict=True):
            if era is self.era or verdict != (era.correction, era.uncertain):
                self._store.save_era(era)

    def _begin(self, reading: Reading, step: float | None) -> None:
        # The system's word may be from before the step, so only the next reading's counts.
        synchronised = None if reading.synchronised is None else False
        self._eras.append(
            Era(len(self._eras) + 1, reading.wall, reading.wall, 0.0, step, synchronised)
        )
        for era in self._eras[-2:]:
            self._store.save_era(era)
        self._next_verdict = 0.0
