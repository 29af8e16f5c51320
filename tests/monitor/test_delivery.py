"""From the firmware through Mosquitto into the database, while each part fails in turn."""

import json

import numpy as np
import polars as pl
import pytest

from monitor.rig import until
from pcanode.cli import main

QUICK = {"timeout_s": 2}


def exported(monitor, node="n1"):
    path = monitor.folder / f"{node}.parquet"
    assert main(["export", "--db", str(monitor.database), "--node", node, "-o", str(path)]) == 0
    return pl.read_parquet(path)


def assert_all_accounted_for(monitor, report, model, table):
    stored = exported(monitor)
    seq = stored["seq"].to_numpy()
    assert np.all(np.diff(seq) > 0)
    assert len(seq) + report["dropped"] == report["samples"]
    error = stored[:, 2:-3].to_numpy() - table[seq % len(table)]
    assert np.all(np.abs(error) <= model.tolerance)


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_broker_and_receiver_fail_and_every_sample_is_stored_once(
    rig, model, model_path, healthy, tls
):
    broker = rig.broker(tls=tls)
    monitor = rig.monitor(model_path, *broker.options)
    node = rig.node(broker, model, healthy, link={"queue_bytes": 1 << 18}, mqtt=QUICK)

    def catches_up():
        goal = node.report()["samples"] + 1
        until(lambda: monitor.stored() >= goal)

    catches_up()
    monitor.kill()
    node.take(300)
    broker.kill()  # with messages that it has acknowledged, and the receiver's session
    node.take(300)
    broker.start()
    node.take(500)
    monitor.start()
    catches_up()

    broker.freeze()
    node.take(2500)  # long enough to give it up, and to wait on a silent one anew
    broker.thaw()
    catches_up()

    monitor.kill()
    monitor.start()
    catches_up()

    report = node.finish()
    assert report["dropped"] == 0
    assert_all_accounted_for(monitor, report, model, healthy)


def test_what_overflows_in_an_outage_is_counted_and_alarms_still_arrive(
    rig, model, model_path, healthy
):
    table = np.vstack([healthy] * 20)
    table[4000:4300, 5] += 3
    broker = rig.broker()
    monitor = rig.monitor(model_path, *broker.options)
    node = rig.node(broker, model, table, period=0.001, link={"queue_bytes": 4096})
    until(monitor.stored)
    broker.kill()
    until(lambda: node.report()["dropped"] and node.report()["samples"] > 4500)
    before = monitor.stored()
    broker.start()
    until(lambda: monitor.stored() > before + 2000)
    report = node.finish()
    assert_all_accounted_for(monitor, report, model, table)
    monitor.says("ALARM n1: c5 reads")
    monitor.says("samples while its link was behind")


def test_the_broker_holds_more_than_the_node_can_while_the_receiver_is_away(
    rig, model, model_path, healthy
):
    broker = rig.broker()
    monitor = rig.monitor(model_path, *broker.options)
    node = rig.node(broker, model, healthy, link={"queue_bytes": 8192})
    watcher = rig.bystander(broker, "pcanode/n1/receipts")
    until(lambda: monitor.stored() and len(watcher.messages) >= 3)
    monitor.kill()
    until(lambda: node.report()["unconfirmed"] > 1500)
    monitor.start()
    report = node.finish()
    assert report["dropped"] == 0
    assert_all_accounted_for(monitor, report, model, healthy)


def test_one_connection_outlasts_its_packet_ids(rig, model, model_path, healthy):
    broker = rig.broker(settings=["set_tcp_nodelay true"])
    monitor = rig.monitor(model_path, *broker.options)
    near_their_end = (
        "from node.links.mqtt.client import Client\n"
        "subscribe = Client.subscribe\n"
        "Client.subscribe = lambda c, t: setattr(c, '_last_id', 65_000) or subscribe(c, t)\n"
    )
    one_a_message = {"frames": {"batch": 1}, "mqtt": {"message_bytes": 1}}
    node = rig.node(
        broker,
        model,
        healthy,
        period=0,
        samples=5000,
        prelude=near_their_end,
        link={"queue_bytes": 1 << 22},
        **one_a_message,
    )
    node.process.wait(300)
    assert monitor.stored() == 5000
    assert broker.output.count("as pcanode-n1 ") == 1  # on one connection


def test_the_will_marks_a_dead_node_offline(rig, model, model_path, healthy):
    broker = rig.broker()
    monitor = rig.monitor(model_path, *broker.options)
    node = rig.node(broker, model, healthy)
    monitor.says("n1: is online")
    node.kill()
    monitor.says("n1: is offline")
    late = rig.bystander(broker, "pcanode/n1/presence")
    assert json.loads(until(lambda: late.messages)[0][1]) == {"online": False}


def test_garbage_on_one_topic_harms_no_other_node(rig, model, model_path, healthy, frames):
    broker = rig.broker()
    monitor = rig.monitor(model_path, *broker.options)
    node = rig.node(broker, model, healthy)
    other = rig.bystander(broker)
    random = np.random.default_rng(0)
    first = frames[0].raw
    other.publish("pcanode/broken/frames", first)
    junk = [b"", b"T", first[:-1], first[:1] * 60_000, random.bytes(60_000), random.bytes(5 << 20)]
    for payload in [*junk, b"[" * 50_000, b'{"online": 3}', b"[]"]:
        for topic in ("broken/frames", "broken/presence", "<b>/frames", "n1/receipts", "n1/record"):
            other.publish(f"pcanode/{topic}", payload[:60_000] if "n1" in topic else payload)
    other.publish("pcanode/broken/frames", b"".join(frame.raw for frame in frames))
    until(lambda: monitor.stored("broken") == 3000)
    report = node.finish()
    assert report["dropped"] == 0
    assert_all_accounted_for(monitor, report, model, healthy)
    assert monitor.stop() == 0
    assert "lost the broker" not in monitor.output
    assert "of 2 nodes" in monitor.output


def test_receivers_divide_the_nodes_by_topic_or_by_name(rig, model, model_path, healthy):
    broker = rig.broker()
    hall = rig.monitor(model_path, *broker.options, "--topic", "pcanode/hall")
    chosen = rig.monitor(model_path, *broker.options, "--node", "n2")
    rig.node(broker, model, healthy, name="n1", link={"topic": "pcanode/hall"})
    rig.node(broker, model, healthy, name="n2")
    rig.node(broker, model, healthy, name="n3").take(500)
    until(lambda: hall.stored("n1") and chosen.stored("n2"))
    for monitor in (hall, chosen):
        monitor.stop()
        assert "of 1 node are" in monitor.output
