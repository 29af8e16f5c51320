"""Chooses a model's tolerance and coding, by trying codings on frames cut from its log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcanode.model import READING_LIMIT, Floats, Model
from pcanode.wire.coding.probabilities import Probabilities, fit_probabilities
from pcanode.wire.coding.regression import most_telling_first
from pcanode.wire.coding.rule_fitting import Rows, Trial, first_trial, improve
from pcanode.wire.coding.scheme import MAX_HALF, Ints, Scheme
from pcanode.wire.settings import DEFAULT_BATCH
from pcanode.wire.tolerance import default_tolerance, grid_allowance

_FRAMES = 160
_FRAMING_BYTES = 21.5  # of a node that has run for a day, with the payload's last part of a byte
_MAX_BASIS_COEFFICIENTS = 1024  # bounds the node's time and memory
_MAX_PERIOD = 1 << 28
# What rounding the scores may add to the squared residual. Corrections win back about half.
_SCORE_ROUNDING_SHARE = 0.075


@dataclass(frozen=True)
class _Candidate:
    scores: int
    order: list[int]
    shifts: Ints
    rows: Rows
    trial: Trial
    probabilities: Probabilities

    @property
    def bits(self) -> float:
        return float(self.probabilities.bits.mean())

    @property
    def error_bits(self) -> float:
        """At the usual price of a bit a reading for each halving, what its errors cost."""
        channels = slice(1 + self.scores, None)
        errors = (self.trial.levels - self.rows.values)[:, channels]
        mean_squares = (errors**2).mean(axis=(0, 2)) / (self.rows.halves[channels] + 1) ** 2
        return float(np.log2(mean_squares + 0.01).sum() / 2)


def plan(
    model: Model, stretches: Sequence[Floats], tolerance: Floats | None = None
) -> tuple[Floats, dict[str, Any], float]:
    """The tolerance, the value of `model.coding`, and the bytes a sample to expect.

    A tolerance that is None or NaN takes its default. Under a user's tolerance only bytes count;
    under the default, the typical error does too.
    """
    table = np.vstack(stretches)
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 2:
        table = np.array([model.mean, model.mean])
    given = np.full(len(model.channels), np.nan) if tolerance is None else tolerance
    tolerance = np.where(np.isnan(given), default_tolerance(model, table), given)
    search = _Search(model, table, grid_allowance(model, tolerance))
    if np.isnan(given).all():
        residual = np.sum((model.noise / model.step) ** 2) / len(model.basis)
        candidates = search.candidates([math.sqrt(3 * _SCORE_ROUNDING_SHARE * residual)])
        best = min(candidates, key=lambda candidate: candidate.bits + candidate.error_bits)
    else:
        typical = float(np.median(search.allowance))
        candidates = search.candidates([typical / 2, typical])
        # Scores cost the node more, and bytes too once the data leaves the model.
        best = min(
            candidates, key=lambda candidate: candidate.bits * (1.05 if candidate.scores else 1)
        )
    best = search.improved(best)
    bits = best.probabilities.bits
    scheme = Scheme(
        period=min(round(1000 * (model.period or 1)), _MAX_PERIOD),
        scores=best.scores,
        order=tuple(best.order),
        shifts=tuple(best.shifts.tolist()),
        rules=best.trial.rules,
        context_rules=best.probabilities.context_rules,
        starts=best.probabilities.starts,
        frequencies=tuple(map(tuple, best.probabilities.frequencies.tolist())),
        first_bytes=math.ceil(np.quantile(bits[0], 0.99) / 8) + 1,
        usual_bits=(round(bits[0].mean()), math.ceil(bits[1:].mean())),
    )
    return tolerance, scheme.literals(), best.bits / 8 + _FRAMING_BYTES / DEFAULT_BATCH


class _Search:
    def __init__(self, model: Model, table: Floats, allowance: Ints) -> None:
        self.allowance = allowance
        self._model = model
        samples = min(DEFAULT_BATCH, len(table))
        starts = np.unique(np.linspace(0, len(table) - samples, _FRAMES).astype(int))
        self._overlap = max(len(starts) * samples / len(table), 1)
        framed = table[starts + np.arange(samples)[:, None]]  # (samples, frames, d)
        self._readings = model.to_grid(framed)
        self._flags = model.q(framed) > model.q_limit

    def candidates(self, score_allowances: list[float]) -> list[_Candidate]:
        """Each channel from those before it; or, at each allowance, all from the scores."""
        if self._model.basis.size > _MAX_BASIS_COEFFICIENTS:
            score_allowances = []
        in_tolerances = self._readings.reshape(-1, len(self.allowance)) / (self.allowance + 1)
        found = [self._candidate([], most_telling_first(in_tolerances))]
        for allowance in score_allowances:
            each = [int(allowance)] * len(self._model.basis)
            found.append(self._candidate(each, list(range(len(self.allowance)))))
        return found

    def improved(self, candidate: _Candidate) -> _Candidate:
        trial = improve(candidate.rows, candidate.trial)
        return replace(
            candidate, trial=trial, probabilities=fit_probabilities(trial, self._overlap)
        )

    def _candidate(self, score_allowances: list[int], order: list[int]) -> _Candidate:
        count = len(score_allowances)
        basis = self._model.basis[:count]
        scores = np.rint(self._readings @ basis.T).clip(-READING_LIMIT, READING_LIMIT)
        values = np.dstack([self._flags, scores, self._readings[..., order]]).astype(np.int64)
        allowance = np.array([0, *score_allowances, *self.allowance[order]])
        shifts = np.array([int(a // (MAX_HALF + 1)).bit_length() for a in allowance])
        rows = Rows(
            values=np.ascontiguousarray((values >> shifts).transpose(0, 2, 1)),
            halves=(allowance - (1 << shifts >> 1)) >> shifts,
            basis={
                row: basis[:, channel] * 2.0 ** (shifts[1 : 1 + count] - shifts[row])
                for row, channel in enumerate(order if count else [], 1 + count)
            },
        )
        trial = improve(rows, first_trial(rows))
        return _Candidate(
            count, order, shifts, rows, trial, fit_probabilities(trial, self._overlap)
        )
