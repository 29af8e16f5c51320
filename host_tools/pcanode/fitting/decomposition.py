"""The SVD, and the choice of its scaling and rank. All of it works on `Moments.factor`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pcanode.errors import UserError
from pcanode.fitting.summary import MAX_VALUE, Moments
from pcanode.model import Floats

Scaling = Literal["auto", "none", "standard"]

_EXACT = 1e-7  # of the largest singular value: below this is a text file's rounding, not noise
_NOISE_FLOOR = 0.4  # of the error in predicting a channel from all the others
_WORTH_A_COMPONENT = 0.02  # fall in the mean log variance of that error


@dataclass(frozen=True)
class Decomposition:
    """All d axes of the scaled data, as rows, and the variance along each."""

    scale: Floats
    axes: Floats
    spectrum: Floats

    def residual_variances(self, components: int) -> Floats:
        """Of each channel's residual, in z."""
        return self.spectrum[components:] @ self.axes[components:] ** 2

    def visibility(self, components: int) -> Floats:
        return np.asarray((self.axes[components:] ** 2).sum(axis=0))


def decompose(factor: Floats, scale: Floats) -> Decomposition:
    _, singular_values, axes = np.linalg.svd(factor / scale)
    largest = np.take_along_axis(axes, np.abs(axes).round(12).argmax(axis=1)[:, None], axis=1)
    return Decomposition(scale, axes * np.sign(largest) + 0.0, singular_values**2)


def choose(moments: Moments, scaling: Scaling, components: int | None) -> tuple[Decomposition, int]:
    """The decomposition under this scaling, and how many of its axes to keep."""
    varies = moments.high > moments.low
    if not varies.any():
        raise UserError("every channel is constant in this log; check the wiring and record again")
    if (moments.high - moments.low)[varies].min() < 1 / MAX_VALUE:
        raise UserError("these readings are too small to square; change their unit")
    factor = moments.factor * varies
    # A constant channel has no scale of its own; a thousandth of its level follows its unit.
    stand_in = np.where(moments.low, np.abs(moments.low), 1.0) / 1000
    deviations = np.where(varies, np.linalg.norm(factor, axis=0), stand_in)
    if scaling == "auto":
        unexplained = _unexplained_deviations(factor, deviations, varies)
        found = decompose(factor, unexplained)
        for _ in range(2):  # each choice bears on the other
            kept = components or _best_rank(found, varies, moments.count)
            found = _scaled_by_noise(factor, unexplained, kept, varies)
    else:
        found = decompose(factor, deviations if scaling == "standard" else np.ones(len(varies)))
        kept = components or _best_rank(found, varies, moments.count)
    rank = int((found.spectrum > found.spectrum[0] * 1e-28).sum())
    if kept > rank:
        raise UserError(f"this log varies in only {rank} directions; use --components {rank}")
    return found, kept


def _unexplained_deviations(factor: Floats, deviations: Floats, varies: np.ndarray) -> Floats:
    """The error in predicting each channel from all the others: an upper bound on its noise.

    Exact dependence, as of a duplicated channel, says nothing about noise and is passed over.
    """
    standard = decompose(factor, deviations)
    real = standard.spectrum > standard.spectrum[0] * _EXACT**2
    precision = (1 / standard.spectrum[real]) @ standard.axes[real] ** 2
    return np.asarray(deviations / np.sqrt(np.where(varies, precision, 1)))


def _scaled_by_noise(
    factor: Floats, unexplained: Floats, components: int, varies: np.ndarray
) -> Decomposition:
    """Divide by the noise that the residuals show, again and again until it settles.

    The floor stops one channel from shrinking its own residual until it owns a component.
    """
    found = decompose(factor, unexplained)
    for _ in range(100):
        visible = found.visibility(components).clip(min=1e-9)
        noise = found.scale * np.sqrt(found.residual_variances(components) / visible)
        noise = np.where(varies, np.maximum(noise, _NOISE_FLOOR * unexplained), unexplained)
        settled = np.allclose(noise, found.scale, rtol=1e-4, atol=0)
        found = decompose(factor, noise)
        if settled:
            break
    return found


def _best_rank(found: Decomposition, varies: np.ndarray, rows: int) -> int:
    """The rank at which the model best predicts each channel from the others.

    This is Qin and Dunia's variance of reconstruction error. Its logarithm is averaged, so that
    neither units nor one unrelated channel can decide.
    """
    exact = found.spectrum[0] * _EXACT**2
    rank = int((found.spectrum > exact).sum())
    # So that a channel which the others cannot predict at all has a bounded say.
    variance_cap = 1e3 * found.residual_variances(0) + exact
    # What the largest component of pure noise seems to gain (the Marchenko-Pastur edge).
    noise_gain = ((1 + np.sqrt(len(varies) / rows)) ** 2 - 1) / len(varies)
    errors = []
    for components in range(1, min(rank + 1, len(varies))):
        visible = found.visibility(components)
        variance = (found.residual_variances(components) + exact) / (visible**2).clip(min=1e-24)
        error = np.log(np.minimum(variance, variance_cap))[varies].mean()
        errors.append(error + components * noise_gain)
    return 1 + int(np.argmax(np.array(errors) <= min(errors) + _WORTH_A_COMPONENT))
