"""Fits the contexts of corrections and their probabilities, with room for unlike data."""

import math
from dataclasses import dataclass

import numpy as np

from pcanode.model import Floats
from pcanode.wire.coding.range_decoding import context_of
from pcanode.wire.coding.recurrences import Lanes, follow_sizes
from pcanode.wire.coding.rule_fitting import Trial
from pcanode.wire.coding.scheme import (
    AFTER_UNKNOWN,
    CLASS_BITS,
    CLASS_FLOORS,
    CLASSES,
    CROSS_SHIFT,
    CROSS_WEIGHT_BITS,
    FREQUENCY_BITS,
    MAX_CROSS_WEIGHT,
    SIZE_CAP,
    UNKNOWN,
    ContextRule,
    Ints,
)

_ONE = 4 << CROSS_SHIFT  # a running size of one step
_PRIOR_COUNT = 100  # the log's counts outweigh the prior from here on,
_PRIOR_SHARE = 0.05  # but it always keeps this much


@dataclass(frozen=True)
class Probabilities:
    context_rules: tuple[tuple[ContextRule, ...], ...]
    starts: tuple[int, ...]
    frequencies: Ints  # (contexts, classes)
    bits: Floats  # (samples, frames), what each sample of the trial costs


def fit_probabilities(trial: Trial, overlap: float) -> Probabilities:
    """`overlap` says in how many of the trial's frames each sample of the log occurs."""
    magnitudes = np.abs(trial.corrections)
    sizes = np.minimum(magnitudes, SIZE_CAP)
    context_rules, starts = _context_rules(trial, sizes)
    expected = np.empty_like(sizes)

    def size_of(sample: int, row: int, predicted: Lanes) -> Lanes:
        expected[sample, row] = predicted
        return sizes[sample, row]

    follow_sizes(context_rules, starts, len(sizes), size_of)
    classes = np.searchsorted(CLASS_FLOORS, magnitudes, side="right") - 1
    entries = context_of(expected) * CLASSES + classes
    prior = _prior()
    counts = np.bincount(entries.ravel(), minlength=prior.size).reshape(prior.shape) / overlap
    seen = (counts + _PRIOR_COUNT * prior) / (counts.sum(axis=1, keepdims=True) + _PRIOR_COUNT)
    frequencies = _whole((1 - _PRIOR_SHARE) * seen + _PRIOR_SHARE * prior)
    costs = FREQUENCY_BITS - np.log2(frequencies) + CLASS_BITS
    return Probabilities(context_rules, starts, frequencies, costs.take(entries).sum(axis=1))


def _context_rules(
    trial: Trial, sizes: Ints
) -> tuple[tuple[tuple[ContextRule, ...], ...], tuple[int, ...]]:
    """Expect each row's usual size, moved toward the recent sizes of it and its neighbours."""
    first_usual = 1.2 * sizes[0].mean(axis=1) + 0.003
    later_usual = sizes[1:].mean(axis=(0, 2)) + 0.003
    firsts, laters, starts = [], [], []
    # The flag is no size, so it stays out of the rows' shared one.
    # The last value of an independent, busy row says little, and the other rows' say nothing.
    aloof = np.array([not rule.carry for rule in trial.rules[1]]) & (later_usual > 0.5)
    first_cross, later_cross = 0.0, float(np.mean(later_usual * ~aloof))
    for row, rule in enumerate(trial.rules[1]):
        first, later = float(first_usual[row]), float(later_usual[row])
        own, cross_share = (1, 0.0) if aloof[row] else (2, 0.35 if row else 0.0)
        start = later * own / 4
        if rule.carry:  # a slow signal will be found far from where the log had it
            first += 0.3
        firsts.append(_context_rule(first - start, 0, cross_share * first, first_cross))
        laters.append(_context_rule(later - start, own, cross_share * later, later_cross))
        starts.append(round(start * _ONE))
        first_cross += (first * bool(cross_share) - first_cross) / 4
        later_cross += (later * bool(cross_share) - later_cross) / 4
    return (tuple(firsts), tuple(laters)), tuple(starts)


def _context_rule(size: float, own: int, from_cross: float, usual_cross: float) -> ContextRule:
    """Expects `size` besides the row's own, and `from_cross` of that from the other rows."""
    whole = 1 << CROSS_WEIGHT_BITS
    cross = min(math.ceil(whole * from_cross / max(usual_cross, 1e-9)), MAX_CROSS_WEIGHT)
    return ContextRule(max(round((size - cross * usual_cross / whole) * _ONE), 0), own, cross)


def _prior() -> Floats:
    """Geometric laws around each context's expected size, and far from it now and then."""
    expected = np.append(2 ** (np.arange(AFTER_UNKNOWN) - 0.5) / _ONE, 2)
    means = expected[:, None, None] * np.array([0.4, 1, 2.5, 10, 100])
    beyond = (means / (1 + means)) ** np.array(CLASS_FLOORS)[:, None]
    prior = np.zeros((len(expected), CLASSES))
    prior[:, :UNKNOWN] = -np.diff(beyond @ np.array([0.3, 0.5, 0.175, 0.02, 0.005]), axis=1)
    prior[AFTER_UNKNOWN, UNKNOWN] = 15  # a sensor that failed mostly fails again
    return np.asarray(prior / prior.sum(axis=1, keepdims=True))


def _whole(probabilities: Floats) -> Ints:
    """Frequencies of at least 1, so that anything can be coded, that add up to the total."""
    total = 1 << FREQUENCY_BITS
    frequencies = np.maximum(np.rint(probabilities * total), 1).astype(np.int64)
    frequencies[np.arange(len(frequencies)), frequencies.argmax(axis=1)] += total - frequencies.sum(
        axis=1
    )
    return frequencies
