"""Stuck sensors and frozen arrays, and the healthy readings that resemble them."""

import numpy as np
import pytest

from alarms.scenes import Node, drifting_array, get_names

TRAIN, HEALTHY = drifting_array(0, 3000, 2000)
STEP = 0.0625


def quantise(table):
    return STEP * np.round(table / STEP)


def get_stuck(node, table):
    return [alarm for alarm in node.get_alarms(table) if alarm.cause == "stuck"]


@pytest.fixture(scope="module")
def node():
    return Node(quantise(TRAIN))


@pytest.fixture
def table():
    return quantise(HEALTHY)


def test_stuck_alarm_dates_its_run_and_ends_with_it(node, table):
    table[500:700, 3] = table[500, 3]
    (alarm,) = get_stuck(node, table)
    assert (alarm.channel, alarm.onset, alarm.cleared) == (
        "c3",
        np.flatnonzero(np.diff(table[:600, 3]))[-1] + 2,
        700,
    )
    assert alarm.raised < 540 and alarm.size == pytest.approx(table[500, 3], abs=1e-3)


def test_no_history_of_faults_delays_a_stuck_alarm(node, table):
    table[1500:1700, 3] = table[1500, 3]
    (expected,) = get_stuck(node, table)
    for index, onset in enumerate(range(100, 1400, 100)):
        table[onset : onset + 10 + 6 * index, 3] = -1
    table[100:1400:37, 3], table[110:1400:53, 3] = np.nan, 90
    assert get_stuck(node, table)[-1] == expected


@pytest.mark.parametrize("has_gaps", [False, True])
def test_frozen_array_is_stuck_from_its_first_repeat(node, table, has_gaps):
    table[500:524] = table[500]
    table[503:524:4] += np.nan if has_gaps else 0
    found = node.get_alarms(table)
    assert get_names(found)[:10] == [("stuck", f"c{channel}") for channel in range(10)]
    assert {(alarm.onset, alarm.cleared) for alarm in found[:10]} == {(501, 524)}
    assert all(alarm.cleared for alarm in found)


def test_frozen_day_in_the_training_log_does_not_hide_the_next(table):
    train = quantise(TRAIN)
    train[1000:1024], table[500:524] = train[1000], table[500]
    assert len(get_stuck(Node(train, keep_wild=True), table)) == 10


def test_sensors_that_update_more_slowly_than_the_node_are_not_frozen(table):
    node = Node(quantise(TRAIN[:300]).repeat(10, axis=0))
    assert node.get_alarms(table[:300].repeat(10, axis=0)) == []


def test_calm_spell_of_coarse_sensors_raises_no_alarm(node):
    activity = np.interp(np.arange(2000), [400, 500, 1200, 1300], [1, 0, 0, 1])[:, None]
    noise, levels = np.random.default_rng(0).normal(0, 0.01, HEALTHY.shape), HEALTHY[450]
    assert node.get_alarms(quantise(levels + activity * (HEALTHY - levels) + noise)) == []


def test_slower_season_raises_no_stuck_alarm(node):
    time = np.cumsum(np.geomspace(1, 0.01, 6000))
    slowed = np.column_stack([np.interp(time, np.arange(2000), column) for column in HEALTHY.T])
    assert get_stuck(node, quantise(slowed)) == []


@pytest.mark.parametrize(
    ("shift", "limits", "ranges"),
    [(-10, (0, None), None), (80, (None, 100), None), (0, (12, None), {"*": (12, 40)})],
    ids=["freezing point", "saturated percentage", "limit of the range"],
)
def test_readings_may_rest_on_a_natural_limit(shift, limits, ranges):
    train = quantise(TRAIN - TRAIN.mean() + 15 + shift).clip(*limits)
    swing = -40 if limits[0] is not None else 40
    later = (
        HEALTHY
        - HEALTHY.mean()
        + 15
        + shift
        + swing * np.sin(np.pi * np.arange(2000) / 2000)[:, None]
    )
    resting = quantise(later).clip(*limits)
    assert np.ptp(resting[900:1100]) == 0
    assert get_stuck(Node(train, ranges=ranges), resting) == []


def test_sensor_that_jumps_to_zero_is_stuck_until_its_repair(node, table):
    table[500:650, 6] = 0.0
    found = node.get_alarms(table)
    assert get_names(found) == [("offset", "c6"), ("stuck", "c6")]
    assert (found[1].size, found[1].cleared) == (pytest.approx(0, abs=1e-3), 650)


def test_intermittent_reading_is_missing_from_its_first_gap(node, table):
    table[500:600:2, 2] = np.nan
    (alarm,) = node.get_alarms(table)
    assert (alarm.cause, alarm.onset, alarm.cleared < 610) == ("missing", 500, True)


def test_broken_sensor_in_training_does_not_shorten_the_history_of_the_others(node):
    train = quantise(TRAIN)
    train[np.arange(len(train)) % 10 > 0, 9] = np.nan
    repeats = Node(train).model.detector_settings.stuck_repeats
    assert (repeats[:9] == node.model.detector_settings.stuck_repeats[:9]).all()
