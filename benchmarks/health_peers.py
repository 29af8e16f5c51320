"""ioos_qc and SaQC as methods for benchmarks/health.py, with limits from the training rows.

A limit is the most extreme value that the training rows show, times a margin. Both packages get
the same margins, under which they flag 0.6 and 1.1 % of the tuning arrays' healthy readings.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from health_logs import get_units
from health_methods import FAIL, PASS, SUSPECT, Result
from numpy.typing import NDArray

RANGE_MARGIN = 1.5  # training ranges beyond the training range, which leaves room for the seasons
CHANGE_MARGIN = 2
RUN_MARGIN = 3
SPREAD_MARGIN = 3
FAIL_FACTOR = 2  # ioos_qc fails a reading at this multiple of the margin that makes it suspect
MIN_RUN_ROWS = 5
DRIFT_WINDOW_ROWS = 24
FLAT_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Extremes:
    """One channel's extremes in the training rows, in its unit; `run_rows` is in rows."""

    low: float
    high: float
    change: float
    spike: float
    run_rows: int

    @classmethod
    def measure(cls, column: pd.Series) -> Self:
        changes = column.diff()
        run_rows = (changes != 0).cumsum().value_counts().max()
        spike = changes.diff().abs().max() / 2
        return cls(column.min(), column.max(), changes.abs().max(), spike, int(run_rows))

    def get_span(self, margin: float) -> tuple[float, float]:
        padding = margin * (self.high - self.low)
        return self.low - padding, self.high + padding

    @property
    def flat_rows(self) -> int:
        return max(RUN_MARGIN * self.run_rows, MIN_RUN_ROWS)


class IoosQc:
    """The QARTOD tests of gross range, spike, rate of change and flat line."""

    def __init__(self, training: pd.DataFrame) -> None:
        self._training_row_count = len(training)
        self._period_seconds = training.index.diff().median().total_seconds()
        self._extremes = {heading: Extremes.measure(training[heading]) for heading in training}

    def flag(self, table: pd.DataFrame) -> Result:
        later = table.iloc[self._training_row_count :]
        return Result.from_flags(np.column_stack([self._flag_column(later[h]) for h in later]))

    def _flag_column(self, column: pd.Series) -> NDArray[np.integer]:
        from ioos_qc import qartod

        extremes = self._extremes[column.name]
        readings, times = column.to_numpy(), column.index.to_numpy()
        spike = CHANGE_MARGIN * extremes.spike
        rate = CHANGE_MARGIN * extremes.change / self._period_seconds
        flat_seconds = int(extremes.flat_rows * self._period_seconds)
        spans = extremes.get_span(FAIL_FACTOR * RANGE_MARGIN), extremes.get_span(RANGE_MARGIN)
        results = [
            qartod.gross_range_test(readings, *spans),
            qartod.spike_test(readings, spike, FAIL_FACTOR * spike),
            qartod.rate_of_change_test(readings, times, rate, FAIL_FACTOR * rate),
            qartod.flat_line_test(
                readings, times, flat_seconds, FAIL_FACTOR * flat_seconds, FLAT_TOLERANCE
            ),
        ]
        return np.asarray(qartod.qartod_compare(results))


class Saqc:
    """flagRange, flagOffset, flagJumps and flagConstants, which fail a reading, and
    flagDriftFromNorm on each group of three or more channels of one unit, which makes it suspect.

    For the last, channels are centred on their training means, so constant offsets do not count.
    """

    def __init__(self, training: pd.DataFrame) -> None:
        self._training_row_count = len(training)
        self._period = training.index.diff().median()
        self._extremes = {heading: Extremes.measure(training[heading]) for heading in training}
        self._means = training.mean()
        groups = map(list, training.columns.groupby(get_units(training)).values())
        self._spreads = [
            (group, SPREAD_MARGIN * _measure_spread((training - self._means)[group]))
            for group in groups
            if len(group) >= 3
        ]

    def flag(self, table: pd.DataFrame) -> Result:
        import saqc

        later = table.iloc[self._training_row_count :]
        compared = saqc.SaQC(later - self._means)
        window = self._format_window(DRIFT_WINDOW_ROWS)
        for group, spread in self._spreads:
            compared = compared.flagDriftFromNorm(group, window, spread)
        is_suspect = np.column_stack([compared.flags[heading] > 0 for heading in later])
        is_failed = np.column_stack([self._flag_column(later[heading]) for heading in later])
        return Result.from_flags(np.select([is_failed, is_suspect], [FAIL, SUSPECT], PASS))

    def _flag_column(self, column: pd.Series) -> pd.Series:
        import saqc

        extremes = self._extremes[column.name]
        low, high = extremes.get_span(RANGE_MARGIN)
        change = CHANGE_MARGIN * extremes.change
        checked = (
            saqc.SaQC(column.to_frame("x"))
            .flagRange("x", min=low, max=high)
            .flagOffset("x", thresh=change, tolerance=change, window=self._format_window(4))
            .flagJumps("x", thresh=change, window=self._format_window(1.5))
            .flagConstants(
                "x",
                thresh=FLAT_TOLERANCE,
                window=extremes.flat_rows,
                min_periods=extremes.flat_rows,
            )
        )
        return checked.flags["x"] > 0

    def _format_window(self, row_count: float) -> str:
        return f"{round(1000 * row_count * self._period.total_seconds())}ms"


def _measure_spread(centred: pd.DataFrame) -> float:
    """The least spread at which single linkage keeps all channels together in every window."""
    from scipy.cluster.hierarchy import linkage

    rows = centred.dropna().to_numpy()
    windows = np.array_split(rows, len(rows) // DRIFT_WINDOW_ROWS)
    return max(linkage(w.T / len(w), "single", "cityblock")[-1, 2] for w in windows)
