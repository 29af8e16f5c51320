"""What node and receiver make of a log as it is. If the log is healthy, every warning is false."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pcanode import alarms, wire
from pcanode.envelope import Envelope
from pcanode.evaluation.stretches import Readings, Stretch
from pcanode.health import Flags
from pcanode.health.episodes import Episode, build_episodes, get_backdate
from pcanode.health.flags import FAIL, MISSING, SUSPECT
from pcanode.model import Floats, Model
from pcanode.simulation import Run, Simulator

SAME_EPISODE = 30  # samples within which a further alarm is not counted again
CLOSE_UPS = 48
_LAST_PART = 50  # drift is measured in the last fiftieth of the log


@dataclass(frozen=True)
class HealthyRun:
    """Positions are rows, and shares are of the samples."""

    samples: int
    events: list[alarms.Event]
    faults: list[Episode]
    q_flagged: float
    flagged: Floats  # the share of each channel's readings that are suspect or fail
    missing: Floats
    whole: Stretch
    peaks: Envelope  # of Q and T^2
    close_ups: dict[int, Stretch]  # of the longest faults, by their place in `faults`

    @property
    def episodes(self) -> int:
        return count_episodes(self.events)

    @property
    def drift(self) -> Floats:
        """Each channel's error at the end of the log, by the relations of the training log."""
        errors = self.whole.errors
        last = errors[-max(len(errors) // _LAST_PART, 1) :]
        return Envelope.of(np.zeros(len(last)), last).merged(np.zeros(len(last))).mean.ravel()

    def length(self, fault: Episode) -> int:
        return int(min(fault.until, self.samples) - fault.since)

    def standing(self, grade: str) -> float:
        """The share in which any verdict of that grade stood."""
        rows = reached = 0.0
        for fault in self.faults:
            if fault.verdict.event == grade:
                end = max(min(fault.until, self.samples), reached)
                rows, reached = rows + end - max(fault.since, reached), end
        return rows / self.samples


def count_episodes(events: Iterable[alarms.Event]) -> int:
    """Warnings of any kind, counting those that come together as one."""
    count, last = 0, -SAME_EPISODE - 1
    for event in events:
        if event.event in alarms.ENDINGS and event.seq - last > SAME_EPISODE:
            count, last = count + 1, event.seq
    return count


def run_healthy(
    simulator: Simulator, blocks: Iterable[Floats], gaps: Floats | None = None
) -> HealthyRun:
    """`gaps`, (n,), counts the periods without a sample before each row of `blocks`."""
    model = simulator.model
    get_gaps = None if gaps is None else lambda _, seq: gaps[seq]
    with simulator.run(blocks, trace=True) as run:
        decoder, samples = wire.Decoder(model, get_gaps=get_gaps), run.samples
        told = (event for chunk in run.frame_chunks() for event in decoder.feed(chunk).events)
        events = [event for event in told if isinstance(event, alarms.Event)]
        faults = build_episodes((e, max(e.seq - get_backdate(e), 0), "") for e in events)
        steps = np.memmap(run.folder / "readings", np.int32, "r").reshape(samples, -1)
        readings = Readings(model, steps, faults)
        whole = readings.whole()
        plotted = [n for n, fault in enumerate(faults) if fault.is_flagged]
        plotted.sort(key=lambda n: faults[n].since - min(faults[n].until, samples))
        close_ups = {n: readings.around(faults[n]) for n in sorted(plotted[:CLOSE_UPS])}
        flagged, missing = _flag_counts(model, events, readings, samples) / samples
        peaks = _peaks(run, span=int(whole.bins.last[0]) + 1)
    q_flagged = peaks.total[:, 2].sum() / samples
    return HealthyRun(samples, events, faults, q_flagged, flagged, missing, whole, peaks, close_ups)


def _flag_counts(
    model: Model, events: list[alarms.Event], readings: Readings, samples: int
) -> Floats:
    """Of each channel: its readings that `--flags` marks, and its missing ones."""
    flags, counts = Flags(model.channels), np.zeros((2, len(model.channels)))
    for event in events:
        flags.add(event, event.seq - event.backdate)
    for rows, table in readings.blocks(0, samples):
        codes = flags.compute_codes(rows, table)
        counts += np.sum([np.isin(codes, (SUSPECT, FAIL)), codes == MISSING], axis=1)
    return counts


def _peaks(run: Run, span: int) -> Envelope:
    """With the Q flag as a third column."""
    done, pieces = 0, []
    for trace in run.traces():
        t2 = (trace.scores**2 / run.model.variances).sum(axis=1)
        rows, table = np.arange(done, done + len(t2)), np.column_stack([trace.q, t2, trace.q_alarm])
        pieces.append(Envelope.of(rows, table).merged(rows // span))
        done += len(t2)
    bins = Envelope.joined(pieces)
    return bins.merged(bins.first // span)
