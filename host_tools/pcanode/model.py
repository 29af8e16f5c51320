"""A fitted model and its float64 arithmetic, the oracle for the node's engines."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcanode import firmware
from pcanode.baseline import remove_channels, track_q
from pcanode.detector_settings import DetectorSettings
from pcanode.errors import UserError
from pcanode.frames import select_channels

Floats = NDArray[np.float64]

MAX_CHANNELS = 64
READING_LIMIT: int = firmware.load("node.block").READING_LIMIT
MISSING: int = firmware.load("node.block").MISSING


@dataclass(frozen=True, eq=False)
class Model:
    """A PCA of d channels with k components, on z = (x - mean) / scale.

    Methods take a table (n, d) or one row (d,), with the columns in the order of `channels`;
    those of a data frame are found by name. A row that holds NaN gives NaN.
    """

    channels: tuple[str, ...]
    units: tuple[str, ...]  # "" where unknown
    mean: Floats  # (d,)
    scale: Floats  # (d,)
    basis: Floats  # (k, d), orthonormal rows
    variances: Floats  # (k,), of the scores
    q_limit: float
    noise: Floats  # (d,), the standard deviation of each residual, in the channel's unit
    low: Floats  # (d,), the training range
    high: Floats
    tolerance: Floats  # (d,), the largest error of a decoded reading
    grid: float  # the node's integer step, in z
    period: float | None = None  # seconds between training rows
    detector: Mapping[str, Any] = field(default_factory=dict)  # read it as `detector_settings`
    coding: Mapping[str, Any] = field(default_factory=dict)

    def transform(self, table: ArrayLike) -> Floats:
        """The scores, (n, k)."""
        return self._scaled(table) @ self.basis.T

    def inverse_transform(self, scores: ArrayLike) -> Floats:
        """The readings that the scores stand for, (n, d)."""
        return self.mean + self.scale * (_rows(scores, len(self.basis), "scores") @ self.basis)

    def residuals(self, table: ArrayLike) -> Floats:
        """The part of z that the model does not explain, (n, d)."""
        scaled = self._scaled(table)
        return scaled - scaled @ self.basis.T @ self.basis

    def q(self, table: ArrayLike) -> Floats:
        """The squared distance from the model (SPE), (n,), whatever the node's baseline."""
        return np.asarray((self.residuals(table) ** 2).sum(axis=-1))

    def measure_q(self, table: ArrayLike) -> tuple[Floats, Floats]:
        """Q as the node measures it, and the limit for each sample, both (n,).

        The rows are consecutive samples from the node's start. A missing reading adds nothing to Q.
        """
        scaled = np.atleast_2d(self._scaled(table))
        is_missing = ~np.isfinite(scaled)
        projector = np.eye(len(self.channels)) - self.basis.T @ self.basis
        residuals = np.where(is_missing, 0, scaled) @ projector
        for index in np.flatnonzero(is_missing.any(axis=1)):
            residuals[index] = remove_channels(residuals[index], projector, is_missing[index])
        if self.is_tracking:
            return track_q(residuals, is_missing, self.basis, self.min_tracked_limit)
        return (residuals**2).sum(axis=1), np.full(len(residuals), self.q_limit)

    def flag_samples(self, table: ArrayLike) -> NDArray[np.bool_]:
        """The node's Q flag for each row, (n,): see `measure_q`."""
        q, limits = self.measure_q(table)
        return q > limits

    def t2(self, table: ArrayLike) -> Floats:
        """Hotelling's squared distance along the model, (n,)."""
        return np.asarray((self.transform(table) ** 2 / self.variances).sum(axis=-1))

    @property
    def is_blank(self) -> bool:
        """Whether it has no components, as on a node that has yet to learn."""
        return not len(self.basis)

    @cached_property
    def detector_settings(self) -> DetectorSettings:
        """What `detector` stores, with types and names."""
        return DetectorSettings.from_literal(self.detector)

    @property
    def is_tracking(self) -> bool:
        """Whether Q is measured from a tracked baseline, as on a drifting array."""
        return bool(self.detector) and self.detector_settings.is_tracking

    @property
    def min_tracked_limit(self) -> float:
        """The least limit of Q from a tracked baseline."""
        return min(self.q_limit, self.detector_settings.alarm_q_limit)

    @property
    def training_row_count(self) -> int:
        """The number of complete rows on which the detector was calibrated."""
        return self.detector_settings.row_count

    @property
    def resolution(self) -> Floats:
        """Each sensor's quantisation step, (d,), in its unit; 0 where it is unknown or too fine."""
        return self.step * self.detector_settings.resolutions

    @property
    def sensor_range(self) -> tuple[Floats, Floats]:
        """The lowest and highest valid reading, each (d,), in its unit; infinite if not given."""
        steps = np.array([self.detector_settings.lowest, self.detector_settings.highest])
        unbounded = np.where(np.abs(steps) < READING_LIMIT - 1, steps, np.copysign(np.inf, steps))
        lowest, highest = self.mean + self.step * unbounded
        return lowest, highest

    @property
    def visibility(self) -> Floats:
        """The share of a squared offset on each channel that reaches Q."""
        return np.asarray(np.clip(1 - (self.basis**2).sum(axis=0), 0, 1))

    @property
    def covariance(self) -> Floats:
        """That of the readings as the model has it, (d, d), in the channels' units."""
        signal = self.basis.T * self.variances @ self.basis * np.outer(self.scale, self.scale)
        return np.asarray(signal + np.diag(np.maximum(self.noise, self.step) ** 2))

    @property
    def step(self) -> Floats:
        """The node's integer step on each channel, in the channel's unit."""
        return self.scale * self.grid

    def to_grid(self, table: ArrayLike) -> NDArray[np.int32]:
        """Readings as the node holds them. NaN and infinity become MISSING."""
        values = self._to_rows(table)
        with np.errstate(over="ignore"):
            steps = np.rint((values - self.mean) / self.step).clip(-READING_LIMIT, READING_LIMIT)
        steps[~np.isfinite(values)] = MISSING
        return steps.astype(np.int32, order="C")

    def from_grid(self, steps: NDArray[np.integer]) -> Floats:
        """The inverse of `to_grid`. A missing or off-scale reading becomes NaN."""
        return np.where(np.abs(steps) < READING_LIMIT, self.mean + self.step * steps, np.nan)

    def literals(self) -> dict[str, Any]:
        """Every field as plain lists, numbers and strings, by its name in model.py."""
        values = {f.name.upper(): getattr(self, f.name) for f in fields(self)}
        plain = json.dumps(values, default=lambda array: array.tolist(), allow_nan=False)
        return dict(json.loads(plain))

    @cached_property
    def model_id(self) -> int:
        """A 32-bit checksum of the whole model, which its frames carry."""
        return checksum(self.literals())

    def _to_rows(self, table: ArrayLike) -> Floats:
        return _rows(select_channels(table, self.channels), len(self.channels), "channels")

    def _scaled(self, table: ArrayLike) -> Floats:
        return (self._to_rows(table) - self.mean) / self.scale


def checksum(literals: Mapping[str, Any]) -> int:
    """The CRC-32 of a model's values, whatever the layout of the file that held them."""
    return zlib.crc32(json.dumps(literals, sort_keys=True).encode())


def _rows(table: ArrayLike, width: int, what: str) -> Floats:
    rows = np.asarray(table, dtype=np.float64)
    if rows.shape[-1:] != (width,):
        raise UserError(f"this model needs rows of {width} {what}, not an array of {rows.shape}")
    return rows
