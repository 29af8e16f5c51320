"""Sparse linear predictors, small enough for a node to run on every sample."""

import numpy as np

from pcanode.forward_selection import forward_selection
from pcanode.model import Floats
from pcanode.wire.coding.scheme import MAX_WEIGHT_SUM, WEIGHT_BITS, Coefficients

_MAX_FEATURES = 4


def select(gram: Floats, cross: Floats, energy: float, least_gain: float) -> tuple[Floats, float]:
    """Least squares on a few features: the weights, and the energy left."""
    chosen, energy = forward_selection(gram, cross, energy, _MAX_FEATURES, least_gain)
    weights = np.zeros(len(cross))
    weights[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], cross[chosen])
    return weights, energy


def as_coefficients(weights: Floats, first_feature: int) -> Coefficients:
    """The weights as whole numbers, scaled down if their sum could overflow on the node."""
    scaled = weights * (1 << WEIGHT_BITS)
    scaled *= min(1, (MAX_WEIGHT_SUM - len(weights)) / max(np.abs(scaled).sum(), 1))
    whole = np.rint(scaled).astype(int).tolist()
    return tuple((first_feature + i, weight) for i, weight in enumerate(whole) if weight)


def most_telling_first(table: Floats) -> list[int]:
    """The columns in an order in which each explains most of those still to come.

    The table is in tolerances, and a column is known only to within one.
    """
    left = table.T @ table / len(table) + np.eye(table.shape[1]) / 3
    order: list[int] = []
    for _ in range(table.shape[1]):
        variances = np.maximum(np.diag(left), 1 / 3)
        explained = (left**2).sum(axis=0) / variances
        explained[order] = -1
        order.append(best := int(explained.argmax()))
        left -= np.outer(left[best], left[best]) / variances[best]
    return order
