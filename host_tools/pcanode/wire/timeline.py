"""Tells a node's duplicates, late frames, losses, reboots and counter wraps apart."""

import math
from bisect import bisect_right
from enum import Enum
from typing import NamedTuple

from pcanode.wire.frames import WRAP, Frame, Kind

_BOOTS_KEPT = 64
_GAPS_KEPT = 4096
_CHECKSUMS_KEPT = 32
_MARGIN = 1 << 20  # how far a counter may run backward without having wrapped


class Arrival(Enum):
    NEW = "new"
    LATE = "late"  # not seen before, but later samples were
    DUPLICATE = "duplicate"


class Placed(NamedTuple):
    """A frame and its place in the node's history."""

    frame: Frame
    boot: int  # 0, 1, 2... in order of first sight
    seq: int  # unwrapped
    uptime: int  # milliseconds, unwrapped
    arrival: Arrival = Arrival.NEW
    lost: int = 0  # samples that are missing just before this frame
    rebooted: bool = False  # the first frame of any boot but the first


class Timeline:
    """Places one node's frames, given in order of arrival. It needs no model.

    It remembers the last 64 boots, and the last 4,096 gaps of each.
    """

    def __init__(self) -> None:
        self.lost = 0  # samples that were skipped and have not come since
        self._boots: dict[int, _Boot] = {}
        self._count = 0

    def place(self, frame: Frame) -> Placed:
        boot = self._boots.get(frame.boot)
        rebooted = False
        if boot is None or boot.contradicts(frame):
            rebooted = self._count > 0
            # Whatever came before the first frame that we hear is no loss, unless we were there.
            boot = self._begin(frame.boot, frame.seq, frame.uptime, 0 if rebooted else None)
        seq, uptime = boot.unwrap(frame)
        lost = 0
        if not frame.samples:
            arrival = boot.note(frame)
        elif frame.kind is Kind.EXACT:
            arrival, _ = boot.exact.cover(seq, seq + frame.samples)
        else:
            arrival, lost = boot.data.cover(seq, seq + frame.samples)
            self.lost += lost
            if arrival is not Arrival.DUPLICATE and len(boot.opening) < _CHECKSUMS_KEPT:
                boot.opening[frame.seq] = frame.raw[-4:]
        return Placed(frame, boot.number, seq, uptime, arrival, max(lost, 0), rebooted)

    def _begin(self, boot_id: int, seq: int, uptime: int, expected: int | None) -> "_Boot":
        self._boots.pop(boot_id, None)
        boot = self._boots[boot_id] = _Boot(self._count, seq, uptime, expected)
        self._count += 1
        if len(self._boots) > _BOOTS_KEPT:
            del self._boots[next(iter(self._boots))]
        return boot


class _Coverage:
    """Which samples have come: all before `_end` but those in the gaps."""

    def __init__(self, expected: int | None) -> None:
        self._start = self._end = expected
        self._gaps: list[tuple[float, float]] = []

    def cover(self, first: int, end: int) -> tuple[Arrival, int]:
        """How the samples from `first` to `end` arrive, and the change in the number lost."""
        if self._start is None or self._end is None:
            self._start = self._end = first
            self._gaps.append((-math.inf, first))
        if first >= self._end:
            lost = first - self._end
            if lost:
                self._gaps.append((self._end, first))
                del self._gaps[:-_GAPS_KEPT]
            self._end = end
            return Arrival.NEW, lost
        index = bisect_right(self._gaps, (first, math.inf)) - 1
        if index < 0 or end > self._gaps[index][1]:
            return Arrival.DUPLICATE, 0
        low, high = self._gaps[index]
        self._gaps[index : index + 1] = [g for g in ((low, first), (end, high)) if g[0] < g[1]]
        newly_expected = max(self._start - first, 0)
        self._start -= newly_expected
        return Arrival.LATE, newly_expected - (end - first)


class _Boot:
    def __init__(self, number: int, seq: int, uptime: int, expected: int | None) -> None:
        self.number = number
        self.data = _Coverage(expected)
        self.exact = _Coverage(None)
        self.opening: dict[int, bytes] = {}  # the checksums of the first data frames, by seq
        self._recent: list[bytes] = []  # the checksums of the last frames without samples
        self._first = self._latest = (seq, uptime)

    def contradicts(self, frame: Frame) -> bool:
        """Whether this boot has sent other data under that number, so that its id was reused."""
        known = self.opening.get(frame.seq)
        return (
            known is not None
            and frame.kind <= Kind.PLAIN
            and known != frame.raw[-4:]
            and self._latest[0] - frame.seq < WRAP // 2
        )

    def unwrap(self, frame: Frame) -> tuple[int, int]:
        (first_seq, first_uptime), (last_seq, last_uptime) = self._first, self._latest
        pace = (last_uptime - first_uptime) / max(last_seq - first_seq, 1)
        seq, uptime = unwrap(frame, last_seq, last_uptime, pace)
        if seq > last_seq:
            self._latest = (seq, uptime)
        return seq, uptime

    def note(self, frame: Frame) -> Arrival:
        checksum = frame.raw[-4:]
        if checksum in self._recent:
            return Arrival.DUPLICATE
        self._recent = [*self._recent[1 - _CHECKSUMS_KEPT :], checksum]
        return Arrival.NEW


def unwrap(frame: Frame, last_seq: int, last_uptime: int, pace: float) -> tuple[int, int]:
    """A frame's whole seq and uptime, from the newest of its boot and the milliseconds a sample."""
    seq = _nearest(frame.seq, last_seq)
    if seq < -_MARGIN:
        seq += WRAP
    ahead = seq - last_seq
    # Time runs the way that the numbers do. After days of silence the pace says how far.
    reach = max(round(abs(ahead) * pace), WRAP // 2 - _MARGIN) * ((ahead > 0) - (ahead < 0))
    return seq, _nearest(frame.uptime, last_uptime + reach)


def _nearest(wrapped: int, expected: int) -> int:
    return expected + (wrapped - expected + WRAP // 2) % WRAP - WRAP // 2
