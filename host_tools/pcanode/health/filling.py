"""Estimates of missing readings, by regression kriging.

An estimate is a local regression on the other channels, plus the residual of that regression
kriged from both ends of the gap. The log decides how much each part counts: a white residual
leaves the regression alone, and unrelated channels leave an interpolation.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode.health.relation import Mask, Relation
from pcanode.model import Floats

Indexes = NDArray[np.intp]

MAX_OUTAGE_ROWS = 512  # a longer gap of all channels is not filled
_LAGS = (1, 4, 16, 64, 256)  # rows over which the channels' changes are compared
_MIN_CONTEXT_ROWS = 1024  # on either side of a gap
_CONTEXT_PER_SCALE = 8
_WINDOW_PER_CONTEXT = 3  # gaps that start in one window share a regression, which saves time
_ANCHOR_OFFSETS = 2 ** np.arange(8)  # readings before and after a gap whose residual is kriged
_REACH_PER_SCALE = 4  # limits those offsets
_MIN_ROWS_PER_CHANNEL = 4  # with fewer, the prior replaces the local regression
_RIDGE = 1e-5  # of each variance
_NUGGET = 1e-3  # of the residual's semivariance at a lag of one row
_TINY = 1e-30  # keeps the equations of a constant channel solvable
_SWEEP_COUNT = 2  # the second sweep has estimates, not interpolations, in its predictors' gaps


class _GapGroup(NamedTuple):
    """Nearby gaps of one channel and of similar length, which share a regression."""

    scale: int  # the largest power of 4 that does not exceed their lengths
    channel: int
    rows: Indexes


def fill_gaps(
    readings: Floats, times: Floats | None = None, prior: Relation | None = None
) -> Floats:
    """Return a copy of `readings` with an estimate in place of each NaN.

    Args:
        readings: (n, d), in time order. Set readings that are not to be trusted to NaN first.
        times: (n,), increasing, in any unit. None means evenly spaced rows.
        prior: How the channels move together, for one that has too few readings near its gap.

    NaN remains in a channel without readings, unless there is a `prior`, and in a run of more than
    MAX_OUTAGE_ROWS rows without any reading.
    """
    is_missing = np.isnan(readings)
    positions = _convert_to_positions(times, len(readings))
    groups = _group_gaps(is_missing)
    # A predictor is left out in its longer gaps. In those of up to 3 rows its estimate serves.
    is_absent = np.zeros_like(is_missing)
    for scale, channel, rows in groups:
        is_absent[rows, channel] = scale > 1
    filled = _interpolate(readings, positions)
    for group in groups * _SWEEP_COUNT:
        margin = _count_context_rows(group.scale)
        context = slice(max(group.rows[0] - margin, 0), group.rows[-1] + 1 + margin)
        _fill_group(
            group._replace(rows=group.rows - context.start),
            filled[context],
            positions[context],
            np.flatnonzero(~is_missing[context, group.channel]),
            is_absent[context],
            prior,
        )
    for start, end in _find_runs(np.all(is_missing, axis=1)):
        if end - start > MAX_OUTAGE_ROWS or end - start == len(readings):
            filled[start:end] = np.nan
    if prior is None:
        filled[:, is_missing.all(axis=0)] = np.nan
    return filled


def _fill_group(
    group: _GapGroup,
    values: Floats,
    positions: Indexes,
    known_rows: Indexes,
    is_absent: Mask,
    prior: Relation | None,
) -> None:
    """Update the group's rows of `values`, from the `known_rows` of its channel."""
    channel, known = group.channel, values[known_rows]
    is_candidate = np.arange(values.shape[1]) != channel
    if prior and len(known) < _MIN_ROWS_PER_CHANNEL * values.shape[1]:
        relation = prior
    elif len(known):
        # Estimates derive from this channel in turn, so they must not dominate its regression.
        is_candidate &= is_absent[known_rows].mean(axis=0) < 0.5
        relation = _fit_changes(known, channel, is_candidate, group.scale)
    else:
        return
    for rows in _split_by_pattern(group.rows, is_absent):
        weights = relation.solve_weights(channel, is_candidate & ~is_absent[rows[0]])
        if len(known):
            residuals = known[:, channel] - known @ weights
            offsets = _krige(residuals, positions[known_rows], positions[rows], group.scale)
        else:
            offsets = relation.mean[channel] - relation.mean @ weights
        values[rows, channel] = values[rows] @ weights + offsets


def _split_by_pattern(rows: Indexes, is_absent: Mask) -> list[Indexes]:
    """Partition `rows` into those in which the same channels are absent."""
    changes = np.flatnonzero(np.diff(is_absent[rows], axis=0).any(axis=1)) + 1
    runs = defaultdict(list)
    for run in np.split(rows, changes):
        runs[is_absent[run[0]].tobytes()].append(run)
    return list(map(np.concatenate, runs.values()))


