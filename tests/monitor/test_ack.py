"""`pcanode ack`, from the command to the verdict and to the node."""

import json
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pcanode
from monitor.playback import START, contents, deliver, open_receiver
from monitor.rig import until
from monitor.test_golden import GOLDEN
from monitor.test_refit import PROFILE, SOURCE, deploy
from pcanode import alarms, wire
from pcanode.cli import main
from pcanode.monitor.store import Stream, open_store
from pcanode.monitor.store.database import sole_use
from pcanode.monitor.web.history import History

DATABASE = Path("pcanode.db")
NOTE = "=1+1 <b>'Ünal'</b>; {x}"


@pytest.fixture
def ack(monkeypatch, capsys):
    def run(seq, *arguments):
        """Acknowledge as the node takes that sample."""
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: START + seq / 10)
            assert main(["ack", *arguments]) == 0
        return capsys.readouterr().out

    return run


def stepped(lake, later=10):
    """Frames before and after row 1000. c6 reads 10 high from row 500, and `later` from 2000."""
    table = lake[1][:3000].copy()
    table[500:2000, 6] += 10
    table[2000:, 6] += later
    frames = wire.Splitter().feed(lake[0].frames(table, period=0.1))
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(lake[0].model)
        deliver(receiver, [frame for frame in frames if frame.seq < 1000])
    return [frame for frame in frames if frame.seq >= 1000]


def failed():
    assert main(["export", "--flags", "-o", "a.csv"]) == 0
    return pl.read_csv("a.csv").filter(pl.col("c6 flag") != 1)["seq"].to_list()


def test_seen_leaves_the_verdict_with_its_note_everywhere(lake, ack):
    rest = stepped(lake)
    with open_receiver(DATABASE) as receiver:
        receiver.commit()
        [alarm] = receiver.summaries["n1"].standing
        assert alarm.size == pytest.approx(10, abs=0.3)
        verdict = f"c6 reads {alarm.size:.2g} high (seen: {NOTE})"
        assert ack(1030, "c6", "Seen", "--note", f" {NOTE}\n") == f"Noted. n1: {verdict}\n"
        assert [item.text for item in deliver(receiver, rest)] == [
            f"the trouble with c6 has been seen: {NOTE}"
        ]
    with open_receiver(DATABASE) as receiver:
        [episode] = History(receiver.store, "n1").entries(0, "", None)["standing"]
        assert receiver.summaries["n1"].standing_words() == [verdict]
        assert receiver.commit() == []
    assert (episode["state"], episode["ack"], episode["note"]) == ("alarm", "seen", NOTE)
    assert main(["export", "--events", "events.csv"]) == 0
    last = pl.read_csv("events.csv").select("time", "event", "cause", "channel", "note").row(-1)
    assert last == ("2027-01-15T08:01:43.000Z", "ack", "seen", "c6", f"'{NOTE}")
    assert failed() == list(range(500, 3000))


@pytest.mark.parametrize("reason", ["replaced", "real"])
def test_the_verdict_ends_for_good_and_a_later_fault_is_found(lake, ack, reason):
    rest = stepped(lake, later=20)
    stored_end = next(frame.seq for frame in rest if frame.samples)
    flagged = range(500, stored_end) if reason == "replaced" else []
    said = ack(1030, "c6", reason)
    assert "c6 is trusted" in said and "its link takes no input" in said
    assert failed() == list(flagged)
    with open_receiver(DATABASE) as receiver:
        news = deliver(receiver, rest)
    assert [item.details["event"] for item in news][:3] == ["ack", "clear", "alarm"]
    ack_seq = news[0].details["seq"]
    assert ack_seq == pytest.approx(1030, abs=1)
    assert failed() == [*(range(500, ack_seq) if flagged else []), *range(2000, 3000)]


def test_it_counts_from_its_own_time_and_not_from_the_last_frame_that_was_stored(lake, ack):
    rest = stepped(lake, later=0)
    ack(2100, "c6", "replaced")  # the monitor is off, and the broker holds the frames
    with open_receiver(DATABASE) as receiver:
        for frame in rest:
            deliver(receiver, [frame])
        assert receiver.summaries["n1"].standing == ()
    assert contents(DATABASE)[1]["event"].to_list().count("alarm") == 1
    assert (failed()[0], failed()[-1]) == (500, pytest.approx(2000, abs=8))


