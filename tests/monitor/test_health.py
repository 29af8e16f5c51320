"""One verdict a sensor, which is that of `decode`, whatever befalls the frames and the monitor."""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pcanode
from monitor.playback import START, contents, deliver, from_boot, open_receiver, sealed, wait
from pcanode import wire
from pcanode.alarms import ENDINGS, Event
from pcanode.cli import main
from pcanode.monitor.receiver.pruning import Pruner
from pcanode.monitor.web.history import History
from pcanode.simulation import simulate

DATABASE = Path("pcanode.db")
RESTART = 3500
FIELDS = ("seq", "event", "cause", "channel", "size")


@pytest.fixture(autouse=True)
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(wire, "REORDER", 700)


@pytest.fixture(scope="module")
def season(lake):
    """A step that ends, a drift and a step that outlast a restart, and two lost frames."""
    node, table = lake[0], lake[1].copy()
    table[500:900, 1] += 5
    table[1200:, 3] += np.linspace(0, 24, 4800)
    table[3000:, 6] -= 10
    frames = wire.Splitter().feed(node.frames(table, restart_at=RESTART, period=0.1))
    data = [frame for frame in frames if frame.samples]
    return node.model, [frame for frame in frames if frame not in (data[20], data[130])]


def play(receiver, frames, **options):
    news = deliver(receiver, [frame for frame in frames if not frame.boot], **options)
    return news + deliver(receiver, [f for f in frames if f.boot], START + RESTART / 10, **options)


def decoded(model, frames):
    events = wire.Decoder(model).decode(frames).events
    return [tuple(event.as_json().values()) for event in events if isinstance(event, Event)]


def exported(node="n1"):
    return contents(DATABASE, node)[1].filter(pl.col("cause") != "link").select(FIELDS).rows()


def stored(receiver):
    return [tuple(r.event.as_json().values()) for r in receiver.store.verdicts.records("n1")]


def told(news):
    return [tuple(item.details.values()) for item in news if item.details["cause"] != "link"]


def standing(receiver):
    return {(verdict.event, verdict.channel) for verdict in receiver.summaries["n1"].standing}


def believed(news):
    """What stands, for someone who hears only the news."""
    stands = set()
    for _, event, _, channel, _ in told(news):
        stands |= {(event, channel)} if event in ENDINGS else set()
        stands -= {(start, channel) for start, end in ENDINGS.items() if end == event}
    return stands


def test_the_console_the_page_and_the_export_say_what_decode_says(season):
    model, frames = season
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(model)
        news = [item for frame in frames for item in play(receiver, [frame])]
        page, history = History(receiver.store, "n1").entries(9, "faults", None), stored(receiver)
        assert standing(receiver) == {("suspect", "c3"), ("alarm", "c6")}
    assert told(news) == history == exported() == decoded(model, frames)
    assert [event for _, event, _, channel, _ in history if channel == "c6"] == ["alarm"]
    said = [verdict.text for verdict in receiver.summaries["n1"].standing]
    assert [entry["text"] for entry in page["standing"]] == said
    assert (said[0], page["past"][-1]["sensor"]) == ("c6 reads 10 low", "c1")


@pytest.mark.parametrize("seed", range(4))
def test_kills_and_late_and_repeated_frames_change_nothing(season, seed):
    model, frames = season
    chance, news = random.Random(seed), []
    places = [(i + chance.choice([0, 0, 0, 8 * chance.random()]), f) for i, f in enumerate(frames)]
    arrivals = [frame for _, frame in sorted(places * 2, key=lambda place: place[0])]
    for start in range(0, len(arrivals), 40):
        with open_receiver(DATABASE) as receiver:
            receiver.add_model(model)
            for frame in arrivals[start : start + 40]:
                receiver.take_message("n1", frame.raw)
                news += receiver.commit(chance.choice([None, 0]))  # 0 leaves it unjudged
            receiver.take_message("n1", chance.choice(frames).raw)  # never committed
    assert exported() == decoded(model, frames)
    with open_receiver(DATABASE) as receiver:
        news += receiver.commit()
        assert stored(receiver) == decoded(model, frames)
        assert believed(news) == standing(receiver)
        assert len(receiver.store.verdicts.checkpoints("n1")) == 2


def test_alarms_that_overtake_a_backlog_are_told_at_once_and_then_take_their_turn(season):
    model, frames = season[0], [f for f in season[1] if not f.boot and f.seq < 1000]
    early = [f for f in frames if f.seq <= (400 if f.samples else 800)]  # the fault ends at 900
    overtaking, alarms = early + [frame for frame in frames if frame not in early], len(early)
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(model)
        assert believed(play(receiver, overtaking[:alarms])) == {("alarm", "c1")}
        assert [event[1] for event in told(play(receiver, overtaking[alarms:]))] == ["clear"]
    assert exported() == decoded(model, frames) == decoded(model, overtaking)


def test_nodes_that_are_decoded_together_keep_their_own_verdicts(season):
    model, frames = season
    parts = {f"n{n}": [frame for frame in frames if not frame.boot][: 30 * n] for n in (1, 2, 3)}
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(model)
        for node, part in parts.items():
            receiver.take_frames(node, part)
        news = receiver.commit()
    for node, part in parts.items():
        assert told(item for item in news if item.node == node) == decoded(model, part)


