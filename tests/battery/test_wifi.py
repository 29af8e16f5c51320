"""A node that sleeps between its connections to a real Mosquitto."""

import sys
from dataclasses import replace

import pytest

import pcanode
from battery.field import live, wired
from monitor.rig import Process, Rig, until
from pcanode.monitor.store import open_store
from pcanode.updates import keys


@pytest.mark.parametrize("sleep", ["light", "deep"])
def test_every_batch_and_the_alarm_arrive_and_the_node_is_never_offline(
    tmp_path, monkeypatch, model, faulty, sleep
):
    monkeypatch.setenv("PCANODE_WIFI_SSID", "home")
    table = faulty[:65].copy()
    table[40:, 5] += 3
    with Rig(tmp_path) as rig:
        broker = rig.broker()
        pcanode.save(model, tmp_path / "model.py")
        monitor = rig.monitor(tmp_path / "model.py", *broker.options)
        link = {"kind": "mqtt", "broker": broker.url, "name": "n1", "batch": 20}
        wiring = wired(link, {"sleep": sleep, "listen": 1}, period=60)
        life = live(tmp_path / "board", wiring, model, table)
        monitor.says("ALARM n1: probe 5 reads")
        assert monitor.stored() == 64  # the alarm ends a frame with sample 43
        assert "offline" not in monitor.output and "restarted" not in monitor.output
        assert broker.output.count("as pcanode-n1 ") == 5  # the first sample, 3 batches, 1 alarm
    assert life.seconds[sleep] > 0.9 * 60 * len(table)


def test_a_new_model_waits_for_a_deep_sleeper_and_outlasts_its_sleep(
    tmp_path, monkeypatch, model, faulty
):
    monkeypatch.setenv("PCANODE_WIFI_SSID", "home")
    new = replace(model, q_limit=1.1 * model.q_limit)
    for name, each in (("old.py", model), ("new.py", new)):
        pcanode.save(each, tmp_path / name)
    with Rig(tmp_path) as rig:
        broker = rig.broker()
        monitor = rig.monitor(tmp_path / "old.py", *broker.options)
        watcher = rig.bystander(broker, "pcanode/n1/update")
        watcher.client.publish("pcanode/n1/presence", '{"online":true}', retain=True)
        words = ["deploy", tmp_path / "new.py", "--node", "n1", "--any-rate", *broker.options]
        deploy = Process([sys.executable, "-m", "pcanode", *words], tmp_path / "deploy")
        rig.callback(deploy.kill)
        until(lambda: watcher.messages)
        link = {"kind": "mqtt", "broker": broker.url, "name": "n1", "batch": 20}
        wiring = wired(link, {"sleep": "deep", "listen": 1}, period=60)
        life = live(tmp_path / "board", wiring, model, faulty[:50], updates=keys.for_deploy(wiring))
        assert deploy.process.wait(60) == 0, deploy.output
        assert life.wakings > 45
        until(lambda: monitor.stored() > 40)
        with open_store(monitor.database) as store:
            assert [boot.model_id for boot in store.boots("n1")] == [model.model_id, new.model_id]
