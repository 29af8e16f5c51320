"""The faults that benchmarks/health.py injects into healthy logs.

Each function changes `readings` in place: the (n, d) rows of the fault, from its onset.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from health_logs import Floats, LabelledLog, get_units

SUBTLE_SIZE = 2  # fault units
MIN_GROSS_SIZE = 10  # fault units
SPIKE_INTERVAL_ROWS = 50


@dataclass(frozen=True)
class Trial:
    """Where a fault goes: a log, the index of a channel, and the fault's sign, 1 or -1."""

    log: LabelledLog
    channel: int
    sign: int

    @property
    def subtle_error(self) -> float:
        return self.sign * SUBTLE_SIZE * float(self.log.fault_units[self.channel])

    @property
    def gross_error(self) -> float:
        """Twice the channel's range in the whole log, and at least MIN_GROSS_SIZE fault units."""
        column = self.log.table.iloc[:, self.channel]
        min_size = MIN_GROSS_SIZE * self.log.fault_units[self.channel]
        return self.sign * float(max(2 * (column.max() - column.min()), min_size))


@dataclass(frozen=True)
class Fault:
    """A fault of `row_count` rows, after which the log has `trailing_row_count` healthy ones.

    Only readings that it changes by over `min_error` fault units are scored.
    """

    inject: Callable[[Floats, Trial], None]
    row_count: int
    trailing_row_count: int = 200
    min_error: float = 1


def add_step(readings: Floats, trial: Trial) -> None:
    readings[:, trial.channel] += trial.subtle_error


def add_drift(readings: Floats, trial: Trial) -> None:
    readings[:, trial.channel] += np.linspace(0, trial.subtle_error, len(readings))


def add_spikes(readings: Floats, trial: Trial) -> None:
    readings[::SPIKE_INTERVAL_ROWS, trial.channel] += trial.gross_error


def add_gross_offset(readings: Floats, trial: Trial) -> None:
    readings[:, trial.channel] += trial.gross_error


def freeze_channel(readings: Floats, trial: Trial) -> None:
    readings[:, trial.channel] = readings[0, trial.channel]


def freeze_array(readings: Floats, trial: Trial) -> None:
    readings[:] = readings[0]


def convert_to_fahrenheit(readings: Floats, trial: Trial) -> None:
    is_celsius = get_units(trial.log.table) == "degC"
    readings[:, is_celsius] = readings[:, is_celsius] * 9 / 5 + 32


def swap_channels(readings: Floats, trial: Trial) -> None:
    """Exchange the trial's channel with the one of the same unit that differs most from it."""
    units = get_units(trial.log.table)
    distances = np.nansum(np.abs(readings - readings[:, [trial.channel]]), axis=0)
    other = int(np.argmax(np.where(units == units[trial.channel], distances, -1)))
    readings[:, [trial.channel, other]] = readings[:, [other, trial.channel]]


STEP = Fault(add_step, 500)
DRIFT = Fault(
    add_drift, 500, trailing_row_count=0
)  # a repair would be a step, which is easier to find
OBVIOUS_FAULTS = {
    "stuck": Fault(freeze_channel, 200, min_error=0.2),
    "spike": Fault(add_spikes, 250),
    "gross offset": Fault(add_gross_offset, 250),
    "frozen array": Fault(freeze_array, 24, min_error=0.2),
    "unit change": Fault(convert_to_fahrenheit, 500, trailing_row_count=0),
    "swap": Fault(swap_channels, 500, trailing_row_count=0),
}
