"""A fault, a power cut and the repair give one alarm, and the pin follows it."""

import numpy as np
import pytest

from alarms.scenes import Node, drifting_array
from pcanode.reference import reference_array


@pytest.fixture(scope="module", params=[reference_array, drifting_array])
def scene(request):
    train, table = request.param(1, 3000, 1500)
    return Node(train), table


@pytest.mark.parametrize(
    ("cause", "inject"),
    [
        ("offset", lambda x: x + 10),
        ("stuck", lambda x: x[0]),
        ("missing", lambda x: np.nan),
    ],
)
def test_alarm_survives_a_power_cut(scene, cause, inject):
    node, table = scene[0], scene[1].copy()
    table[300:1000, 5] = inject(table[300:1000, 5])
    (alarm,) = (alarm for alarm in node.get_alarms(table, restart_at=600) if alarm.channel)
    assert (alarm.cause, alarm.channel) == (cause, "c5")
    pin = node.pin(table, restart_at=600)
    assert pin[350:1000].all()
    assert not pin[1080:].any()


def test_noise_alarm_survives_a_power_cut():
    train, table = reference_array(1, 3000, 1500)
    table[300:1000, 5] += np.resize([1, -1, 0.9, -1.1], 700)
    (alarm,) = Node(train).get_alarms(table, restart_at=600)
    assert (alarm.cause, alarm.channel, 1000 < alarm.cleared < 1080) == ("noise", "c5", True)


def test_repair_while_the_node_was_off_ends_the_alarm(scene):
    node, table = scene[0], scene[1].copy()
    table[300:600, 5] += 10
    (alarm,) = node.get_alarms(table, restart_at=600)
    assert 600 < alarm.cleared < 680


def test_two_alarms_survive_a_power_cut(scene):
    node, table = scene[0], scene[1].copy()
    table[200:1200, 5] += 3
    table[400:1000, 6] += 60
    found = node.get_alarms(table, restart_at=600)
    assert [alarm.cleared // 100 for alarm in found] == [12, 10]
