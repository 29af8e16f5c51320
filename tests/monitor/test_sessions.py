"""What a real broker holds, repeats and refuses."""

import re
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from monitor.playback import DAY, START, Computer, Life, contents, open_receiver, seconds, wait
from monitor.rig import until
from pcanode.errors import UserError
from pcanode.monitor import receiver as real
from pcanode.monitor.inlets.broker import BrokerInlet
from pcanode.mqtt.broker import Broker, Connection
from pcanode.profile import mqtt as node_link

FLEET_PAGE = (Path(__file__).parents[2] / "docs" / "fleet.md").read_text("utf-8")


def test_a_monitor_on_a_backup_takes_nothing_from_the_original(rig, model_path, frames):
    broker = rig.broker()
    original, sender = rig.monitor(model_path, *broker.options), rig.bystander(broker)
    with (
        closing(sqlite3.connect(original.database)) as source,
        closing(sqlite3.connect(rig.folder / "copy.db")) as target,
    ):
        source.backup(target)
    original.stop()
    for frame in frames[:50]:
        sender.publish("pcanode/n1/frames", frame.raw)
    rig.monitor(*broker.options, "--db", rig.folder / "copy.db").says("is a copy")
    original.start()
    sender.publish("pcanode/n1/frames", b"".join(frame.raw for frame in frames[50:]))
    until(lambda: original.stored() == 3000)
    assert "taken over" not in broker.output and "already connected" not in broker.output


def test_a_database_keeps_its_name_at_the_broker_unless_it_is_copied(database):
    def name(path, **options):
        with real.open_receiver(Path(path), **options) as receiver:
            return receiver.store.setting("identity")

    first = name(database)
    assert name(database.rename("renamed.db")) == first
    shutil.copy("renamed.db", "backup.db")
    assert name(Path("backup.db").replace("renamed.db")) == first
    copy = shutil.copy("renamed.db", "copy.db")
    assert first != name(copy) == name(copy)
    assert name(copy, take_over=True) == name(copy) == first


def test_a_wrong_clock_an_absence_and_a_broker_that_repeats_itself(rig, model):
    broker = rig.broker(settings=["persistence true"])
    sender, computer = rig.bystander(broker), Computer(error=-40 * DAY, synchronised=False)
    lives = [Life(model, n, START + n * DAY, batch=48) for n in range(6)]
    database = Path("pcanode.db")

    def receive(receiver, inlet, frames):
        for sent, raw in frames:
            wait(receiver, sent)
            heard = receiver.nodes["n1"].heard if receiver.nodes else 0
            sender.publish("pcanode/n1/frames", raw)
            while not receiver.nodes or receiver.nodes["n1"].heard == heard:
                inlet._connection.step(0.1)  # and never a confirmation
        receiver.commit()

    with (
        open_receiver(database, computer) as receiver,
        closing(BrokerInlet(Broker.parse(broker.url), receiver)) as inlet,
    ):
        receiver.add_model(model)
        for life in lives:
            receive(receiver, inlet, life.until(life.start + DAY))
            computer.error, computer.synchronised = 0, True
    broker.stop()
    broker.start()
    list(life.until(START + 20 * DAY))
    computer.time, sender = START + 20 * DAY, rig.bystander(broker)
    with (
        open_receiver(database, computer) as receiver,
        closing(BrokerInlet(Broker.parse(broker.url), receiver)) as inlet,
    ):
        until(lambda: inlet.read() or len(inlet._owed) == 18)
        receive(receiver, inlet, life.until(START + 21 * DAY))
    readings, events = contents(database)
    true = [lives[boot].time(seq) for boot, seq in readings.select("boot", "seq").rows()]
    assert len(set(true)) == len(true) == 7 * 144
    assert np.abs(seconds(readings) - true).max() < 0.01 and not readings["time_uncertain"].sum()
    assert events.filter(event="gap")["size"].to_list() == [14 * 144]


