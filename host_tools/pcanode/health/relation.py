"""The estimator of what each sensor should read, given the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode.model import Floats, Model

Mask = NDArray[np.bool_]

# A plot compares a fault with the relation of this many rows before it, in bins of some rows:
REFERENCE_ROWS, REFERENCE_BIN_ROWS = 512, 8

_SEASON_VARIANCE = 10  # times that of like sensors in training; any large number will do
_RIDGE = 0.01
_MIN_ROWS = 8


class Relation(NamedTuple):
    """The mean, (d,), and the positive definite covariance, (d, d), in the channels' units."""

    mean: Floats
    covariance: Floats

    @classmethod
    def from_model(cls, model: Model) -> "Relation":
        """The relation of the training log."""
        return cls(model.mean, model.covariance + _get_season_covariance(model))

    @classmethod
    def from_rows(cls, model: Model, rows: Floats) -> "Relation":
        """The relation of `rows`, (n, d), or the model's if they are too few. It fills in NaN."""
        relation = cls.from_model(model)
        rows = relation.fill(rows[~np.isnan(rows).all(axis=1)])
        if len(rows) < _MIN_ROWS:
            return relation
        covariance = np.cov(rows.T) + _RIDGE * model.covariance
        ridge = np.diag(_RIDGE * covariance.diagonal() + model.tolerance**2 / 12)
        return cls(rows.mean(axis=0), covariance + ridge + _get_season_covariance(model))

    def solve_weights(self, channel: int, predictors: Mask) -> Floats:
        """Return the coefficients, (d,), of the regression of `channel` on `predictors`."""
        weights, known = np.zeros(len(self.mean)), self.covariance[predictors]
        weights[predictors] = np.linalg.solve(known[:, predictors], known[:, channel])
        return weights

    def predict(self, readings: Floats, excluded: Mask | bool = False) -> Floats:
        """Return each of `readings`, (n, d), as the other readings of its row imply it.

        NaN and `excluded` readings are no predictors. Without any, the result is NaN.
        """
        is_known = ~(np.isnan(readings) | excluded)
        keys = np.packbits(is_known, axis=1).copy().view(f"V{-(-len(self.mean) // 8)}").ravel()
        _, first_rows, groups = np.unique(keys, return_index=True, return_inverse=True)
        scale = np.sqrt(self.covariance.diagonal())
        correlation, identity = self.covariance / np.outer(scale, scale), np.eye(len(scale))
        deviations = np.where(is_known, (readings - self.mean) / scale, 0)
        order, counts = groups.argsort(kind="stable"), np.bincount(groups)
        for known, rows in zip(
            is_known[first_rows], np.split(order, counts.cumsum()), strict=False
        ):
            precision = np.linalg.inv(np.where(known & known[:, None], correlation, identity))
            without_own = identity - precision / precision.diagonal()
            deviations[rows] = deviations[rows] @ np.where(
                known, without_own, precision @ correlation
            )
        has_predictors = is_known.sum(axis=1, keepdims=True) > is_known
        return np.where(has_predictors, self.mean + scale * deviations, np.nan)

    def fill(self, readings: Floats) -> Floats:
        """Return `readings`, (n, d), with a prediction for each NaN, unless its row is all NaN."""
        filled, is_missing = readings.copy(), np.isnan(readings)
        if is_missing.any():
            rows = readings[is_incomplete := is_missing.any(axis=1)]
            filled[is_incomplete] = np.where(np.isnan(rows), self.predict(rows), rows)
        return filled


def zero_nan(values: Floats) -> Floats:
    """Return `values` with 0 for NaN, several times faster than np.nan_to_num."""
    return np.where(values == values, values, 0)


def compute_error_weights(covariance: Floats) -> Floats:
    """Return W, (..., d, d), so that deviations @ W are the errors of Relation.predict."""
    precision = np.linalg.inv(covariance)
    return np.asarray(precision / precision.diagonal(axis1=-2, axis2=-1)[..., None, :])


def _get_season_covariance(model: Model) -> Floats | float:
    """Like sensors outdoors can all rise together, further than the training log has shown."""
    if not model.is_tracking:
        return 0.0
    units = np.array(model.units)
    is_alike = units[:, None] == units
    is_alike &= is_alike.sum(axis=0) > 2  # of two, each would only mirror the other
    return np.asarray(is_alike * _SEASON_VARIANCE * (is_alike @ model.covariance.diagonal()))
