"""Finds the smallest fault of each kind that each channel can see, by injecting it.

Each trial is a side trip from the healthy run, so no trial leaves a trace in the next. The
receiver is given the readings themselves, not their decoded form.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from pcanode import alarms, wire
from pcanode.evaluation.faults import Fault
from pcanode.health import Health
from pcanode.model import Floats
from pcanode.simulation import Run, Simulator

TRIALS = 20
NEEDED = 18  # of them found
WARM_UP = 150  # healthy samples before the first fault
_WARNINGS = ("alarm", "suspect")
_RUNGS = 31  # sizes tried, each sqrt(2) times the last: five rounds of bisection
_LARGEST_GAIN = 200  # percent
_LARGEST_IN_EXPECTED_FAULTS = 128


@dataclass(frozen=True)
class Sensitivity:
    """The trials of one fault on one channel. They stop once too many have found nothing."""

    size: float
    found: int
    named: int  # of those found, how many named the right channel first
    delay: float | None  # the median, in samples

    @property
    def seen(self) -> bool:
        return self.found >= NEEDED


@dataclass(frozen=True)
class TrialLog:
    """The rows that faults are injected into."""

    rows: Floats  # (n, d)
    gaps: Floats  # (n,), the periods without a sample before each row
    events: Sequence[alarms.Event]  # of the rows as they are


def smallest_seen(simulator: Simulator, log: TrialLog, fault: Fault) -> list[Sensitivity] | None:
    """For each channel, the smallest size that is seen, or else the largest that was tried.

    None if the log's own events leave no room for the fault.
    """
    starts = np.arange(WARM_UP, len(log.rows) - fault.samples + 1)
    for event in log.events:
        if event.event in _WARNINGS:
            starts = starts[(event.seq < starts) | (event.seq >= starts + fault.samples)]
    if not len(starts):
        return None
    onsets = starts[np.linspace(0, len(starts) - 1, TRIALS).astype(int)].tolist()
    trials = _Trials(simulator, log, fault, onsets)
    return trials.bisect() if fault.size_in else trials.run(np.zeros(log.rows.shape[1]))


class _Trials:
    """One kind of fault, on every channel in turn, at each of the onsets."""

    def __init__(
        self, simulator: Simulator, log: TrialLog, fault: Fault, onsets: list[int]
    ) -> None:
        self._simulator, self._model = simulator, simulator.model
        self._rows, self._gaps, self._fault, self._onsets = log.rows, log.gaps, fault, onsets
        self._snapshots: list[bytes] = []  # of the health at each onset; the same in every round

    def bisect(self) -> list[Sensitivity]:
        largest = self._largest()
        low, high = np.zeros(len(largest), dtype=int), np.full(len(largest), _RUNGS)
        best: dict[int, Sensitivity] = {}
        while (low < high).any():
            rung = (low + high) // 2
            results = self.run(largest * 2 ** ((rung - _RUNGS + 1) / 2))
            for channel, result in enumerate(results):
                if result.seen or high[channel] == _RUNGS:
                    best[channel] = result
            seen = np.array([result.seen for result in results])
            low, high = np.where(seen, low, rung + 1), np.where(seen, rung, high)
        return [best[channel] for channel in range(len(largest))]

    def run(self, sizes: Floats) -> list[Sensitivity]:
        plan = [(rows, len(sizes)) for rows in np.diff(self._onsets, prepend=0).tolist()]
        blocks = list(self._blocks(sizes))
        with self._simulator.branch(blocks, plan, self._fault.samples) as run:
            frames = _alarm_frames(run)
        self._snapshots = self._snapshots or list(self._take_snapshots(frames[0]))
        width, results = len(sizes), []
        for channel, name in enumerate(self._model.channels):
            delays, named_count = list[int](), 0
            for index, onset in enumerate(self._onsets):
                if index - len(delays) > TRIALS - NEEDED:  # this size can no longer count as seen
                    break
                rows = blocks[index * (width + 1) + 1 + channel]
                health = pickle.loads(self._snapshots[index])
                events = _follow(
                    health, onset, rows, self._gaps, frames[index * width + 1 + channel]
                )
                warnings = (event for event in events if event.event in _WARNINGS)
                if first := next(warnings, None):
                    delays.append(first.seq - onset)
                    channels = (event.channel for event in chain([first], warnings))
                    named_count += next(filter(None, channels), None) == name
            delay = float(np.median(delays)) if delays else None
            results.append(Sensitivity(float(sizes[channel]), len(delays), named_count, delay))
        return results

    def _take_snapshots(self, frames: list[wire.Frame]) -> Iterator[bytes]:
        """Follow the healthy rows and their alarm `frames`, and pickle the health at each onset."""
        health = Health(self._model)
        for start, onset in pairwise([0, *self._onsets]):
            own_frames = [frame for frame in frames if start <= frame.seq < onset]
            list(_follow(health, start, self._rows[start:onset], self._gaps, own_frames))
            yield pickle.dumps(health)  # far quicker than a deep copy

    def _blocks(self, sizes: Floats) -> Iterator[Floats]:
        """The healthy rows up to each onset, and then that onset's side trips."""
        done, random = 0, np.random.default_rng(0)
        for repeat, onset in enumerate(self._onsets):
            yield self._rows[done:onset]
            done = onset
            for channel, size in enumerate(sizes * (-1) ** repeat):
                trip = self._rows[onset : onset + self._fault.samples].copy()
                mean = self._model.mean[channel]
                trip[:, channel] = self._fault.spoil(trip[:, channel], mean, size, random)
                yield trip

    def _largest(self) -> Floats:
        if self._fault.size_in == "percent":
            return np.full(len(self._model.channels), float(_LARGEST_GAIN))
        expected = alarms.smallest_faults(self._model)
        spread = np.maximum(self._model.high - self._model.low, self._model.noise)
        return np.where(np.isfinite(expected), _LARGEST_IN_EXPECTED_FAULTS * expected, 4 * spread)


def _alarm_frames(run: Run) -> dict[int, list[wire.Frame]]:
    """A run's alarm frames, by the side trip that sent them."""
    splitter, frames = wire.Splitter(), defaultdict(list)
    for chunk in run.frame_chunks():
        for frame in splitter.feed(chunk):
            if frame.kind is wire.Kind.ALARM:
                frames[frame.boot].append(frame)
    return frames


def _follow(
    health: Health, first: int, rows: Floats, gaps: Floats, frames: list[wire.Frame]
) -> Iterator[alarms.Event]:
    """Give `health` the `rows` from seq `first`, and each alarm frame in turn. `gaps` is by seq.

    It is lazy, so that a trial costs little after its first warning.
    """
    seq, done = np.arange(first, first + len(rows)), 0
    for frame in frames:
        at = frame.seq - first
        yield from health.read(seq[done:at], rows[done:at], gaps=gaps[seq[done:at]])
        yield from health.handle_alarm_frame(frame.seq, frame.payload)
        done = at
    yield from health.read(seq[done:], rows[done:], gaps=gaps[seq[done:]])
