"""The firmware, a strict model of its modem, and the way from the uplinks back to readings."""

import random

import numpy as np
import pytest

import pcanode
from alarms.scenes import story
from battery.field import START, live, published, wired
from monitor.rig import Rig, until
from pcanode import wire
from pcanode.errors import UserError
from pcanode.profile import lorawan
from pcanode.wire.lorawan import UplinkFile

HOUR, DAY = 3600, 86_400
PERIOD = 1800
LIGHT = {"sleep": "light"}


def received(model, uplinks):
    return wire.Decoder(model, reorder=wire.REORDER).finish(
        map(wire.parse, UplinkFile(model, uplinks).frames)
    )


def assert_true_to(table, block, at_least):
    np.testing.assert_allclose(block.readings, table[block.seq], atol=0.11)
    assert len(set(block.seq.tolist())) == len(block) >= at_least * len(table)


@pytest.fixture(scope="module")
def shipped(model, faulty, tmp_path_factory):
    """The shipped profile in deep sleep, for long enough that its battery runs low."""
    battery = np.linspace(3.7, 3.2, 250)
    return live(
        tmp_path_factory.mktemp("shipped"), wired(period=PERIOD), model, faulty[:250], battery
    )


def test_every_sample_arrives_with_its_time_and_each_fault_is_named(shipped, model, faulty):
    decoded = received(model, shipped.uplinks)
    assert_true_to(faulty[:250], decoded.block, at_least=0.97)
    np.testing.assert_allclose(np.diff(decoded.block.uptime) / 1000, PERIOD, atol=12)
    assert story(decoded.events) == [
        ("alarm", "offset", "probe 5"),
        ("clear", "offset", "probe 5"),
        ("alarm", "missing", "probe 2"),
    ]
    assert [status.battery_low for status in decoded.statuses] == [False, True]
    first_sample = next(uplink for uplink in shipped.uplinks if uplink.port == 1)
    assert first_sample.time - START < 30


def test_the_board_sleeps_while_the_modem_works_and_writes_flash_once_a_batch(shipped):
    assert shipped.seconds["awake"] < 30 + 1.0 * shipped.wakings + 0.6 * len(shipped.log)
    assert shipped.writes.count("pcanode-sleep.bin") == shipped.pipeline_loads < shipped.wakings / 4


def test_an_alarm_leaves_at_once(shipped, model):
    alarm = received(model, shipped.uplinks).events[0]
    sent = next(uplink for uplink in shipped.uplinks if uplink.port == 130)
    assert 0 < sent.time - START - PERIOD * alarm.seq < 3


@pytest.mark.parametrize("server", ["ttn", "chirpstack"])
def test_the_monitor_names_the_fault_across_its_own_restart(server, shipped, model, tmp_path):
    pcanode.save(model, tmp_path / "model.py")
    name = "lake" if server == "ttn" else "70b3d57ed0000001"
    messages = list(published(server, shipped.uplinks))[1:]  # without the status that opens
    before, total = (
        len(received(model, uplinks).block) for uplinks in (shipped.uplinks[:9], shipped.uplinks)
    )
    with Rig(tmp_path) as rig:
        broker = rig.broker()
        monitor = rig.monitor(tmp_path / "model.py", *broker.options, "--lorawan", server)
        network = rig.bystander(broker)
        network.publish(messages[0][0], b"\x0a\x24 protobuf")
        for message in messages[:8]:
            network.publish(*message)
        monitor.says("not JSON")
        until(lambda: monitor.stored(name) == before)
        assert monitor.stop() == 0
        monitor.start()
        for message in messages[6:]:
            network.publish(*message)
        monitor.says("probe 5 reads 3 degC high")
        monitor.says("probe 2")
        monitor.says("low battery")
        until(lambda: monitor.stored(name) == total)
        assert "restarted" not in monitor.output


