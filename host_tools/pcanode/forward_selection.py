"""Chooses the few features of a regression that a node has time for."""

import numpy as np

from pcanode.model import Floats


def forward_selection(
    gram: Floats, cross: Floats, energy: float, most: int, least_gain: float
) -> tuple[list[int], float]:
    """Add the feature that explains most of what is left: those chosen, and the energy left.

    For features X and a target y, the arguments are X'X, X'y and y'y. A feature must explain the
    share `least_gain` of what is left.
    """
    chosen: list[int] = []
    left, unexplained = gram.copy(), cross.copy()
    floor = 1e-12 * gram.diagonal() + 1e-300  # less is rounding: the chosen ones span the feature
    for _ in range(min(most, len(cross))):
        variances = left.diagonal()
        gains = np.where(variances > floor, unexplained**2, 0) / np.maximum(variances, floor)
        best = int(gains.argmax())
        if gains[best] <= least_gain * max(energy, 0):
            break
        chosen.append(best)
        energy -= gains[best]
        direction = left[best] / left[best, best]
        unexplained -= direction * unexplained[best]
        left -= np.outer(direction, left[best])
    return chosen, energy
