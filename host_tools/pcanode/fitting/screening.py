"""Finds lasting faults in the training log itself, which would otherwise pass for normal."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pcanode.errors import UserError
from pcanode.health import Fault, find_faults
from pcanode.health.flags import FAIL
from pcanode.logs import Samples
from pcanode.model import Floats, Model

_MIN_SHARE = 0.05  # of the log; a shorter error has little weight, or is among the wild rows
_MAX_SHARE = 0.75  # a suspect drift that fills the log is how the array behaves
_MAX_MASKED_SHARE = 0.9  # a channel that glitches throughout is left to the wild rows
_MIN_ERROR = 0.1  # of the channel's range; a smaller one may be the array's own wandering


def find_training_faults(samples: Samples, stride: int, units: Sequence[str]) -> list[Fault]:
    """Return the faults in every `stride`th row of a log, as rows of the whole log."""
    times, rows = samples
    faults = [fault for fault in find_faults(rows, times, units=units) if fault.cause != "jump"]
    shares = np.zeros(rows.shape[1])
    for fault in faults:
        shares[fault.channel] += (fault.end - fault.start) / len(rows) * _is_certain(fault, rows)
    is_masked = (shares > _MIN_SHARE) & (shares < _MAX_MASKED_SHARE)
    return [
        fault._replace(start=fault.start * stride, end=fault.end * stride)
        for fault in faults
        if fault.cause == "stuck" or (is_masked[fault.channel] and _is_certain(fault, rows))
    ]


def find_moved_channels(
    previous: Model, channels: Sequence[str], samples: Samples
) -> dict[str, float | None]:
    """Return the channels that disagree with an earlier model for most of the log, with errors."""
    times, rows = samples
    shared = [name for name in previous.channels if name in channels]
    if 2 * len(shared) <= len(previous.channels):
        raise UserError("the previous model is of other channels; give this array's, or none")
    table = np.full((len(rows), len(previous.channels)), np.nan)
    table[:, np.isin(previous.channels, shared)] = rows[:, [channels.index(n) for n in shared]]
    return {
        previous.channels[fault.channel]: fault.size
        for fault in find_faults(table, times, model=previous)
        if fault.end - fault.start > len(rows) / 2 and fault.cause != "stuck"
    }


def mask_faults(blocks: Iterable[Samples], faults: Sequence[Fault]) -> Iterator[Samples]:
    """Yield the blocks, with NaN for the faulty readings."""
    first_row = 0
    for times, block in blocks:
        masked = block.copy()
        for channel, start, end, *_ in faults:
            masked[max(start - first_row, 0) : max(end - first_row, 0), channel] = np.nan
        first_row += len(block)
        yield Samples(times, masked)


def _is_certain(fault: Fault, rows: Floats) -> bool:
    """A model needs the array's natural wandering, so a suspect counts only if it lasts."""
    if fault.cause not in ("offset", "drift"):
        return fault.cause in ("range", "spike", "noise", "unit")
    column, share = (
        rows[:: -(-len(rows) // 1000), fault.channel],
        (fault.end - fault.start) / len(rows),
    )
    is_large = abs(fault.size or 0) > _MIN_ERROR * np.ptp(column[~np.isnan(column)])
    is_lasting = fault.end == len(rows) and _MIN_SHARE < share < _MAX_SHARE
    return bool(is_large and (fault.flag == FAIL or is_lasting))