def test_the_tolerance_holds_as_the_limit_changes_and_uplinks_are_lost(model, faulty, tmp_path):
    rates = [(n * 9 * HOUR, rate) for n, rate in enumerate([3, 0, 1, 3, 1, 0, 2, 0, 3, 3, 0])]
    wiring = wired({"region": "US915", "batch": 128, "airtime": "1 h"}, LIGHT)
    life = live(tmp_path, wiring, model, faulty, rates=rates, commands=range(0, 5 * DAY, 20_000))
    sizes = {len(uplink.payload) for uplink in life.uplinks}
    assert 11 in sizes
    assert max(sizes) > 53
    assert any(uplink.port > 132 for uplink in life.uplinks)  # a part
    assert_true_to(faulty, received(model, life.uplinks).block, at_least=0.97)
    for seed in range(5):
        chance = random.Random(seed).random
        kept = [u for u in life.uplinks if chance() > 0.2 for _ in range(1 + (chance() < 0.1))]
        decoded = received(model, kept)
        assert_true_to(faulty, decoded.block, at_least=0.1)  # a long frame needs all its parts
        lost = sum(event.samples for event in decoded.events if event.event == "gap")
        assert lost == np.ptp(decoded.block.seq) + 1 - len(decoded.block)


def test_at_the_slowest_rate_frames_grow_to_keep_the_budget(model, array, tmp_path):
    life = live(tmp_path, wired(power=LIGHT), model, array[1], rates=[(0, 0)], duty_cycle=True)
    assert 15 < life.most_airtime(DAY) <= 30
    block = received(model, life.uplinks).block
    assert_true_to(array[1], block, at_least=0.9)
    assert (np.diff(block.seq) == 1).all()


def test_a_node_that_samples_too_fast_keeps_the_law_and_counts_its_losses(model, faulty, tmp_path):
    wiring = wired({"airtime": "1 h", "queue_bytes": 256, "batch": 1}, LIGHT, period="5 s")
    table = np.tile(faulty, (3, 1))
    life = live(tmp_path, wiring, model, table, rates=[(0, 0)])
    assert 30 < life.most_airtime(HOUR) <= 36
    decoded = received(model, life.uplinks)
    assert_true_to(table, decoded.block, at_least=0.01)
    assert "gap" in [event.event for event in decoded.events]


def test_samples_wait_for_a_gateway_and_a_modem_that_was_reset(model, array, tmp_path):
    table = array[1][:200]
    life = live(tmp_path, wired(power=LIGHT), model, table, gateway_at=5 * HOUR, resets=[DAY])
    assert {*life.printed} == {
        "pcanode: no network lets it join: check its keys, region and antenna"
    }
    assert len({uplink.address for uplink in life.uplinks}) == 2
    assert len(life.log) - len(life.uplinks) < 15  # join requests
    decoded = received(model, life.uplinks)
    assert_true_to(table, decoded.block, at_least=0.97)
    assert not decoded.events


def test_a_dead_modem_is_named_and_does_not_drain_the_battery(model, array, tmp_path):
    life = live(tmp_path, wired(power=LIGHT), model, array[1][:144], is_dead=True)
    assert "the modem does not answer" in life.printed[0]
    assert life.seconds["awake"] < 100
    assert life.writes == ["pcanode-link.txt"]


def test_keys_may_be_pasted_as_a_console_shows_them(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PCANODE_LORAWAN_DEV_EUI", "0x70, 0xB3, 0xD5, 0x7E, 0xD0, 0x00, 0x00, 0x0a")
    monkeypatch.setenv("PCANODE_LORAWAN_APP_KEY", "a5 " * 16)
    assert lorawan.keys() == ("70B3D57ED000000A", "0" * 16, "A5" * 16)
    monkeypatch.setenv("PCANODE_LORAWAN_APP_KEY", "C0FFEE")
    with pytest.raises(UserError, match="32 hexadecimal digits") as refusal:
        lorawan.keys()
    assert "C0FFEE" not in str(refusal.value)