def test_a_dead_sensor_stays_dead_and_an_ack_long_after_its_last_frame_is_exported(database, ack):
    said = ack(1_000_000, "<b>c0</b>", "replaced")
    assert "<b>c0</b> gives no reading" in said and "refit" in said
    assert main(["export", "--from", "2027-01-16T00:00Z", "--events", "a.csv"]) == 0
    assert pl.read_csv("a.csv")["event"].to_list() == ["ack"]


def test_a_database_of_0_1_0_is_upgraded_but_not_under_its_monitor(ack, capsys):
    shutil.copy(GOLDEN / "version-1.db", DATABASE)
    with sole_use(DATABASE):
        assert main(["ack", "c", "seen"]) == 1
    assert "another monitor" in capsys.readouterr().err
    assert DATABASE.read_bytes() == (GOLDEN / "version-1.db").read_bytes()
    assert "c gives no reading (seen)" in ack(1000, "c", "seen")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("c55 real", "name one of <b>c0</b>, =c1"),
        ("c5 seen", "nothing stands against c5"),
        ("c5 real --node n2", "--node: n1"),
        ("c5 real --db none.db", "no database none.db"),
        ("c5 real --db notes.txt", "not a database"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(database, capsys, arguments, advice):
    Path("notes.txt").write_text("some notes " * 100)
    assert main(["ack", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert advice in line
    assert "ack" not in contents(database)[1]["event"]


def test_a_node_that_was_offline_obeys_once_and_only_for_its_own_model(
    rig, model, model_path, healthy, capsys
):
    broker = rig.broker()
    monitor = rig.monitor(model_path, *broker.options)
    node = rig.node(broker, model, healthy)
    until(monitor.stored)
    node.kill()
    monitor.kill()
    assert main(["ack", "c5", "real", "--db", str(monitor.database)]) == 0
    assert "passes it on" in capsys.readouterr().out
    watcher = rig.bystander(broker, "pcanode/n1/acks/+")
    monitor.start()
    [(topic, request)] = until(lambda: watcher.messages[:1])
    node.start()
    monitor.says("n1: has received the acknowledgement of c5")
    until(lambda: node.report().get("accepted") == [5])
    node.kill()

    others = [b"%d 5" % (model.model_id ^ 1), b"%d 16" % model.model_id, b"\xff", b"1 2 3"]
    messages = {topic: request} | {f"pcanode/n1/acks/{n:08}": m for n, m in enumerate(others)}
    for name, payload in messages.items():
        watcher.client.publish(name, payload, qos=1, retain=True).wait_for_publish(30)
    until(lambda: watcher.heard(name))
    node.start()
    until(lambda: all(watcher.heard(name)[-1] == b"" for name in messages))
    assert node.finish()["accepted"] == []


def test_a_deployed_node_and_home_assistant_follow(rig, lake, tmp_path):
    model, broker = lake[0].model, rig.broker()
    table = np.vstack([lake[1], lake[1][::-1]] * 5)
    table[300:, 6] += 10
    np.savetxt("lake.txt", table, "%.3f")
    Path("season.py").write_text(SOURCE.format(path=tmp_path / "lake.txt"))
    Path("node.toml").write_text(PROFILE.format(channels=list(model.channels), url=broker.url))
    pcanode.save(model, "model.py")
    monitor = rig.monitor(tmp_path / "model.py", *broker.options, "--home-assistant")
    assistant = rig.bystander(broker, "pcanode/n1/state")

    def status():
        return [json.loads(state)["status"] for state in assistant.heard("pcanode/n1/state")[-1:]]

    def stands_on_the_node():
        with open_store(monitor.database) as store:
            [last] = store.last_frames(store.boots("n1")[-1], Stream.ALARMS, 1)
        return alarms.read_frame(model, last.seq, last.frame.payload)[6]

    deploy(rig, "model.py")
    monitor.says("ALARM n1: c6 reads 10 high")
    assert main(["ack", "c6", "seen", "--note", "ordered", "--db", str(monitor.database)]) == 0
    until(lambda: status() == ["c6 reads 10 high (seen: ordered)"])
    assert stands_on_the_node()
    assert main(["ack", "c6", "real", "--db", str(monitor.database)]) == 0
    until(lambda: status() == ["healthy"] and not stands_on_the_node())
