"""Follows a detected fault to its end, with a regression that was frozen before it began."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS, LAG, ContrastStatistics
from pcanode.health.cross_sensor.history import History
from pcanode.health.findings import AMBIGUOUS_LIKENESS, Finding
from pcanode.health.priors import Priors
from pcanode.health.relation import Mask, Relation, compute_error_weights, zero_nan
from pcanode.model import Floats

# In blocks:
END_BLOCKS = 3  # in a row must agree with the other channels
_WINDOW_BLOCKS = 9
_ANCHOR_BLOCKS = 16  # before the onset, which give the healthy level
_CORRELATION_BLOCKS = 8  # that count as one independent error
_CALM_BLOCKS = 24  # after a large error
_MAX_DRIFT_BLOCKS = 768  # after which only a gross error keeps a drift active
_RESIZE_STRIDE = 8
_STEP_LIFETIME, _DRIFT_LIFETIME = 30, 30  # a step's grows with the odds of its detection

_REGRESSION_CONTRAST = -2
_MIN_EVIDENCE, _MAX_EVIDENCE = 3.0, 12.0  # log-odds: at the start, and at any time
_LARGE_Z = 5.0  # in the RMS of a healthy error at the fault's age
_RESIDUAL_Z = 12.0
_REPAIR_Z = 6.0  # in the RMS of its changes
_REPAIR_SHARE = 0.5  # of the step, by which the step back may differ
_VOLATILITY_WEIGHT = 1.5


class Course(NamedTuple):
    """A fault over some blocks. Arrays end with an entry for each block."""

    errors: Floats
    evidence: Floats
    large_ages: Floats
    length: int | None  # in blocks, up to and including the first that ends or resizes the fault
    has_ended: bool
    is_repaired: bool  # it ended with a step back


@dataclass
class Fault:
    """The error of a faulty channel is `readings @ weights - intercept`.

    It ends with a step back, or when the errors are likelier without it. One that is small against
    the channel's natural wandering could never be shown to have ended, so it has a lifetime.
    """

    finding: Finding
    weights: Floats
    intercept: float  # NaN until the next reading, which is taken to be wrong by `size`
    wander: Floats  # the RMS of a healthy error, for each contrast
    # The same for each other channel's error, as the columns of a matrix, in units of its RMS:
    other_weights: Floats
    other_intercepts: Floats
    level_weights: Floats  # the same for its distance from the mean of like sensors
    level_intercept: float
    residual_limit: float  # of what the history keeps of the channel's own variation
    gross_size: float  # an error that no season explains
    size: float  # at its detection
    evidence: float  # the log-odds that it is still active
    age: int  # blocks since its onset
    lifetime: float
    ambiguous_channel: int | None = None  # a channel that would explain it as well
    # The last ages at which the error was large, was also far from `size`, and showed in the level:
    large_ages: Floats = field(default_factory=lambda: np.zeros(0))
    recent_errors: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def create(
        cls,
        channel: int,
        finding: Finding,
        margin: float,
        row_count: int,
        is_predictor: Mask,
        priors: Priors,
        statistics: ContrastStatistics,
        history: History,
    ) -> "Fault":
        """Freeze the channel's regression as it was before the last `row_count` rows of `history`.

        `margin` is the log-odds by which the detection passed its threshold.
        """
        relation = Relation(history.offsets, statistics.regularised[_REGRESSION_CONTRAST])
        weights = -relation.solve_weights(channel, is_predictor)
        weights[channel] = 1
        age = -(-row_count // BLOCK_ROWS)
        anchor = history.blocks[-age - _ANCHOR_BLOCKS : -age].mean(axis=0) + history.offsets
        wander = np.sqrt(np.abs(statistics.covariances @ weights @ weights))
        other_weights = np.zeros((len(weights), is_predictor.sum()))
        other_weights[is_predictor] = compute_error_weights(
            relation.covariance[is_predictor][:, is_predictor]
        )
        other_weights /= statistics.rms[_REGRESSION_CONTRAST:, is_predictor].max(axis=0)
        is_peer = is_predictor & (np.array(priors.units) == priors.units[channel])
        level_weights = np.eye(len(weights))[channel] - is_peer / max(is_peer.sum(), 1)
        size = finding.size or 0
        if finding.cause == "drift" and row_count > 1:  # as this regression has it, if smaller
            latest = history.blocks[-END_BLOCKS:].mean(axis=0) + history.offsets
            size *= float(np.clip((latest - anchor) @ weights / size, 0.5, 1))
            finding = finding._replace(size=size)
        is_step = finding.cause == "offset"
        lifetime = _STEP_LIFETIME * math.exp(min(margin, 30)) if is_step else _DRIFT_LIFETIME
        error_weights = statistics.weights[-1]
        likeness = error_weights[channel] * error_weights[:, channel] * is_predictor
        is_ambiguous = not is_step and likeness.max() > AMBIGUOUS_LIKENESS
        return cls(
            finding,
            weights,
            intercept=float(anchor @ weights),
            wander=np.maximum.accumulate(np.maximum(wander, statistics.rms[:, channel])),
            other_weights=other_weights,
            other_intercepts=anchor @ other_weights,
            level_weights=level_weights,
            level_intercept=float(priors.mean @ level_weights),
            residual_limit=is_step * min(1.5 * abs(size), _RESIDUAL_Z * statistics.rms[1, channel]),
            gross_size=max(priors.family_range[channel] / 2, _LARGE_Z * wander[0]),
            size=size,
            evidence=min(_MIN_EVIDENCE + margin, _MAX_EVIDENCE),
            age=age,
            lifetime=age + lifetime,
            ambiguous_channel=int(likeness.argmax()) if is_ambiguous else None,
        )

    def __post_init__(self) -> None:
        if not len(self.recent_errors):
            self.recent_errors = np.full(_WINDOW_BLOCKS - 1, self.size)
            self.large_ages = self.age - np.array([_CALM_BLOCKS, _CALM_BLOCKS, 0.0])

    def get_corrections(self, errors: Floats) -> Floats:
        """Return what to subtract from readings with these `errors`.

        A channel with a step keeps its own small variation, in which the step back will show.
        """
        residuals: Floats = (errors - self.size).clip(-self.residual_limit, self.residual_limit)
        return errors - residuals

    def evaluate(self, blocks: Floats, new_errors: Floats) -> Course:
        """Test the errors of the next blocks. A NaN is no evidence. This changes no state."""
        ages = np.arange(1, len(new_errors) + 1, dtype=np.float64) + self.age
        errors = np.concatenate([self.recent_errors, new_errors])
        windows = sliding_window_view(errors, _WINDOW_BLOCKS)
        volatility = np.sort(np.abs(np.diff(windows)))[:, -3]  # which one step does not raise
        noise = np.fmax(self.wander[0], _VOLATILITY_WEIGHT * volatility)
        # When the other channels have left their relations too, that is the season.
        squares = zero_nan(blocks @ self.other_weights - self.other_intercepts) ** 2
        rest = squares.sum(axis=1) - squares.max(axis=1, initial=0)  # one more may be faulty
        season = np.sqrt(rest / max(squares.shape[1] - 1, 1))
        wander = np.maximum(self._get_wander(ages), season * self.wander[-1])
        evidence = self._weigh_errors(new_errors, np.maximum(wander, noise))

        limit = _LARGE_Z * wander
        if self.finding.cause == "drift":  # an old regression is itself wrong by something
            limit = np.maximum(limit, self.gross_size * ages / _MAX_DRIFT_BLOCKS)
        is_large = np.abs(new_errors) > np.minimum(limit, self.gross_size)
        is_erratic = is_large & (np.abs(new_errors - self.size) > abs(self.size))
        # A gross step that leads to the usual level was the end of a fault, and not its start.
        level_errors = np.abs(blocks @ self.level_weights - self.level_intercept)
        is_displaced = ~(4 * level_errors < abs(self.size)) | (abs(self.size) < self.gross_size)
        large_ages = np.where([is_large, is_erratic, is_displaced], ages, self.large_ages[:, None])
        large_ages = np.maximum.accumulate(large_ages, axis=1)
        is_calm, is_steady, is_usual = ages - large_ages > _CALM_BLOCKS
        agrees = (evidence <= 0) & is_steady

        before, after = windows[:, -END_BLOCKS - 2], windows[:, -END_BLOCKS:]
        step = np.where(np.abs(before) > 2 * abs(self.size), before, self.size)
        miss = np.abs(after - (before - step)[:, None]).max(axis=1)
        is_repaired = (miss < _REPAIR_SHARE * np.abs(step)) & (np.abs(new_errors) < np.abs(before))
        is_repaired &= agrees | (np.abs(step) > _REPAIR_Z * noise)
        has_ended = (
            is_repaired | (agrees & ~is_large) | is_usual | (is_calm & (ages > self.lifetime))
        )

        reported = self.finding.size or 0
        has_moved = np.abs(windows - reported).min(axis=1) > np.maximum(abs(reported) / 4, wander)
        changes = np.flatnonzero(has_ended | (has_moved & (ages % _RESIZE_STRIDE == 0)))
        if not len(changes):
            return Course(errors, evidence, large_ages, None, False, False)
        last = int(changes[0])
        return Course(errors, evidence, large_ages, last + 1, has_ended[last], is_repaired[last])

    def advance(self, course: Course, count: int) -> None:
        """Accept the first `count` blocks of `course`."""
        self.age += count
        self.evidence = float(course.evidence[count - 1])
        self.large_ages = course.large_ages[:, count - 1]
        self.recent_errors = course.errors[count : count + _WINDOW_BLOCKS - 1]
        if count == course.length and not course.has_ended:
            self.finding = self.finding._replace(size=float(np.median(self.recent_errors)))

    def _get_wander(self, ages: Floats) -> Floats:
        """Beyond the longest contrast, the wandering grows by the power law of the long ones."""
        exponent = math.log(self.wander[-1] / self.wander[3]) / math.log(LAG[-1] / LAG[3])
        growth = np.maximum(ages / LAG[-1], 1) ** min(max(exponent, 0), 1)
        return np.asarray(np.interp(ages, LAG, self.wander) * growth)

    def _weigh_errors(self, errors: Floats, deviations: Floats) -> Floats:
        """Return the evidence after each error: a CUSUM of Gaussian log-likelihood ratios."""
        size = max(self.size, (self.finding.size or 0) / 2, key=abs)
        ratios = zero_nan((errors - size / 2) * size / deviations**2 / _CORRELATION_BLOCKS)
        sums = ratios.clip(-_MAX_EVIDENCE / (END_BLOCKS - 0.5), 1).cumsum()
        return np.asarray(
            sums + np.minimum(self.evidence, _MAX_EVIDENCE - np.maximum.accumulate(sums))
        )
