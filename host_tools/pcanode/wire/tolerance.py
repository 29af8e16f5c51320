"""Each channel's tolerance, and the part of it that the coding may use."""

import numpy as np

from pcanode.errors import UserError
from pcanode.model import READING_LIMIT, Floats, Model
from pcanode.text import printable
from pcanode.wire.coding.scheme import Ints
from pcanode.wire.text import decimals

_NOISE_MULTIPLE = 3
_MAX_RANGE_SHARE = 0.02  # of the range of all channels with the same unit


def default_tolerance(model: Model, table: Floats) -> Floats:
    """Three times the noise, to two digits; on a drifting array, down to once the noise.

    Slow misfit inflates the residuals and quick signals inflate the changes between samples,
    so the smaller of the two is nearer the sensor's own noise. A drifting array's faults are
    found in the decoded readings, so there the tolerance stays near a fiftieth of the range.
    """
    jitter = np.diff(table, axis=0).std(axis=0) / np.sqrt(2)
    noise = np.maximum(np.clip(jitter, model.noise / 8, model.noise), 4 * model.step)
    tolerance = _NOISE_MULTIPLE * noise
    if model.is_tracking:
        is_alike = np.array(model.units)[:, None] == model.units
        ranges = np.array([model.high[alike].max() - model.low[alike].min() for alike in is_alike])
        tolerance = np.clip(_MAX_RANGE_SHARE * ranges, noise, tolerance)
    return np.array([float(f"{value:.2g}") for value in tolerance])


def grid_allowance(model: Model, tolerance: Floats) -> Ints:
    """The whole grid steps of error left after the rounding to the grid, to floats and to text."""
    rounding = model.step / 2 + 8 * np.spacing(np.abs(model.mean) + READING_LIMIT * model.step)
    spare = tolerance - rounding - 10.0 ** -decimals(tolerance) / 2
    if (spare < 0).any():
        channel = int(spare.argmin())
        raise UserError(
            f"a tolerance of {tolerance[channel]:g} is finer than the node can hold over the range "
            f"of {printable(model.channels[channel])}; give {1.1 * rounding[channel]:.2g} or more"
        )
    return np.asarray(np.minimum(spare / model.step, READING_LIMIT // 2), np.int64)
