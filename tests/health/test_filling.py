"""Gap filling, against linear interpolation and a regression on the other channels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arrays import mixed_array
from pcanode.health.filling import MAX_OUTAGE_ROWS, fill_gaps
from pcanode.health.relation import Relation


def create_weather(row_count=6000, channel_count=6):
    """Shared weather with fast changes, and a slow deviation of each channel's own."""
    random = np.random.default_rng(0)
    shared = random.normal(0, 0.3, (row_count, 1)).cumsum(axis=0)
    own = random.normal(0, 0.05, (row_count, channel_count)).cumsum(axis=0)
    return shared * random.uniform(0.5, 1.5, channel_count) + own + 20


def measure_rms(estimates, expected):
    return np.sqrt(np.mean((estimates - expected) ** 2))


@pytest.mark.parametrize("length", [3, 30, 500])
def test_estimates_beat_interpolation_and_regression(length):
    truth = create_weather(20_000)
    rows = np.arange(len(truth))
    is_gap = rows % 1500 >= 1500 - length
    readings = truth.copy()
    readings[is_gap, 2] = np.nan
    design = np.column_stack([np.delete(truth, 2, axis=1), np.ones(len(truth))])
    regression = design[is_gap] @ np.linalg.lstsq(design[~is_gap], truth[~is_gap, 2])[0]
    interpolation = np.interp(rows[is_gap], rows[~is_gap], truth[~is_gap, 2])
    error, *baselines = (
        measure_rms(estimates, truth[is_gap, 2])
        for estimates in (fill_gaps(readings)[is_gap, 2], regression, interpolation)
    )
    assert error < 0.8 * min(baselines)


def test_white_residual_is_not_carried_into_overlapping_gaps():
    truth = mixed_array(0, 3000, 12, 2, noise=0.1)
    readings = truth.copy()
    readings[1000:1400, 0] = readings[1200:1600, 1] = readings[::37, 2] = np.nan
    is_missing = np.isnan(readings)
    assert measure_rms(fill_gaps(readings)[is_missing], truth[is_missing]) < 0.13


def test_dead_channel_stays_nan_and_does_not_affect_others():
    readings = create_weather()
    readings[100:120, 1] = readings[:, 5] = np.nan
    filled = fill_gaps(readings)
    assert np.isnan(filled[:, 5]).all()
    assert filled[:, :5] == pytest.approx(fill_gaps(readings[:, :5]), abs=1e-3)


def test_prior_predicts_channel_without_readings():
    truth = mixed_array(0, 2000, 8, 2)
    readings = truth[:50].copy()
    readings[:, 3] = np.nan
    filled = fill_gaps(readings, prior=Relation(truth.mean(axis=0), np.cov(truth.T)))
    design = np.column_stack([np.delete(truth, 3, axis=1), np.ones(len(truth))])
    assert filled[:, 3] == pytest.approx(design[:50] @ np.linalg.lstsq(design, truth[:, 3])[0])


def test_replaced_sensor_without_overlap_gets_bounded_estimates():
    truth = mixed_array(0, 4000, 8, 2)
    readings = truth.copy()
    readings[2000:, 0] = readings[:2000, 1] = np.nan
    assert measure_rms(fill_gaps(readings)[:, :2], truth[:, :2]) < 0.12


def test_only_short_outages_of_all_channels_are_filled():
    truth = create_weather()
    readings, long_outage = truth.copy(), slice(3000, 3001 + MAX_OUTAGE_ROWS)
    readings[100:105] = readings[long_outage] = np.nan
    filled = fill_gaps(readings)
    assert filled[100:105] == pytest.approx(truth[100:105], abs=1.5)
    assert np.isnan(filled[long_outage]).all()


def test_reading_across_a_time_gap_has_no_weight():
    times = np.concatenate([np.arange(1000.0), 1e6 + np.arange(1000.0)])
    readings = (np.sin(times / 50) + 5 * (times > 1000))[:, None]
    expected = readings[997:1000].copy()
    readings[997:1000] = np.nan
    assert fill_gaps(readings, times)[997:1000] == pytest.approx(expected, abs=0.2)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.integers(1, 4), st.floats(0, 1), st.sampled_from([0, 1e-6, 1, 1e6]))
def test_readings_are_kept_and_every_gap_is_filled(row_count, channel_count, missing_share, scale):
    random = np.random.default_rng(row_count)
    readings = 7 + scale * random.integers(0, 3, (row_count, channel_count)).astype(float)
    is_missing = random.random(readings.shape) < missing_share
    readings[is_missing] = np.nan
    filled = fill_gaps(readings)
    assert (filled[~is_missing] == readings[~is_missing]).all()
    assert (np.isfinite(filled) == ~is_missing.all(axis=0)).all()
    assert not (abs(filled - 7 - scale) > 4 * scale + 1e-9).any()
