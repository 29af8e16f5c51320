"""Finds wild rows: glitches that would otherwise take a component or raise the limits.

Real arrays have heavy tails, so being far from the rest is not enough. A row must stand out from
its neighbours in time, or be cut off from the rest by a gap, and must not look like a real event.
"""

import numpy as np
from numpy.typing import NDArray

from pcanode.model import Floats

Mask = NDArray[np.bool_]

_SAMPLE_ROWS = 1024
_CORE_SHARE = 0.8  # at least this much of a log is taken to be sound
_FAR = 2.3  # times the median distance; Gaussian noise on 16 channels gets there once in 10^10
_NEIGHBOURHOOD = 16


def find_wild_rows(rows: Floats) -> Mask:
    """Which of these complete, consecutive rows are wild."""
    count, width = rows.shape
    wild = np.zeros(count, dtype=bool)
    if count < 3 * width + 20:
        return wild
    sample = rows[:: -(-count // _SAMPLE_ROWS)]
    # A glitch that repeats, such as a row of zeros, must not pass for a dense part of the core.
    _, distinct = np.unique(sample @ np.sqrt(np.arange(2, width + 2)), return_index=True)
    centre, whitener = _robust_shape(sample[distinct] if len(distinct) > 3 * width else sample)
    white = (whitener.T @ (rows - centre).T).T
    distance = np.sqrt(np.einsum("ij,ij->i", white, white)) + 1e-9
    typical = max(float(np.median(distance[:: -(-count // 4096)])), 1.0)
    # Few rows make distances uncertain, and few channels make them vary more.
    far = _FAR * (1 + 3 * width / count) * max(1, 4 / width) ** 0.75
    if distance.max() > far * typical:
        wild = _isolated(distance, typical, far) | _beyond_a_gap(distance, typical, far)
        wild[wild] = ~_real_events(white[wild], whitener, far * typical, typical)
    return wild


def _robust_shape(sample: Floats) -> tuple[Floats, Floats]:
    """The centre of the sample's core, and a matrix that whitens it.

    These are the concentration steps of Rousseeuw and Van Driessen's FAST-MCD, from the median.
    """
    ordered = np.sort(sample, axis=0)
    gaps = np.diff(ordered, axis=0)
    resolution = np.where(gaps > 0, gaps, np.inf).min(axis=0)  # a quiet channel still ticks
    centre = ordered[len(ordered) // 2]
    spread = np.maximum(np.quantile(np.abs(sample - centre), _CORE_SHARE, axis=0), resolution)
    scaled = (sample - centre) / spread  # 0 for a constant channel, whose spread is infinite
    floor = np.diag(np.maximum(np.minimum(resolution, 1e300) / spread / 2, 1e-6))
    middle, whitener = np.zeros_like(centre), np.eye(len(centre))
    for share in (_CORE_SHARE, _CORE_SHARE, _CORE_SHARE, None):
        distance = np.linalg.norm((scaled - middle) @ whitener, axis=1)
        reach = np.quantile(distance, _CORE_SHARE) * (1 if share else 1.5)
        core = scaled[distance <= reach]
        middle = core.mean(axis=0)
        scatter = np.vstack([(core - middle) / np.sqrt(len(core)), floor])
        whitener = np.linalg.inv(np.linalg.qr(scatter, mode="r"))
    return centre + middle * np.minimum(spread, 1e300), whitener / spread[:, None]


def _isolated(distance: Floats, typical: float, far: float) -> Mask:
    padded = np.pad(distance, (0, -len(distance) % _NEIGHBOURHOOD), mode="reflect")
    medians = np.pad(np.median(padded.reshape(-1, _NEIGHBOURHOOD), axis=1), 1, mode="edge")
    nearby = np.max([medians[:-2], medians[1:-1], medians[2:]], axis=0).clip(min=typical)
    ratio = distance / np.repeat(nearby, _NEIGHBOURHOOD)[: len(distance)]
    usual, high = np.quantile(ratio, [0.5, 0.85])
    return np.asarray(ratio > max(far, usual * (high / usual) ** 4))


def _beyond_a_gap(distance: Floats, typical: float, far: float) -> Mask:
    tail = np.sort(distance)[int(_CORE_SHARE * len(distance)) :].clip(min=typical)
    jumps = np.flatnonzero(tail[1:] > far * tail[:-1])
    return distance > (tail[jumps[0]] if len(jumps) else np.inf)


def _real_events(white: Floats, whitener: Floats, reach: float, typical: float) -> Mask:
    """Rows such as a load on idle strain gauges: several channels move, in patterns that recur.

    One wild cell is no event. Nor are random values, which share no pattern, nor repeated
    values, which have no noise.
    """
    squared = (white**2).sum(axis=1)
    lengths = np.linalg.norm(whitener, axis=1, keepdims=True)
    one_channel = ((white @ (whitener / lengths.clip(min=1e-300)).T) ** 2).max(axis=1)
    several = squared - one_channel > reach**2 + 1e-9 * squared
    _, kinds, counts = np.unique(
        np.log1p(squared).round(12), return_inverse=True, return_counts=True
    )
    several &= counts[kinds] < 4
    patterns = min(max(white.shape[1] // 3, 1), int(several.sum()) // 8)
    if not patterns:
        return np.zeros(len(white), dtype=bool)
    directions = white[several] / np.sqrt(squared[several, None])
    common = np.linalg.svd(directions, full_matrices=False)[2][:patterns]
    rest = np.linalg.norm(white - white @ common.T @ common, axis=1)
    return np.asarray(
        several & (rest > typical / 10) & (rest < np.maximum(reach, np.sqrt(squared) / 20))
    )
