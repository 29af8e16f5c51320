"""Chooses the detector's settings from the training log alone."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from pcanode.alarms import cusum, readings, series
from pcanode.alarms.integers import MIN_VISIBILITY, TRACKING_RATE, get_alarm_ratio
from pcanode.baseline import track_q
from pcanode.detector_settings import DetectorSettings
from pcanode.model import READING_LIMIT, Floats, Model

Baseline = Literal["auto", "fixed", "tracking"]

_T2_MARGIN = 3
_LASTING_COUNT = 6  # samples
_ONE_IN_A_THOUSAND = 3.09  # standard deviations
_TRACKED_ROW_COUNT = 4096  # bounds the time of a fit
_TRACKED_MARGIN = 1.5  # times the 99th percentile of the training log's tracked Q
_MIN_LIMIT_ROOT = 384  # grid steps; below this the node's rounding would show
_STEP_MARGIN = 1.3  # a step that only just reaches the limit is found half of the time


def calibrate(
    model: Model,
    segments: Sequence[Floats],
    *,
    baseline: Baseline = "auto",
    false_alarms: float | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> dict[str, Any]:
    """Return the literal for `model.detector`.

    `segments` are runs of consecutive healthy rows, each (n, d), in time order. `baseline` "auto"
    tracks it if the residuals wander. `false_alarms` is the target rate for each sample; by default
    it suits the baseline. `ranges` has the sensors' physical ranges, in their units, by channel.
    """
    rows = _get_complete_rows(model, segments)
    table = model.mean + model.step * rows
    resolutions = readings.get_resolutions(model, rows)
    residuals = cusum.HealthyResiduals(model, rows, resolutions)
    is_tracking = baseline == "tracking" or (baseline == "auto" and not residuals.is_steady())
    rate = false_alarms or (TRACKING_RATE if is_tracking else cusum.DEFAULT_RATE)
    clips = residuals.choose_clips(rate)
    if is_tracking:
        q_limit, steps = _choose_tracked_limit(model, table)
        smallest_faults = np.maximum(get_alarm_ratio(rate) ** 0.5 * steps, 2 * resolutions)
    else:
        # Every reading may be half a quantisation step off, for as long as the array is calm.
        rounding_q = ((resolutions * model.grid / 2) ** 2).sum()
        q_limit = max(
            model.q_limit, rounding_q, float(series.lasting(model.q(table), _LASTING_COUNT))
        )
        smallest_faults = residuals.get_smallest_offsets(clips)
    lowest, highest = readings.convert_ranges(model, ranges or {})
    stuck_repeats, stuck_moves = readings.choose_stuck_limits(
        model, model.from_grid(model.to_grid(np.vstack(segments))), resolutions, residuals.spreads
    )
    return DetectorSettings(
        is_tracking=is_tracking,
        row_count=len(rows),
        false_alarm_rate=rate,
        lowest=lowest,
        highest=highest,
        resolutions=np.rint(resolutions).astype(np.int64),
        large_changes=readings.choose_large_changes(rows),
        stuck_repeats=stuck_repeats,
        stuck_moves=stuck_moves,
        frozen_repeats=readings.choose_frozen_repeats(rows),
        clips=clips,
        alarm_q_limit=float(f"{q_limit:.4g}"),
        t2_limit=float(f"{_choose_t2_limit(model, table):.4g}"),
        smallest_faults=np.array([float(f"{size:.3g}") for size in smallest_faults * model.step]),
    ).to_literal()


def _get_complete_rows(model: Model, segments: Sequence[Floats]) -> Floats:
    """Return the rows that have no gap, in grid steps."""
    rows = np.vstack([model.to_grid(segment) for segment in segments]).astype(np.float64)
    rows = rows[(np.abs(rows) < READING_LIMIT).all(axis=1)]
    return rows if len(rows) else np.zeros((1, len(model.channels)))


def _choose_tracked_limit(model: Model, table: Floats) -> tuple[float, Floats]:
    """Return the least limit of a tracked Q, and the steps, in grid steps, that mostly pass it."""
    residuals = model.residuals(table[-_TRACKED_ROW_COUNT:])
    q, _ = track_q(residuals, np.isnan(residuals), model.basis, np.inf)
    lowest = min(max(model.q_limit / 64, (_MIN_LIMIT_ROOT * model.grid) ** 2), model.q_limit)
    min_limit = float(np.clip(_TRACKED_MARGIN * np.quantile(q, 0.99), lowest, model.q_limit))
    _, limits = track_q(residuals, np.isnan(residuals), model.basis, min_limit)
    visibility = np.maximum(model.visibility, MIN_VISIBILITY)
    return min_limit, _STEP_MARGIN * np.sqrt(np.quantile(limits, 0.75) / visibility) / model.grid


def _choose_t2_limit(model: Model, table: Floats) -> float:
    variances = np.maximum(model.variances, (16 * model.grid) ** 2)
    t2 = (model.transform(table) ** 2 / variances).sum(axis=1)
    k = len(model.basis)
    # Wilson and Hilferty's quantile of chi-square, widened for the error of a short log.
    usual = k * (1 - 2 / (9 * k) + _ONE_IN_A_THOUSAND * (2 / (9 * k)) ** 0.5) ** 3
    usual *= 1 + 4 * k / len(table)
    return float(_T2_MARGIN * max(usual, series.lasting(t2, _LASTING_COUNT)))