def test_what_a_broker_does_not_keep_for_an_absent_or_a_new_monitor_is_counted(
    rig, model, model_path, healthy
):
    broker = rig.broker(settings=["max_queued_messages 10"])
    first = rig.monitor(model_path, *broker.options)
    node = rig.node(broker, model, healthy, period=0.001, link={"queue_bytes": 4096})
    watcher = rig.bystander(broker, "pcanode/n1/presence")
    until(first.stored)  # which spares the node its 30 s of waiting for a receipt
    first.stop()
    until(lambda: any(re.search(rb'"unconfirmed":\d{4}', text) for _, text in watcher.messages))
    first.start()
    late = rig.monitor(model_path, *broker.options)
    for monitor in (first, late):
        monitor.says("samples that it left to the broker")
    taken = node.finish()["samples"]
    for monitor in (first, late):
        until(lambda monitor=monitor: contents(monitor.database)[0]["seq"][-1] == taken - 1)
        monitor.stop()
        readings, events = contents(monitor.database)
        stored, lost = len(readings), int(events.filter(event="gap")["size"].sum())
        assert lost > 0 and stored + lost == taken
        assert monitor.output.endswith(f"{stored:,} samples of 1 node are stored, {lost:,} lost\n")


def test_frames_that_are_left_out_are_told_of_once_and_get_no_receipt(rig, frames):
    broker = rig.broker()
    monitor = rig.monitor(*broker.options)
    sender = rig.bystander(broker, "pcanode/+/receipts")
    for name in ("my tank", "my tank", "good"):
        sender.publish(f"pcanode/{name}/frames", b"T" * 13 + frames[0].raw)
    sender.publish("pcanode/other/frames", b'{"t": 21.5}')
    monitor.says("'other' sends messages that hold no frame")
    assert monitor.output.count("'my tank' cannot name a node") == 1
    assert {topic for topic, _ in until(lambda: sender.messages)} == {"pcanode/good/receipts"}


def test_a_connection_without_a_session_has_a_name_and_starts_clean(rig):
    broker = rig.broker()
    with closing(Connection(Broker.parse(broker.url), print)) as connection:
        connection.open()
    assert re.search(r" as pcanode-\w+ \(p5, c1,", broker.output)


def example(start):
    """The block of docs/fleet.md that begins so."""
    return re.search(rf"```\w*\n({re.escape(start)}.*?)```", FLEET_PAGE, re.DOTALL)[1]


@pytest.fixture
def documented(rig):
    """The page's broker, and its [link] table."""
    Path("secrets.toml").write_text(example("# secrets.toml"))
    login = tomllib.loads(example("# secrets.toml"))
    broker = rig.broker(
        tls=True,
        login=(login["mqtt_username"], login["mqtt_password"]),
        others=[("monitor", "..."), ("sensors", "...")],
        settings=example("persistence").splitlines(),
        access=example("# acl_file"),
    )
    link = tomllib.loads(example("# in the node's profile"))["link"]
    del link["kind"]
    return broker, {**link, "broker": broker.url, "ca": str(broker.ca)}


def test_the_example_in_the_docs(rig, documented, model, model_path, healthy, monkeypatch):
    broker, link = documented
    assert node_link.check(node_link.parse(link)).startswith("no monitor answers: start")
    with monkeypatch.context() as shell:
        for name, value in re.findall(r"(PCANODE_\w+)=(\S+)", example("PCANODE_MQTT_USERNAME")):
            shell.setenv(name, value)
        monitor = rig.monitor(model_path, *broker.options, "--home-assistant")
    until(lambda: node_link.check(node_link.parse(link)) is None)
    taken = rig.node(broker, model, healthy, name=link["name"]).finish()["samples"]
    assert monitor.stop() == 0
    assert monitor.output.endswith(f"{taken:,} samples of 1 node are stored, 0 lost\n")


def test_a_login_that_the_access_list_shuts_out_stops_the_deploy(documented, monkeypatch):
    _, link = documented
    monkeypatch.setenv("PCANODE_MQTT_USERNAME", "sensors")
    with pytest.raises(UserError, match="does not let this login write pcanode/tank/frames"):
        node_link.check(node_link.parse(link))
    assert "give it a name" in node_link.check(node_link.parse({**link, "name": ""}))


def test_a_login_that_can_send_but_hears_no_receipt_stops_the_deploy(rig, monkeypatch):
    monkeypatch.setattr("pcanode.mqtt.probe._RECEIPT_S", 0.1)
    monkeypatch.setattr("pcanode.mqtt.probe._ANSWER_S", 2)
    broker = rig.broker(access="topic write pcanode/#\n")
    with pytest.raises(UserError, match="does not let this login read pcanode/tank/receipts"):
        node_link.check(node_link.parse({"broker": broker.url, "name": "tank"}))
