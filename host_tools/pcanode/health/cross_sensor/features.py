"""Finds candidates for a fault, and describes each by features that have no unit."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pcanode.health.cross_sensor.contrasts import (
    BLOCK_ROWS,
    LENGTH,
    SHORT_COUNT,
    ContrastStatistics,
    compute_contrasts,
)
from pcanode.health.priors import Priors
from pcanode.model import Floats

HISTORY_ROWS = 96
STEP_ROWS = 32  # a step is looked for among this many latest rows
_MIN_Z = 3.0
_MIN_ERROR_FACTORS = np.where(np.arange(len(LENGTH)) < SHORT_COUNT, 1, 2)[:, None, None]
_CANDIDATES_PER_BLOCK = 2
_JUMP_AGES = 1, 3, 5  # blocks after a jump at which it is tested
_JUMP_WEIGHT = 0.5
_DRIFT_BONUS = 0.5  # a long contrast has few independent values, so a lower z-score is unusual
_DRIFT_STRIDE = 8  # blocks between two tests of the long contrasts
_SEGMENT_COUNT, _SEGMENT_BLOCKS = 20, 8

Indices = NDArray[np.intp]


class Candidates(NamedTuple):
    """m pairs of a block and a channel, in the order of the blocks."""

    block_count: int  # that were tested
    blocks: Indices  # counted from the first new block
    channels: Indices
    contrasts: Indices  # the contrast with the largest z-score
    step_ages: Indices  # the rows since the largest recent jump of the error
    step_sizes: Floats
    features: Floats  # (m, f)


def find_candidates(
    statistics: ContrastStatistics,
    priors: Priors,
    rows: Floats,
    blocks: Floats,
    first_block: int,
    is_testable: NDArray[np.bool_],
) -> Candidates | None:
    """Return the channels whose error is unusual in the new blocks, or None if there are none.

    `rows` and `blocks` hold the history and then the new readings, which start at block number
    `first_block` of the stream. `is_testable`, (new blocks, d), selects the channels to test.
    """
    count = len(is_testable)
    rows, blocks = rows[-count * BLOCK_ROWS - HISTORY_ROWS :], blocks[-count - LENGTH.max() :]
    row_errors = (rows - rows[-1]) @ statistics.weights[0]
    contrasts = compute_contrasts(blocks, count)
    errors = contrasts @ statistics.weights
    sizes = np.abs(errors)
    is_large = sizes > _MIN_ERROR_FACTORS * priors.min_relation_error
    z_scores = sizes / statistics.rms[:, None] * is_large
    jump_scores = _score_jumps(row_errors, priors.rounding) * is_large[1:SHORT_COUNT].any(axis=0)
    step_scores = np.maximum(z_scores[:SHORT_COUNT].max(axis=0), jump_scores)
    scores = step_scores.copy()
    drift_blocks = slice((-1 - first_block) % _DRIFT_STRIDE, None, _DRIFT_STRIDE)
    drift_scores = z_scores[SHORT_COUNT:, drift_blocks].max(axis=0) + _DRIFT_BONUS
    scores[drift_blocks] = np.maximum(scores[drift_blocks], drift_scores)
    scores *= is_testable
    runner_up = np.sort(scores)[:, -_CANDIDATES_PER_BLOCK, None]
    block, channel = np.nonzero(scores >= np.maximum(runner_up, _MIN_Z))
    if not len(block):
        return None
    strongest = z_scores[:, block, channel].argmax(axis=0)
    size = errors[strongest, block, channel]
    is_step = step_scores[block, channel] > _MIN_Z
    sign = np.sign(np.where(is_step, errors[:SHORT_COUNT, block, channel].sum(axis=0), size))
    ends = HISTORY_ROWS + (block + 1) * BLOCK_ROWS
    ages, steps, step_features = _describe_step(
        statistics, priors, rows, row_errors, ends, channel, sign
    )
    scales = statistics.spread[-2], statistics.like_spread[-2], statistics.like_spread[1]
    features = [
        _describe_contrasts(statistics, contrasts[:, block], errors[:, block], channel, sign),
        step_features,
        _describe_drift(statistics, blocks, LENGTH.max() + block + 1, channel, size),
        np.abs(size)
        / np.array([*scales, priors.rounding, priors.like_range / 8, priors.family_range / 16])[
            :, channel
        ],
        np.full((1, len(block)), min(statistics.block_count, 1024) / 64),
        np.full((1, len(block)), len(priors.mean) / 4),
    ]
    compressed = np.arcsinh(np.vstack(features).T.clip(-300, 300))
    return Candidates(count, block, channel, strongest, ages, sign * steps, compressed)


def _score_jumps(row_errors: Floats, rounding: Floats) -> Floats:
    """Score the largest recent jump of each error against its changes over HISTORY_ROWS.

    A step stands out from a calm spell, even if it is small against the channel's usual errors.
    """
    changes = np.abs(row_errors[1:] - row_errors[:-1])[BLOCK_ROWS - 1 :]
    phases = [changes[index::BLOCK_ROWS] for index in range(BLOCK_ROWS)]
    jumps, sums, length = (
        np.maximum.reduce(phases),
        np.add.reduce(phases).cumsum(axis=0),
        HISTORY_ROWS // BLOCK_ROWS - 1,
    )
    volatility = (sums[length:] - sums[:-length]) / HISTORY_ROWS + rounding / 8
    recent = np.maximum.reduce([jumps[length - age : len(jumps) - age] for age in _JUMP_AGES])
    return np.asarray(recent / volatility * _JUMP_WEIGHT)


def _describe_contrasts(
    statistics: ContrastStatistics,
    contrasts: Floats,
    errors: Floats,
    channel: Indices,
    sign: Floats,
) -> Floats:
    """For each contrast: the channel's error, its own change, and what is left on the others."""
    candidate = np.arange(len(channel))
    error, rms = errors[:, candidate, channel], statistics.rms[:, channel]
    remainder = (errors - error[:, :, None] * statistics.weights[:, channel]) / statistics.rms[
        :, None
    ]
    other_z = np.abs(errors) / statistics.rms[:, None]
    other_z[:, candidate, channel] = 0
    return np.vstack(
        [
            sign * error / rms,
            3 * sign * error / (statistics.peaks[:, channel] + rms),
            sign * contrasts[:, candidate, channel] / rms,
            np.sqrt((remainder * remainder).mean(axis=2)),
            other_z.max(axis=2),
        ]
    )


