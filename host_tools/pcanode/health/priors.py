"""What the tests assume about an array before they have seen its readings."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcanode import alarms
from pcanode.model import Floats, Model

DEFAULT_FALSE_ALARM_RATE = 1 / 2000
# A log without a model is described by the median over some segments, so that faults do not count.
_SEGMENT_COUNT = 9
_MIN_SEGMENT_ROWS, _MAX_SEGMENT_ROWS = 200, 1500
_TAIL = 0.01  # of a segment's readings, at each end of its range
_RIDGE = 1e-4  # of the squared range
_MIN_ERROR_IN_RANGES = 0.015
_MIN_ERROR_IN_STEPS = 1.5  # of the sensor's resolution


@dataclass(frozen=True)
class Priors:
    """Arrays have the shape (d,), or (d, d) for `covariance`, and are in the channels' units."""

    units: tuple[str, ...]
    mean: Floats
    covariance: Floats
    low: Floats  # the range of healthy readings
    high: Floats
    rounding: Floats  # the largest error of quantisation and coding; positive
    min_error: Floats  # no smaller error is reported
    sensor_range: tuple[Floats, Floats]  # the lowest and highest possible reading
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE  # per sample

    @classmethod
    def from_model(cls, model: Model) -> "Priors":
        """Describe the training log. Readings are taken to be rounded to the tolerance."""
        priors = cls(
            model.units,
            model.mean,
            model.covariance,
            model.low,
            model.high,
            rounding=model.tolerance,
            min_error=model.tolerance / 2,
            sensor_range=_get_unlimited_range(len(model.mean)),
        )
        if not model.detector:  # a model that only decodes
            return priors
        min_error = np.maximum(_MIN_ERROR_IN_STEPS * model.resolution, priors.min_error)
        # No drift is reported that is within what a tracked channel wandered by in training.
        floor = model.noise / 2 if model.is_tracking else alarms.smallest_faults(model)
        min_error = np.maximum(min_error, floor)
        return replace(
            priors,
            rounding=np.maximum(model.resolution / 2, model.tolerance),
            min_error=min_error,
            sensor_range=model.sensor_range,
            false_alarm_rate=model.detector_settings.false_alarm_rate or DEFAULT_FALSE_ALARM_RATE,
        )

    @classmethod
    def from_readings(cls, readings: Floats, units: Sequence[str]) -> "Priors":
        """Describe `readings`, (n, d), which may have faults and NaN."""
        length = min(max(len(readings) // 5, _MIN_SEGMENT_ROWS), _MAX_SEGMENT_ROWS, len(readings))
        starts = np.linspace(0, len(readings) - length, _SEGMENT_COUNT).astype(int)
        segments = np.array([readings[start : start + length] for start in starts])
        changes = np.abs(np.diff(segments, axis=1))
        resolution = np.where(changes > 0, changes, np.inf).min(axis=(0, 1), initial=np.inf)
        with warnings.catch_warnings(action="ignore"):  # a channel may have no reading in a segment
            quantiles = np.nanquantile(segments, [_TAIL, 0.5, 1 - _TAIL], axis=1)
            low, median, high = np.nan_to_num(np.nanmedian(quantiles, axis=1))
            is_idle = high - low <= 2 * resolution  # for most of the log, so its range is elsewhere
            low = np.where(is_idle, np.fmin(low, np.fmin.reduce(quantiles[0])), low)
            high = np.where(is_idle, np.fmax(high, np.fmax.reduce(quantiles[2])), high)
        rounding = np.nan_to_num(resolution / 2, posinf=0) + 1e-6 * (high - low)
        rounding += 1e-12 * (1 + np.abs(median))
        deviations = np.nan_to_num(segments[0] - quantiles[1, 0]).clip(low - high, high - low)
        covariance = deviations.T @ deviations / len(deviations)
        covariance += np.diag(_RIDGE * (high - low) ** 2 + rounding**2)
        mean = np.where(
            np.isnan(quantiles[1, 0]), median, quantiles[1, 0] + deviations.mean(axis=0)
        )
        unlimited = _get_unlimited_range(len(units))
        min_error = _MIN_ERROR_IN_STEPS * 2 * rounding
        return cls(tuple(units), mean, covariance, low, high, rounding, min_error, unlimited)

    @cached_property
    def families(self) -> list[NDArray[np.intp]]:
        """The channel indices of each unit."""
        units = np.array(self.units)
        return [np.flatnonzero(units == unit) for unit in dict.fromkeys(self.units)]

    @cached_property
    def like_range(self) -> Floats:
        """The median range of each channel's unit."""
        return self.compute_family_medians(self.high - self.low + self.rounding)

    @cached_property
    def min_relation_error(self) -> Floats:
        """The smallest error against the other channels that is worth a test."""
        return np.maximum(self.min_error, _MIN_ERROR_IN_RANGES * self.like_range)

    @cached_property
    def family_range(self) -> Floats:
        """The range of all the channels of each channel's unit together."""
        ranges = self.rounding.copy()
        for family in self.families:
            ranges[family] += self.high[family].max() - self.low[family].min()
        return np.minimum(ranges, 100 * self.like_range)

    def compute_family_medians(self, values: Floats) -> Floats:
        """Replace each channel's value, on the last axis, with the median over its unit."""
        medians = np.empty_like(values)
        for family in self.families:
            medians[..., family] = np.sort(values[..., family])[..., len(family) // 2, None]
        return medians


def _get_unlimited_range(channel_count: int) -> tuple[Floats, Floats]:
    return np.full(channel_count, -np.inf), np.full(channel_count, np.inf)
