"""The detector on arrays whose sensors wander against each other, as real ones do."""

import json

import numpy as np
import pytest

import pcanode
from alarms.scenes import RARELY, Node, drifting_array, get_names
from overflow import model_files
from pcanode import alarms
from pcanode.logs import open_log
from pcanode.reference import reference_array
from pcanode.simulation import runtimes, simulate

TRAIN, HEALTHY = drifting_array(0, 4000, 3000)
SEASON = np.outer(np.linspace(0, 1, 3000), np.random.default_rng(1).normal(0, 6, 10))


@pytest.fixture(scope="module")
def node():
    return Node(TRAIN)


@pytest.fixture
def table():
    return HEALTHY.copy()


def read_lake(shared_data, name):
    log = open_log(shared_data / "arrays" / name, columns=["wtr_*"])
    table = np.vstack(list(log.blocks()))
    return table[np.isfinite(table).all(axis=1)]


def test_baseline_is_chosen_from_the_log_unless_it_is_given():
    (steady,) = reference_array(0, 600)
    assert pcanode.fit(TRAIN).is_tracking and pcanode.fit(steady, baseline="tracking").is_tracking
    assert not pcanode.fit(TRAIN, baseline="fixed").is_tracking
    assert not pcanode.fit(TRAIN, limit="percentile").is_tracking
    assert pcanode.fit(TRAIN, limit="percentile", baseline="tracking").is_tracking
    with pytest.raises(pcanode.UserError, match="--baseline must be one of"):
        pcanode.fit(steady, baseline="tracked")


def test_new_season_is_not_flagged_and_a_step_in_it_is_named(node, table):
    table += SEASON
    assert (node.model.q(table) > node.model.q_limit).mean() > 0.9
    assert node.model.flag_samples(table).mean() < 0.02
    table[2800:2820, 7] += 2
    (alarm,) = node.get_alarms(table)
    assert (alarm.channel, alarm.onset, alarm.raised) == ("c7", 2800, 2803)


@pytest.fixture
def eventful(table):
    table += SEASON
    table[300:340, 1] += 0.3
    table[600:900, 2] -= 500
    table[1200:1500, 3] += 20 * np.random.default_rng(0).standard_normal(300)
    return table


@pytest.mark.parametrize("engine", ["fixed", "ulab"])
def test_host_has_the_nodes_q_and_flag_even_with_gaps(node, eventful, engine):
    eventful[2000:2300, 4] = eventful[2100::7, 5] = np.nan
    trace = simulate(node.model, eventful, engine)[1]
    q, limits = node.model.measure_q(eventful)
    assert np.quantile(np.abs(trace.q - q) / np.maximum(q, limits), 0.99) < 0.05
    assert (trace.q_alarm != (q > limits)).mean() < 0.002 and (q > limits).sum() > 150


@pytest.mark.parametrize("get_runtime", [runtimes.with_ulab, runtimes.unix])
def test_pca_project_has_the_nodes_flag(node, eventful, get_runtime, tmp_path):
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, eventful.tolist())))
    script = """
import json
import model
from node.pca import PCA

pca = PCA(model)
for line in open("rows"):
    assert pca.project([float("nan")] * 10)[2]
    print(int(pca.project(json.loads(line))[2]))
"""
    flags = np.array(get_runtime().run(model_files(node.model), script, tmp_path).split(), int)
    assert (flags != simulate(node.model, eventful)[1].q_alarm).mean() < 0.002


@pytest.mark.parametrize("engine", ["fixed", "ulab"])
@pytest.mark.parametrize(("size", "stop"), [(-2, 525), (4, 2500), (-3000, 2500)])
def test_step_is_named_with_its_size_until_its_repair(node, table, engine, size, stop):
    table[500:stop, 6] += size
    (alarm,) = node.get_alarms(table, engine)
    assert (alarm.cause, alarm.channel, alarm.onset, alarm.raised) == ("offset", "c6", 500, 503)
    assert alarm.size == pytest.approx(size, rel=0.05)
    assert alarm.cleared == stop + 7


def test_step_back_is_a_repair_however_far_the_level_has_wandered(node, table):
    table[:, 6] += np.linspace(0, 9, 3000)
    table[500:2500, 6] += 3
    assert [(alarm.raised, alarm.cleared) for alarm in node.get_alarms(table)] == [(503, 2507)]


