"""Fits the rules that predict and correct each row, by trying them on frames of a log."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pcanode.model import Floats
from pcanode.wire.coding.recurrences import Lanes, follow_levels, moves
from pcanode.wire.coding.regression import as_coefficients, select
from pcanode.wire.coding.scheme import Ints, Rule

Rules = tuple[tuple[Rule, ...], ...]  # of first samples, then of later ones

_FLAG_RULES = (Rule(0, 0, 1, ()), Rule(1, 0, 1, ()))


@dataclass(frozen=True)
class Rows:
    """What is to be coded. Row 0 is the Q flag."""

    values: Ints  # (samples, rows, frames), in each row's own unit
    halves: Ints  # (rows,), the error allowed
    basis: Mapping[int, Floats]  # for rows that are rebuilt from the scores, their weights


@dataclass(frozen=True)
class Trial:
    """What a node does with the rows under some rules."""

    rules: Rules
    corrections: Ints  # (samples, rows, frames)
    levels: Ints


def first_trial(rows: Rows) -> Trial:
    """Try rules that were fitted on the true values, which is all there is to begin with."""
    values = rows.values.astype(np.float64)
    flat = values.transpose(1, 0, 2).reshape(len(rows.halves), -1)
    moments = flat @ flat.T / flat.shape[1]
    blur = np.diag(rows.halves**2 / 3)
    pairs = [_FLAG_RULES]
    for row, half in list(enumerate(rows.halves.tolist()))[1:]:
        if row in rows.basis:
            weights = rows.basis[row]
            left = values[:, row] - weights @ values[:, 1 : 1 + len(weights)]
            alone, carried = float(np.mean(left**2)), float(np.mean(np.diff(left, axis=0) ** 2))
            later = as_coefficients(weights, len(rows.halves) + 1)
        else:
            gram = (moments + blur)[1:row, 1:row]
            weights, _ = select(gram, moments[row, 1:row], (moments + blur)[row, row], 0.02)
            _, alone = select(moments[1:row, 1:row], moments[row, 1:row], moments[row, row], 0.02)
            changes, carried = _change_weights(rows, values, row, robust=False)
            later = as_coefficients(changes, len(rows.halves) + 1)
        step = 2 * half + 1
        first = Rule(0, half, step, as_coefficients(weights, 1))
        # Carrying on from the last level copes with drift, so only plain evidence rules it out.
        is_independent = alone < 0.85 * carried and carried > (half / 4) ** 2
        pairs.append((first, first if is_independent else Rule(1, half, step, later)))
    return try_rules(rows, tuple(zip(*pairs, strict=True)))


def improve(rows: Rows, trial: Trial) -> Trial:
    """Refit on the levels that the decoder had, and suit the steps to the corrections."""
    levels = trial.levels.astype(np.float64)
    pairs = [_FLAG_RULES]
    for row, (first, later) in list(enumerate(zip(*trial.rules, strict=True)))[1:]:
        half = later.half
        size = float(np.abs(trial.corrections[1:, row]).mean())
        # A rare correction mends an error just past the tolerance: it should land on the value.
        reach = round((half + 0.5) * (1.2 + 0.8 * size / (size + 0.5)))
        later = later._replace(first=reach)
        if later.carry and row not in rows.basis:
            changes, _ = _change_weights(rows, levels, row, robust=True)
            later = later._replace(coefficients=as_coefficients(changes, len(rows.halves) + 1))
        if later.carry and size < 0.3:
            # A quiet row that starts nearer its value is likelier to need nothing more.
            first = first._replace(half=3 * half // 4, first=2 * (3 * half // 4) + 1)
        pairs.append((first, later))
    return try_rules(rows, tuple(zip(*pairs, strict=True)))


def _change_weights(rows: Rows, levels: Floats, row: int, robust: bool) -> tuple[Floats, float]:
    """Predict a row's move from the changes of rows 1 and on, and give the mean square error.

    Rows before it have already changed in this sample; the others last did in the one before.
    """
    changes = np.diff(levels[:, 1:], axis=0, prepend=levels[:1, 1:])
    latest = np.concatenate([changes[1:, : row - 1], changes[:-1, row - 1 :]], axis=1)
    features = latest.transpose(1, 0, 2).reshape(latest.shape[1], -1)
    target = (rows.values[1:, row] - levels[:-1, row]).ravel()
    unit = rows.halves[1:] + 0.5
    weight = np.ones(len(target))
    if robust:  # bits grow with the logarithm of an error, so jumps must not rule the fit
        size = (abs(target) + abs(features[row - 1])) / unit[row - 1] + abs(features).T @ (
            1 / unit / len(unit)
        )
        weight = 1 / (size + 2 * max(size.mean(), 1)) ** 2
    weighted = features * (weight / weight.sum())
    gram = weighted @ features.T
    gram += np.diag(0.005 * np.diag(gram) + 10 * unit**2 / len(target))
    return select(gram, weighted @ target, float(np.average(target**2, weights=weight)), 0.002)


def try_rules(rows: Rows, rules: Rules) -> Trial:
    """The node's quantiser again, on all frames at once: `fit` runs it several times a model."""
    corrections, levels = np.empty_like(rows.values), np.empty_like(rows.values)

    def level_of(sample: int, row: int, prediction: Lanes) -> Lanes:
        _, half, first, _ = rules[sample > 0][row]
        error = rows.values[sample, row] - prediction
        size = abs(error)
        steps = ((size + (half - first)) // (2 * half + 1) + 1) * (size > half) * np.sign(error)
        corrections[sample, row] = steps
        levels[sample, row] = level = prediction + moves(steps, half, first)
        return level

    follow_levels(rules, len(rows.values), level_of)
    return Trial(rules, corrections, levels)
