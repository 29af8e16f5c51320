"""Flags for a whole log, without a model."""

import numpy as np
import pytest

from alarms.scenes import drifting_array
from pcanode.health import REASONS, assess_readings
from pcanode.health.relation import Relation
from pcanode.reference import reference_array

[HEALTHY] = drifting_array(5, 4000, channels=9)


@pytest.fixture
def table():
    return HEALTHY.copy()


def get_flagged_share(table, **options):
    return np.isin(assess_readings(table, **options).flags, (3, 4)).mean()


def get_reasons(assessment, rows, channel):
    return {REASONS[index] for index in assessment.reasons[rows, channel]}


def test_healthy_arrays_pass():
    assert get_flagged_share(HEALTHY) < 0.01
    assert get_flagged_share(reference_array(0, 4000)[0]) == 0


@pytest.mark.parametrize(("start", "end"), [(0, 400), (1500, 2200), (2500, 4000)])
def test_offset_is_dated_wherever_it_lies(table, start, end):
    table[start:end, 4] += 4
    failed = np.flatnonzero(assess_readings(table).flags[:, 4] == 4)
    assert (failed[0], failed[-1]) == (start, pytest.approx(end + 3, abs=4))
    assert len(failed) == failed[-1] + 1 - start


def test_third_failure_is_found_after_two_others(table):
    for order, channel in enumerate((1, 3, 5)):
        table[:, channel] += 60 * np.clip((np.arange(4000) - 3000 - 100 * order) / 200, 0, 1)
    flags = assess_readings(table).flags
    assert (flags[table - HEALTHY > 5] > 1).mean() > 0.99
    assert (flags[3400:, [1, 3, 5]] > 1).all()
    assert (np.delete(flags, [1, 3, 5], axis=1) > 1).mean() < 0.01


def test_earlier_glitches_and_stuck_runs_do_not_hide_a_later_one(table):
    table[100:1000:70, 2] = 110
    for start in range(1000, 3600, 500):
        table[start : start + 300, 2] = table[start, 2]
    assessment = assess_readings(table)
    assert (assessment.flags[100:1000:70, 2] == 4).all()
    assert get_reasons(assessment, slice(3501, 3800), 2) == {"stuck"}


def test_each_frozen_day_fails(table):
    is_frozen = np.zeros(len(table), bool)
    for start in range(200, 3900, 260):
        table[start : start + 24], is_frozen[start + 1 : start + 24] = table[start], True
    flags = assess_readings(table).flags
    assert (flags[is_frozen] == 4).all()
    assert (flags[~is_frozen] > 1).mean() < 0.02


def test_fog_frost_and_a_calm_spell_are_not_stuck():
    humidity = np.minimum(3 * HEALTHY + 55, 100).round(1)
    soil = np.maximum(HEALTHY - 14, 0).round(2)
    activity = np.interp(np.arange(4000), [0, 1800, 2000, 2600, 2800], [1, 1, 0.002, 0.002, 1])
    calm = np.round(16 * (20 + (HEALTHY - 15) * activity[:, None])) / 16
    for table in (humidity, soil, calm):
        assert (np.diff(table, axis=0) == 0).mean() > 0.1
        assert "stuck" not in {fault.cause for fault in assess_readings(table).faults}


def test_loads_that_all_become_busier_are_not_noisy(table):
    table[2000:] += np.random.default_rng(0).normal(0, 1, (2000, 9))
    assert {fault.cause for fault in assess_readings(table).faults} <= {"drift", "spike"}
    assert get_flagged_share(table) < 0.03


def test_intermittent_probe_is_suspect_between_its_bursts(table):
    random = np.random.default_rng(0)
    for start in (500, 1200, 1900):
        table[start + 8 * np.arange(25), 6] -= random.uniform(10, 40, 25)
    flags = assess_readings(table).flags
    assert (flags[500:2090, 6] > 1).all()
    assert (flags[3700:, 6] == 1).mean() > 0.9


def test_jump_of_the_whole_array_is_suspect_unless_it_is_across_a_gap(table):
    table[3000:] += 200
    times = 600.0 * np.arange(len(table))
    assert get_reasons(assess_readings(table, times), slice(3000, 3200), 0) == {"jump"}
    times[3000:] += 86_400 * 100
    assert get_flagged_share(table, times=times) < 0.01


def test_reading_outside_the_given_range_fails(table):
    table[1000, 0] = np.nan
    assessment = assess_readings(table, ranges=np.tile([-50, np.nanmax(table) - 0.5], (9, 1)))
    assert ((assessment.flags == 4) >= (table > np.nanmax(table) - 0.49)).all()
    assert (assessment.flags[1000, 0], get_reasons(assessment, [1000], 0)) == (9, {"missing"})


@pytest.mark.parametrize("seed", range(12))
def test_any_table_gets_valid_flags_without_a_warning(seed):
    random = np.random.default_rng(seed)
    shape = random.choice([1, 2, 5, 40, 700]), random.choice([2, 3, 8, 64])
    table = random.normal(size=shape).cumsum(axis=0) * 10.0 ** random.integers(-6, 7, shape[1])
    table[:, random.random(shape[1]) < 0.2] = random.choice([0, 7, np.nan])
    table[random.random(shape) < random.choice([0, 0.05, 0.9])] = np.nan
    table[random.random(shape) < 0.005] = 1e30
    with np.errstate(all="raise", under="ignore"):
        flags = assess_readings(table, np.cumsum(random.choice([1, 1, 1, 500], shape[0]))).flags
    assert set(flags.ravel()) <= {1, 3, 4, 9}
    assert ((flags == 9) == np.isnan(table)).all()


@pytest.mark.parametrize("seed", range(5))
def test_prediction_is_the_regression_on_the_known_readings(seed):
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(10, 10)) * 10.0 ** random.integers(-2, 3, 10)
    relation = Relation(random.normal(size=10), mixing.T @ mixing)
    readings = random.normal(size=(20, 10)) @ mixing
    readings[random.random(readings.shape) < 0.3] = np.nan
    for row, predicted in zip(readings - relation.mean, relation.predict(readings), strict=True):
        for channel in range(10):
            predictors = ~np.isnan(row) & (np.arange(10) != channel)
            expected = np.nan_to_num(row) @ relation.solve_weights(channel, predictors)
            assert predicted[channel] - relation.mean[channel] == pytest.approx(expected, rel=1e-4)
