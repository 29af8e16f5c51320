"""Tries a model on a later log: false alarms as it is, and sensitivity with faults put in."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from tqdm import tqdm

from pcanode.dates import Dates
from pcanode.evaluation.faults import FAULTS, Fault
from pcanode.evaluation.healthy import HealthyRun, run_healthy
from pcanode.evaluation.sensitivity import Sensitivity, TrialLog, smallest_seen
from pcanode.fitting.decomposition import decompose
from pcanode.fitting.summary import Moments
from pcanode.health import compute_gaps
from pcanode.model import Floats, Model
from pcanode.simulation import Simulator

INJECTION_ROWS = 10_000  # faults go into the start of a longer log


@dataclass(frozen=True)
class Evaluation:
    model: Model
    healthy: HealthyRun
    sensitivity: dict[Fault, list[Sensitivity]]  # by channel; a fault with no room is absent
    spectrum: Floats | None  # of the start of the log, on the model's scale
    dates: dict[int, str]  # of the rows that are named, as the log spells them

    def when(self, row: float) -> str:
        return self.dates.get(int(row)) or f"sample {int(row):,}"


def evaluate(
    model: Model,
    blocks: Iterable[Floats],
    engine: str = "fixed",
    period: float | None = None,
    dates: Iterator[str] | None = None,
    times: Floats | None = None,
) -> Evaluation:
    """Run the firmware's detector and the receiver's on the rows, which should be healthy.

    `blocks` are the log's rows, each (n, d). `period` is in seconds. `dates` yields each row's date
    as the log spells it, and `times` holds each row's time in seconds, which shows the gaps.
    """
    gaps = None if times is None else compute_gaps(times)
    simulator = Simulator(model, engine, period=period, plain=True)  # the quickest frames
    start: list[Floats] = []
    healthy = run_healthy(
        Simulator(model, engine, period=period), _keeping_the_start(blocks, start), gaps
    )
    rows = np.vstack(start)
    log = TrialLog(rows, np.zeros(len(rows)) if gaps is None else gaps[: len(rows)], healthy.events)
    with ThreadPoolExecutor() as pool:  # the work is in MicroPython's processes
        results = pool.map(partial(smallest_seen, simulator, log), FAULTS)
        shown = tqdm(results, "Injecting faults", len(FAULTS), leave=False, disable=None)
        sensitivity = {fault: found for fault, found in zip(FAULTS, shown, strict=True) if found}
    named = _named_rows(healthy)
    spelt = dict(zip(named, Dates(dates or iter(())).of(named), strict=True))
    return Evaluation(model, healthy, sensitivity, _spectrum(model, rows), spelt)


def _named_rows(healthy: HealthyRun) -> list[int]:
    ticks = [row for part in (healthy.whole, *healthy.close_ups.values()) for row in part.ticks]
    edges = [int(e) for f in healthy.faults for e in (f.since, min(f.until, healthy.samples))]
    return sorted({*ticks, *edges})


def _keeping_the_start(blocks: Iterable[Floats], start: list[Floats]) -> Iterator[Floats]:
    room = INJECTION_ROWS
    for block in blocks:
        if room:
            start.append(block[:room].copy())
            room -= len(start[-1])
        yield block


def _spectrum(model: Model, rows: Floats) -> Floats | None:
    complete = rows[np.isfinite(model.from_grid(model.to_grid(rows))).all(axis=1)]
    if len(complete) < 2:
        return None
    return decompose(Moments(len(model.channels)).add(complete).factor, model.scale).spectrum
