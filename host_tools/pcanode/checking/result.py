"""Runs the health tests on a whole log."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcanode.fitting.options import Options
from pcanode.health import Assessment, assess_readings
from pcanode.health.filling import fill_gaps
from pcanode.health.flags import PASS
from pcanode.health.relation import Relation
from pcanode.logs import Log, SourceRows
from pcanode.model import Floats, Model

_DATE_AND_TIME = re.compile(r"\d[ T]\d+:\d")


@dataclass
class CheckResult:
    """The n samples of a log of d channels in time order, and the assessment of each reading."""

    log: Log
    rows: SourceRows  # the user's own
    times: Floats | None  # (n,), in seconds
    readings: Floats  # (n, d)
    assessment: Assessment
    model: Model | None
    ranges: Floats  # (d, 2), the lowest and highest possible reading, besides the model's
    include_estimates: bool  # in the output table

    @cached_property
    def filled(self) -> Floats:
        """The readings that passed, (n, d), with an estimate in place of each of the others."""
        trusted = np.where(self.assessment.flags == PASS, self.readings, np.nan)
        prior = Relation.from_model(self.model) if self.model else None
        filled = fill_gaps(trusted, self.times, prior).clip(*self.ranges.T)
        return filled.clip(*self.model.sensor_range) if self.model else filled

    def format_time(self, sample_index: int) -> str:
        """Return a sample's date and time, as spelt if they share a cell, or else its row."""
        row_index = int(self._first_rows[sample_index])
        cells = [str(self.rows.cells[name][row_index]) for name in self.rows.time_columns]
        if stamp := next(filter(_DATE_AND_TIME.search, cells), None):
            return stamp
        if self.log.time_origin and self.times is not None:
            date = np.datetime64(round(self.times[sample_index]), "s")
            return str(date).replace("T", " ") + " UTC" * (self.log.time_origin == "utc")
        return f"row {row_index + 1:,}"

    @cached_property
    def _first_rows(self) -> NDArray[np.intp]:
        """For each sample, the first of the user's rows that is in it or in an earlier one."""
        sample_indexes, row_indexes = np.unique(self.rows.sample_indexes, return_index=True)
        return row_indexes[sample_indexes.searchsorted(np.arange(len(self.readings)), "right") - 1]


def assess_log(
    log: Log,
    model: Model | None,
    ranges: Mapping[str, tuple[float, float]],
    include_estimates: bool,
) -> CheckResult:
    """Assess `log`, which was opened with `keep_cells`. `ranges` are by channel name or glob."""
    by_channel = Options(ranges=ranges).ranges_by_channel(log.channels)
    limits = np.array([by_channel.get(name, (-np.inf, np.inf)) for name in log.channels], float)
    times, readings = log.read_samples()
    assessment = assess_readings(readings, times, units=log.units, model=model, ranges=limits)
    return CheckResult(
        log, log.source_rows, times, readings, assessment, model, limits, include_estimates
    )
