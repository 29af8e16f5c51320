"""Decides, with a whole log at hand, whether a step began a fault or ended an earlier one."""

from dataclasses import replace

import numpy as np

from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS
from pcanode.health.cross_sensor.fault import END_BLOCKS, Fault
from pcanode.health.cross_sensor.history import average_blocks
from pcanode.model import Floats

_MAX_ROWS = 1 << 15  # on each side of the step
_MIN_RATIO = 2  # sensors begin healthy, so the earlier fault must be this many times shorter
_MIN_ROWS = 8
_BLOCKS_AT_ONCE = 512


def count_earlier_faulty_rows(readings: Floats, fault: Fault) -> int:
    """Return how many rows before the step of `fault` were faulty in its place, or 0.

    The step is followed forwards and backwards in time, and the shorter fault is the likelier.
    The earlier one must begin with a step, or with the log.
    """
    start = max(fault.finding.start, 0)
    later_count, is_repaired = _measure_duration(fault, readings[start:][:_MAX_ROWS], 1)
    earlier_count, has_onset = _measure_duration(fault, readings[:start][::-1][:_MAX_ROWS], -1)
    is_plausible = not is_repaired and (has_onset or earlier_count == start)
    return earlier_count * (is_plausible and _MIN_ROWS <= earlier_count <= later_count / _MIN_RATIO)


def _measure_duration(fault: Fault, rows: Floats, direction: int) -> tuple[int, bool]:
    """Follow the step over `rows`, in a `direction` of time. Return its rows, and its repair."""
    size, columns = direction * fault.size, np.flatnonzero(fault.weights)
    finding = fault.finding._replace(size=size)
    trial = replace(fault, finding=finding, size=size, age=0, recent_errors=np.zeros(0))
    trial.level_intercept = np.inf  # which level is the usual one is the question
    intercept = fault.intercept + (fault.size if direction < 0 else 0)
    while count := min(len(rows) // BLOCK_ROWS - trial.age, _BLOCKS_AT_ONCE):
        blocks = average_blocks(rows[trial.age * BLOCK_ROWS :][: count * BLOCK_ROWS])
        course = trial.evaluate(blocks, blocks[:, columns] @ fault.weights[columns] - intercept)
        trial.advance(course, course.length or count)
        if course.has_ended:
            return (trial.age + 1 - END_BLOCKS) * BLOCK_ROWS, course.is_repaired
    return len(rows), False