def test_a_damaged_checkpoint_is_made_again(season):
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(season[0])
        play(receiver, season[1])
    with closing(sqlite3.connect(DATABASE)) as sql, sql:
        sql.execute("UPDATE checkpoints SET state = substr(state, 2)")
    assert exported() == decoded(*season)
    with open_receiver(DATABASE) as receiver:
        assert receiver.commit() == []
        assert stored(receiver) == decoded(*season)


def test_health_outlasts_the_readings_that_keep_deletes(season):
    model, frames = season
    for start in range(0, len(frames), 30):
        with open_receiver(DATABASE) as receiver:
            receiver.add_model(model)
            play(receiver, frames[start : start + 30])
            wait(receiver, receiver.clock.read.time + 1)
            list(Pruner(receiver, 20).steps())
            receiver.commit()
    assert len(contents(DATABASE)[0]) < 1000
    assert exported() == decoded(model, frames)


def test_senseless_readings_and_alarms_break_nothing(season):
    model, frames = season
    chance = random.Random(0)
    heads = [(f.raw[: -4 - len(f.payload)], f.payload) for f in frames]
    spoilt = [sealed(head + load[:4] + chance.randbytes(len(load))[4:]) for head, load in heads]
    mixed = [chance.choice(pair) for pair in zip(frames, spoilt, strict=True)]
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(model)
        news, expected = told(play(receiver, mixed)), decoded(model, mixed)
        assert stored(receiver) == expected
    assert news == [event for event in expected if event[1] != "outlier"]


def refitted(lake, model, offsets):
    """A model that lacks c3, and its node's frames."""
    model = replace(model, channels=tuple(name.replace("c3", "new") for name in model.channels))
    return model, wire.Splitter().feed(
        simulate(model, lake[1][-1:-2000:-1] + offsets, period=0.1)[0]
    )


def test_a_fault_outlasts_a_refit_unless_its_sensor_is_gone(lake, season):
    model, frames = refitted(lake, season[0], -10 * np.eye(10)[6])
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(season[0])
        receiver.add_model(model)
        play(receiver, season[1])
        news = deliver(receiver, frames, START + 1000)
        assert [item.details["event"] for item in news] == ["reboot", "model", "trusted"]
        assert news[-1].text == "c3 is no longer suspect"
        assert standing(receiver) == {("alarm", "c6")}
    assert main(["export", "--flags", "-o", "a.csv"]) == 0
    last = pl.read_csv("a.csv").row(-1, named=True)
    assert [last[f"{name} flag"] for name in ("c3", "new", "c6")] == [9, 1, 4]


def test_a_boot_whose_model_comes_after_later_boots_is_judged_in_its_place(lake, season):
    model, frames = season
    late, between = refitted(lake, model, 8 * np.outer(np.arange(1999) >= 300, np.eye(10)[8]))
    pcanode.save(late, "late.py")
    results = []
    for database, known in (("early.db", [model, late]), ("pcanode.db", [model])):
        with open_receiver(Path(database)) as receiver:
            for each in known:
                receiver.add_model(each)
            play(receiver, frames)
            deliver(receiver, between, START + 1000)
            deliver(receiver, from_boot([f for f in frames if not f.boot], 9), START + 2000)
        assert main(["export", "late.py", "--db", database, "--events", "events.csv"]) == 0
        with open_receiver(Path(database)) as receiver:
            receiver.add_model(late)
            receiver.commit()
            results.append((stored(receiver), Path("events.csv").read_text()))
    assert results[0] == results[1]
    assert "c8" in {channel for _, _, _, channel, _ in results[0][0]}


def test_export_flags_every_reading_as_decode_does(season):
    model, frames = season
    pcanode.save(model, "model.py")
    Path("frames").write_bytes(b"".join(frame.raw for frame in frames))
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(model)
        play(receiver, frames)
    assert (
        main(["decode", "model.py", "frames", "--flags", "-o", "d.csv", "--events", "d.jsonl"]) == 0
    )
    assert main(["export", "--flags", "-o", "e.csv", "--events", "e.jsonl"]) == 0
    assert main(["export", "--flags", "-o", "part.parquet", "--from", "2027-01-15T08:07:00Z"]) == 0
    flags = pl.col("^.* flag$")
    ours, part = pl.read_csv("e.csv"), pl.read_parquet("part.parquet").select(flags)
    assert ours.select(flags).equals(pl.read_csv("d.csv").select(flags))
    assert part.rows() == ours.select(flags).tail(len(part)).rows()
    assert ours.filter(pl.col("c1 flag") == 4)["seq"][0] == 500
    assert set(part["c6 flag"]) == {4}
    lines = [
        map(json.loads, Path(name).read_text().splitlines()) for name in ("d.jsonl", "e.jsonl")
    ]
    theirs, ours = ([[e[f] for f in FIELDS] for e in events if e["channel"]] for events in lines)
    assert ours == theirs
