"""The detector on arrays whose residuals are independent from sample to sample."""

import numpy as np
import pytest

from alarms.scenes import Node, get_names
from pcanode import alarms
from pcanode.reference import reference_array

TRAIN, HEALTHY = reference_array(1, 1000, 30_000)
RANDOM = np.random.default_rng(0).standard_normal((3000, 16))
FAULT = slice(500, 2500)


@pytest.fixture(scope="module")
def node():
    return Node(TRAIN, ranges={"c5": (-60, 60)})


@pytest.fixture
def table():
    return HEALTHY[:3000].copy()


def test_healthy_array_raises_no_alarm(node):
    assert not node.model.is_tracking
    assert node.get_alarms(HEALTHY) == []


@pytest.mark.parametrize(
    ("cause", "inject", "max_delay"),
    [
        ("offset", lambda x: x + 0.6, 30),
        ("offset", lambda x: x - 25, 6),
        ("noise", lambda x: x + 0.9 * RANDOM[FAULT, 0], 50),
        ("noise", lambda x: x.mean() + 1.25 * (x - x.mean()), 60),
        ("stuck", lambda x: x[0], 5),
        ("missing", lambda x: np.nan, 4),
        ("range", lambda x: 85, 4),
        ("range", lambda x: -1e30, 4),
    ],
)
def test_fault_is_raised_once_dated_and_cleared_once(node, table, cause, inject, max_delay):
    table[FAULT, 5] = inject(table[FAULT, 5])
    (alarm,) = node.get_alarms(table)
    assert (alarm.cause, alarm.channel) == (cause, "c5")
    assert 0 <= alarm.raised - FAULT.start <= max_delay
    assert alarm.onset == pytest.approx(FAULT.start, abs=max_delay // 3)
    assert 0 <= alarm.cleared - FAULT.stop <= 80


@pytest.mark.parametrize("size", [-3, 1.5, 40, 5000])
@pytest.mark.parametrize("channel", [0, 9, 15])
def test_offset_is_named_with_its_size(node, table, channel, size):
    table[500:, channel] += size
    (alarm,) = node.get_alarms(table[:700])
    assert alarm.channel == f"c{channel}"
    assert alarm.size == pytest.approx(size, abs=0.6, rel=0.01)


def test_both_engines_raise_the_same_alarms(node, table):
    table[100:200, 1] += 0.6
    table[150:400, 2] = 1e30
    table[300:350, 3] *= 1.5
    table[500:550, 4] = table[500, 4]
    fixed, ulab = (node.get_alarms(table[:700], engine) for engine in ("fixed", "ulab"))
    assert (get_names(fixed), len(fixed)) == (get_names(ulab), 4)
    for ours, theirs in zip(fixed, ulab, strict=True):
        assert (ours.raised, ours.cleared) == pytest.approx((theirs.raised, theirs.cleared), abs=4)


def test_filtered_noise_is_steady_and_raises_no_alarm():
    noise = np.random.default_rng(0).normal(0, 0.5, (21_000, 16))
    for row in range(1, len(noise)):
        noise[row] += 0.8 * noise[row - 1]
    table = 3 * HEALTHY[:21_000] @ np.linalg.pinv(TRAIN[:3]) @ TRAIN[:3] + noise
    node = Node(table[:1000])
    assert not node.model.is_tracking
    assert node.get_alarms(table[1000:]) == []


def test_slow_drift_is_found_while_it_is_small(node, table):
    table[500:, 2] += 0.01 * np.arange(2500)
    (alarm,) = node.get_alarms(table)
    assert (alarm.channel, alarm.raised < 600) == ("c2", True)


def test_smallest_fault_that_fit_promises_is_found(node):
    table = HEALTHY[:3400].copy()
    for channel, size in enumerate(alarms.smallest_faults(node.model)):
        table[200 * (channel + 1) :][:30, channel] += size
    assert len({alarm.channel for alarm in node.get_alarms(table) if alarm.raised % 200 < 30}) >= 14


def test_glitches_and_short_gaps_raise_no_alarm(node, table):
    table[100::200, 3] = table[101::200, 3] = 1e4
    table[150::200] = 1e30
    table[::17, 7] = np.nan
    assert node.get_alarms(table) == []


@pytest.mark.parametrize("dead", [np.nan, 0.0, 1e30, 1e4 * RANDOM[100:, 1], 9 + RANDOM[100:, 1]])
def test_second_fault_is_found_beside_a_dead_sensor(node, table, dead):
    table[100:, 4] = dead
    table[2000:, 11] += 0.7
    first, second = node.get_alarms(table)
    assert (first.channel, second.channel, second.cause) == ("c4", "c11", "offset")
    assert 0 <= second.raised - 2000 <= 30


def test_pin_is_on_while_any_alarm_is_active(node, table):
    table[100:600, 1] = np.nan
    table[500:800, 2] += 3
    assert node.pin(table[:1000])[[50, 300, 550, 700, 999]].tolist() == [0, 1, 1, 1, 0]


def test_jump_along_the_model_names_no_sensor(node, table):
    model = node.model
    table[500:600] += 15 * np.sqrt(model.variances[0]) * model.basis[0] * model.scale
    (alarm,) = node.get_alarms(table)
    assert (alarm.cause, alarm.onset, alarm.cleared < 620) == ("t2", 500, True)


def test_disturbance_of_every_sensor_raises_q_and_ends(node, table):
    table[500:600] += 0.6 * RANDOM[:100]
    found = node.get_alarms(table)
    assert get_names(found).count(("q", None)) == 1
    assert all(alarm.cleared for alarm in found)


def test_gross_fault_is_named_while_the_model_is_stale(node, table):
    table[200:] += np.resize([1, -1.1, -0.9], 16)
    named = {alarm.channel for alarm in node.get_alarms(table[:600]) if not alarm.cleared}
    channel = next(index for index in range(16) if f"c{index}" not in named)
    table[600:, channel] += 15
    assert len(named) >= 8
    assert get_names(node.get_alarms(table[:620])).count(("offset", f"c{channel}")) == 1


def test_season_outside_the_training_range_raises_no_alarm(node):
    model, table = node.model, HEALTHY[:9000].copy()
    season = np.interp(np.arange(9000), [500, 3000, 4000, 6000], [0, 10, 10, 0])
    table += np.outer(season * np.sqrt(model.variances[0]), model.basis[0] * model.scale)
    assert node.get_alarms(table) == []


def test_five_simultaneous_faults_are_all_named(node, table):
    table[500:, [1, 4, 7, 10, 13]] += [3, -4, 5, -6, 7]
    active = {alarm.channel for alarm in node.get_alarms(table) if not alarm.cleared}
    assert active == {"c1", "c4", "c7", "c10", "c13"}


def test_error_of_one_quantisation_step_raises_no_alarm(table):
    node = Node(TRAIN.round())
    table[500:, 3] += 0.9
    assert node.get_alarms(table.round()) == []
    table[500:, 3] += 1.1
    assert get_names(node.get_alarms(table.round())) == [("offset", "c3")]


def test_higher_false_alarm_rate_finds_smaller_faults(node):
    eager = Node(TRAIN, false_alarms=1e-3)
    assert (alarms.smallest_faults(eager.model) < alarms.smallest_faults(node.model)).all()
    assert 3 <= len(eager.get_alarms(HEALTHY)) <= 60