def _describe_step(
    statistics: ContrastStatistics,
    priors: Priors,
    rows: Floats,
    errors: Floats,
    ends: Indices,
    channel: Indices,
    sign: Floats,
) -> tuple[Indices, Floats, Floats]:
    """Describe the largest recent jump of the channel's error, and the levels around it."""
    candidate = np.arange(len(channel))
    series = sign[:, None] * _get_windows(errors, channel, ends, HISTORY_ROWS)
    changes = np.diff(series)
    onset = changes[:, -STEP_ROWS:].argmax(axis=1) + HISTORY_ROWS - STEP_ROWS
    jump = changes[candidate, onset - 1]
    changes[candidate, onset - 1] = 0
    changes = np.abs(changes)
    sums = np.cumsum(series, axis=1)

    def average(start: Indices | int, end: Indices | int) -> Floats:
        return np.asarray((sums[candidate, end - 1] - sums[candidate, start - 1]) / (end - start))

    before = average(onset - 4, onset)
    step = average(onset, HISTORY_ROWS) - before
    is_after = np.arange(HISTORY_ROWS - STEP_ROWS, HISTORY_ROWS) >= onset[:, None]
    after = np.where(is_after, series[:, -STEP_ROWS:] - before[:, None], step[:, None])
    onset_row = ends - HISTORY_ROWS + onset
    row_change = rows[onset_row] - rows[onset_row - 1]
    own_jump = sign * row_change[candidate, channel]
    other_jumps = np.abs(row_change) / statistics.spread[0]
    other_jumps[candidate, channel] = 0
    own_changes = np.abs(np.diff(_get_windows(rows, channel, ends, 2 * STEP_ROWS)))
    own_changes[candidate, onset - 1 - HISTORY_ROWS + 2 * STEP_ROWS] = 0
    rms = statistics.rms[0, channel]
    scale = np.maximum(np.abs(step), rms / 4) / 8
    shape = [
        jump,
        own_jump,
        step,
        before - average(onset - 16, onset - 4),
        before - average(1, onset - 16),
        average(HISTORY_ROWS - 4, HISTORY_ROWS) - before,
        after.min(axis=1),
        after.max(axis=1),
        changes[:, -STEP_ROWS:].max(axis=1),
        changes[:, :-STEP_ROWS].max(axis=1),
        4 * changes[:, -STEP_ROWS:].mean(axis=1),
        4 * changes[:, :-STEP_ROWS].mean(axis=1),
        4 * series[:, :-STEP_ROWS].std(axis=1),
        priors.rounding[channel],
        own_changes.max(axis=1),
        4 * own_changes.mean(axis=1),
        sign * (rows[ends - 1, channel] - rows[onset_row, channel]),
        changes[candidate, onset - 2] + changes[candidate, np.minimum(onset, HISTORY_ROWS - 2)],
    ]
    context = [
        step / rms,
        4 * step / statistics.like_spread[-1, channel],
        16 * step / priors.family_range[channel],
        other_jumps.max(axis=1),
        other_jumps.mean(axis=1),
        (HISTORY_ROWS - onset) / 4,
    ]
    return HISTORY_ROWS - onset, step, np.vstack([shape / scale, context])


def _describe_drift(
    statistics: ContrastStatistics, blocks: Floats, ends: Indices, channel: Indices, size: Floats
) -> Floats:
    """Describe the course of the channel's error over the longest contrast, and its volatility."""
    errors = (blocks - blocks[-1]) @ statistics.weights[-2]
    changes = np.abs(np.diff(errors, axis=0, prepend=errors[:1]))
    bounds = ends[:, None] - 1 + _SEGMENT_BLOCKS * np.arange(-_SEGMENT_COUNT, 1)
    levels, volatility = (
        np.diff(table.cumsum(axis=0)[bounds, channel[:, None]]) / _SEGMENT_BLOCKS
        for table in (errors, changes)
    )
    levels, volatility = levels / size[:, None], volatility / np.abs(size[:, None])
    bends = np.abs(np.diff(levels, 2))
    course = levels[:, -1, None] - levels[:, [-2, -3, -5, -8, -12, -16, -20]]
    summaries = [
        part[:, window].mean(axis=1)
        for part in (volatility, bends)
        for window in (slice(-3, None), slice(-9, -3), slice(-9))
    ]
    return np.vstack([4 * course.T, 16 * np.array(summaries), 4 * np.diff(levels).max(axis=1)])


def _get_windows(table: Floats, channel: Indices, ends: Indices, length: int) -> Floats:
    """Return the `length` values of each `channel` before each of `ends`, (m, length)."""
    return sliding_window_view(table.T.copy(), length, axis=1)[channel, ends - length]
