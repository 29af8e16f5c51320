"""Flags a whole log in memory. It needs no model, and looks both ways in time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode.health.cross_sensor.dropouts import UNKNOWN_GAP
from pcanode.health.cross_sensor.hindsight import count_earlier_faulty_rows
from pcanode.health.findings import Change, Finding
from pcanode.health.flags import FAIL, MISSING, PASS, Flags
from pcanode.health.flat_line import find_flat_lines, find_frozen_rows
from pcanode.health.priors import Priors
from pcanode.health.readings import CONTEXT_ROWS
from pcanode.health.suite import Suite, compute_gaps
from pcanode.health.verdicts import Verdicts
from pcanode.model import Floats, Model

# The reason of a flag is an index into this.
REASONS = (
    *("", "missing", "range", "spike", "stuck", "jump"),
    *("offset", "drift", "noise", "ambiguous", "swap", "unit"),
)
_WARM_UP_ROWS = 2048
_PADDING_ROWS = 64  # of NaN, which complete the last window of each test


class Fault(NamedTuple):
    """The rows from `start` to before `end`. `size` is as in an event, in the channel's unit."""

    channel: int
    start: int
    end: int
    cause: str
    size: float | None
    flag: int


class Assessment(NamedTuple):
    flags: NDArray[np.uint8]  # (n, d), QARTOD codes
    reasons: NDArray[np.uint8]  # (n, d), indices into REASONS
    faults: list[Fault]  # by their start


def assess_readings(
    readings: Floats,
    times: Floats | None = None,
    *,
    units: Sequence[str] | None = None,
    model: Model | None = None,
    ranges: Floats | None = None,
) -> Assessment:
    """Run every test on exact `readings`, (n, d), in time order, with NaN where one is missing.

    `times`, (n,), are in seconds. Channels with the same one of `units` are like sensors. With a
    `model`, the log should keep its relations. `ranges`, (d, 2), are the sensors' physical limits.
    """
    faults = find_faults(readings, times, units=units, model=model, ranges=ranges)
    flags, reasons = np.full(readings.shape, PASS, np.uint8), np.zeros(readings.shape, np.uint8)
    for channel, start, end, cause, _, flag in sorted(faults, key=attrgetter("flag")):
        flags[start:end, channel], reasons[start:end, channel] = flag, REASONS.index(cause)
    is_missing = np.isnan(readings)
    flags[is_missing], reasons[is_missing] = MISSING, REASONS.index("missing")
    return Assessment(flags, reasons, faults)


def find_faults(
    readings: Floats,
    times: Floats | None = None,
    *,
    units: Sequence[str] | None = None,
    model: Model | None = None,
    ranges: Floats | None = None,
) -> list[Fault]:
    """Return the faults of `assess_readings` alone."""
    row_count, width = readings.shape
    if not row_count:
        return []
    if width == 1:  # the tests compare channels, so a lone one gets a neighbour without readings
        pair = np.column_stack([readings, np.full(row_count, np.nan)])
        pair_ranges = None if ranges is None else ranges.repeat(2, axis=0)
        faults = find_faults(pair, times, units=[*(units or [""])] * 2, ranges=pair_ranges)
        return [f for f in faults if f.channel == 0 and f.cause in ("range", "spike", "stuck")]
    priors = Priors.from_readings(readings, units or [""] * width)
    if model:
        priors = replace(
            Priors.from_model(model), rounding=priors.rounding, min_error=priors.min_error
        )
    if ranges is not None:
        lowest, highest = priors.sensor_range
        priors = replace(
            priors, sensor_range=(np.fmax(lowest, ranges[:, 0]), np.fmin(highest, ranges[:, 1]))
        )
    runs = {*find_flat_lines(readings, priors), *find_frozen_rows(readings, priors)}
    faults = [
        Fault(channel, start, end, "stuck", value, FAIL) for channel, start, end, value in runs
    ]
    if faults:
        readings = readings.copy()
        for fault in faults:
            readings[fault.start : fault.end, fault.channel] = np.nan
    gaps = np.zeros(row_count) if times is None else compute_gaps(times)
    suite = Suite(priors)
    if model:
        gaps[0] = UNKNOWN_GAP
    else:  # the first rows, backwards, show what is usual and end where the log begins
        count = min(row_count, _WARM_UP_ROWS)
        suite.warm_up(readings[:count][::-1], np.append(UNKNOWN_GAP, gaps[1:count][::-1]))
    names = [str(channel) for channel in range(width)]
    verdicts, flags = Verdicts(names), Flags(names)
    for row, group in groupby(_run_suite(suite, readings, gaps, not model), attrgetter("row")):
        for event in verdicts.apply(group, row, row):
            flags.add(event, row - event.backdate)
    for event, since, until, flag in flags.get_spans():
        start, end = int(max(since, 0)), int(min(until, row_count))
        channels = [int(event.channel)] if event.channel else range(width)
        faults += (
            Fault(c, start, end, event.cause, event.size, flag) for c in channels if start < end
        )
    return sorted(faults, key=lambda fault: (fault.start, fault.channel, fault.end))


def _run_suite(suite: Suite, readings: Floats, gaps: Floats, looks_back: bool) -> Iterator[Change]:
    """Without a model to say which level is right, a lasting step may be an earlier fault's end."""
    reviewed_starts: dict[int, int] = {}
    rows = slice(0, 0)
    while rows.stop < len(readings):
        rows = slice(rows.stop, suite.get_epoch_end() + 2 * CONTEXT_ROWS)
        yield from suite.update(readings[rows], gaps[rows])
        for channel, fault in list(suite.cross_sensor.faults.items()) if looks_back else ():
            step_row = fault.finding.start
            if fault.finding.cause != "offset" or reviewed_starts.get(channel) == step_row:
                continue
            reviewed_starts[channel] = step_row
            if count := count_earlier_faulty_rows(readings, fault):
                ending = suite.cross_sensor.accept(channel, suite.row + CONTEXT_ROWS)[0]
                earlier = Finding("alarm", "offset", -fault.size, step_row - count)
                yield ending._replace(end=step_row)
                yield ending._replace(row=ending.row + 1, finding=earlier)
                yield ending._replace(row=ending.row + 2, end=step_row)
    padding = np.full((_PADDING_ROWS, readings.shape[1]), np.nan)
    yield from suite.update(padding, np.zeros(_PADDING_ROWS))