def test_step_that_fades_ends_by_its_level(node, table):
    table[500:1500, 6] += np.linspace(5, 0, 1000)
    (alarm,) = node.get_alarms(table)
    assert alarm.cleared == pytest.approx(1000, abs=50)


def test_step_to_the_other_side_stays_in_alarm(node, table):
    table[500:800, 6] += 2
    table[800:1200, 6] -= 5
    assert np.flatnonzero(np.diff(node.pin(table))).tolist() == [502, 1206]


def test_sudden_end_of_a_gradual_fault_raises_no_alarm(node, table):
    table[:2000, 6] -= np.linspace(0, 4, 2000)
    assert node.get_alarms(table) == []


def test_step_is_remembered_through_a_gap(node, table):
    table[500:, 6] += 8
    table[600:700, 6] = np.nan
    offset = ("offset", pytest.approx(8, abs=0.3))
    found = [(alarm.cause, alarm.size) for alarm in node.get_alarms(table)]
    assert found == [offset, ("missing", None), offset]
    assert node.pin(table)[503:].all()


def test_spike_beside_a_missing_reading_raises_no_alarm(node, table):
    table[500, 6], table[501, 6] = np.nan, 30
    assert node.get_alarms(table + SEASON) == []


@pytest.mark.parametrize("interval", [0, 100])
def test_several_steps_are_all_held_until_their_repairs(node, table, interval):
    for index, size in enumerate([300, 40, -6, 1]):
        table[500 + interval * index : 2000 + 100 * index, 2 * index] += size
    found = [(alarm.channel, alarm.cleared) for alarm in node.get_alarms(table) if alarm.channel]
    assert found == [(f"c{2 * index}", 2007 + 100 * index) for index in range(4)]


def test_jump_of_every_sensor_raises_q_and_becomes_the_baseline(node, table):
    table[500:] += np.resize([1, -1], 10)
    (alarm,) = node.get_alarms(table)
    assert (alarm.cause, alarm.onset, alarm.cleared) == ("q", 500, 543)


def test_channels_that_become_busier_leave_no_lasting_alarm(node, table):
    table[500:, 2:5] += np.random.default_rng(0).normal(0, 0.3, (2500, 3))
    assert not node.pin(table)[1000:].any()


@pytest.mark.parametrize("length", [1, 2, 3])
def test_glitch_raises_no_alarm_even_at_boot(node, table, length):
    table[:length, 1] = table[500 : 500 + length, 1] = 85
    assert node.get_alarms(table) == []


@pytest.mark.parametrize(("dead", "cause"), [(np.nan, "missing"), (1e30, "range"), (None, "stuck")])
def test_second_fault_is_found_beside_a_dead_sensor(node, table, dead, cause):
    table[300:2500, 4] = table[299, 4] if dead is None else dead
    table[1500:1520, 5] += 4
    found = node.get_alarms(table)
    assert get_names(found) == [(cause, "c4"), ("offset", "c5")]
    assert all(alarm.cleared for alarm in found)


@pytest.mark.parametrize("rate", [None, RARELY])
def test_smallest_fault_that_fit_promises_is_found(rate):
    train, table = drifting_array(0, 4000, 10_100)
    node, sizes = Node(train, false_alarms=rate), np.zeros_like(table)
    for channel, size in enumerate(alarms.smallest_faults(node.model)):
        sizes[1000 * (channel + 1) :][:20, channel] = size
    assert len({alarm.channel for alarm in node.get_alarms(table + sizes)} - {None}) >= 8
    assert node.get_alarms(table + sizes / 3) == []


@pytest.mark.parametrize("rows", [slice(300), slice(0, 3000, 12)])
def test_short_or_sparse_log_of_a_lake_is_tracked(shared_data, rows):
    assert pcanode.fit(read_lake(shared_data, "sparkling.wtr")[rows]).is_tracking


@pytest.mark.parametrize("name", ["mendota.wtr", "sparkling.wtr"])
def test_lake_is_seldom_flagged_and_none_of_its_coarse_probes_is_stuck(shared_data, name):
    train, test = np.array_split(read_lake(shared_data, name), 2)
    node = Node(train)
    causes = [alarm.cause for alarm in node.get_alarms(test)]
    assert "stuck" not in causes and len(causes) <= 1.5 * len(test) / 1000
    assert node.model.flag_samples(test).mean() < 0.02