def _fit_changes(known: Floats, channel: int, predictors: Mask, scale: int) -> Relation:
    """Return the relation of the channels' changes over lags of up to `scale` rows.

    Each lag is weighted by how well it predicts `channel`, so that the longest does not dominate.
    """
    channel_count = known.shape[1]
    mean, total = np.zeros(channel_count), _TINY * np.eye(channel_count)
    for lag in _LAGS:
        if lag <= scale and lag < len(known):
            changes = known[lag:] - known[:-lag]
            covariance = changes.T @ changes / len(changes)
            ridge = _RIDGE + (channel_count / len(changes)) ** 2
            covariance += np.diag(ridge * covariance.diagonal() + _TINY)
            weights = Relation(mean, covariance).solve_weights(channel, predictors)
            total += covariance / (covariance[channel, channel] - covariance[channel] @ weights)
    return Relation(mean, total)


def _krige(values: Floats, positions: Indexes, targets: Indexes, scale: int) -> Floats:
    """Interpolate `values` at `targets` by simple kriging with their own autocovariance.

    `scale` is that of the gaps which hold the targets.
    """
    mean = values.mean()
    departures = values - mean
    autocovariance = _estimate_autocovariance(departures, positions)

    def get_covariance(first: Indexes, second: Indexes) -> Floats:
        return autocovariance.take(abs(first - second), mode="clip")

    gap_ends, gap_indexes = np.unique(positions.searchsorted(targets), return_inverse=True)
    # Far anchors tell little about a short gap, and their noisy weights would let an event in.
    offsets = _ANCHOR_OFFSETS[: _ANCHOR_OFFSETS.searchsorted(_REACH_PER_SCALE * scale) + 1]
    anchors = gap_ends[:, None] + np.concatenate([-offsets, offsets - 1])
    exists = (anchors >= 0) & (anchors < len(values))
    anchor_positions = positions.take(anchors, mode="clip")
    system = np.where(
        exists[:, :, None] & exists[:, None],
        get_covariance(anchor_positions[:, :, None], anchor_positions[:, None]),
        np.eye(anchors.shape[1]),
    )
    anchor_values = exists * departures.take(anchors, mode="clip")
    coefficients = np.linalg.solve(system, anchor_values[:, :, None])[gap_indexes, :, 0]
    covariances = get_covariance(targets[:, None], anchor_positions[gap_indexes])
    return np.asarray(mean + np.vecdot(covariances, coefficients))


def _estimate_autocovariance(departures: Floats, positions: Indexes) -> Floats:
    """Return a positive definite autocovariance by lag, up to a factor. Its last element is 0."""
    # Long gaps are shortened, so that they cost no time and add no false smoothness.
    steps = np.diff(positions, prepend=positions[0]).clip(max=_ANCHOR_OFFSETS[-1])
    series = np.interp(np.arange(steps.sum() + 1), steps.cumsum(), departures)
    spectrum = np.fft.rfft(series, 2 << len(series).bit_length())
    autocovariance = np.append(np.fft.irfft(abs(spectrum) ** 2)[: len(series)], 0)
    autocovariance[0] += _NUGGET * (autocovariance[0] - autocovariance[1]) + _TINY
    return autocovariance


def _interpolate(readings: Floats, positions: Indexes) -> Floats:
    """Return `readings` with its gaps interpolated linearly. A channel without readings is 0."""
    filled = np.zeros(readings.shape)
    for channel, column in enumerate(readings.T):
        if (is_known := ~np.isnan(column)).any():
            filled[:, channel] = np.interp(positions, positions[is_known], column[is_known])
    return filled


def _group_gaps(is_missing: Mask) -> list[_GapGroup]:
    """Return the groups with the shortest gaps first, since their estimates are the best."""
    runs = defaultdict(list)
    for channel, column in enumerate(is_missing.T):
        for start, end in _find_runs(column):
            scale = 4 ** (((end - start).bit_length() - 1) // 2)
            window = start // (_WINDOW_PER_CONTEXT * _count_context_rows(scale))
            runs[scale, window, channel].append(np.arange(start, end))
    return [
        _GapGroup(scale, channel, np.concatenate(runs[scale, window, channel]))
        for scale, window, channel in sorted(runs)
    ]


def _find_runs(mask: Mask) -> list[list[int]]:
    """Return the start and the exclusive end of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())


def _count_context_rows(scale: int) -> int:
    return max(_MIN_CONTEXT_ROWS, _CONTEXT_PER_SCALE * scale)


def _convert_to_positions(times: Floats | None, row_count: int) -> Indexes:
    """Return each row's time in whole median periods, increasing by at least 1 a row."""
    if times is None or row_count < 2:
        return np.arange(row_count)
    steps = np.diff(times)
    periods = np.rint(steps / np.median(steps)).clip(min=1)
    return np.concatenate([[0], periods.cumsum()]).astype(np.intp)
