"""What the receiver makes of frames that come twice, late, early or not at all."""

import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from monitor.playback import START, contents, deliver, from_boot, open_receiver, sealed
from pcanode import wire
from pcanode.errors import UserError
from pcanode.model_file import save
from pcanode.monitor.model_watch import ModelWatch
from pcanode.monitor.store import open_store
from pcanode.simulation import simulate


def told(news):
    return [(item.details["event"], item.details["channel"]) for item in news]


def history(receiver):
    return [(r.event.event, r.event.channel) for r in receiver.store.verdicts.records("n1")]


STORY = [("alarm", "c5"), ("clear", "c5"), ("alarm", "<b>c0</b>")]


def test_alarms_are_told_in_words_and_once_across_a_restart(tmp_path, model, frames):
    middle = next(i for i, frame in enumerate(frames) if frame.seq > 800)
    with open_receiver(tmp_path / "a.db") as receiver:
        receiver.add_model(model)
        [first] = deliver(receiver, frames[:middle])
    assert first.text.startswith("c5 reads") and first.text.endswith("degC high")
    assert first.time == pytest.approx(START + first.details["seq"] / 10, abs=0.01)
    with open_receiver(tmp_path / "a.db") as receiver:
        assert receiver.summaries["n1"].has("alarm")
        assert told(deliver(receiver, frames)) == STORY[1:]


@pytest.mark.parametrize("seed", range(5))
def test_any_order_repetition_and_kill_stores_the_same(tmp_path, database, model, frames, seed):
    chance = random.Random(seed)
    jumbled = chance.sample(frames * 2, 2 * len(frames))
    for start in range(0, len(jumbled), 50):
        with open_receiver(tmp_path / "b.db") as receiver:
            receiver.add_model(model)
            deliver(receiver, jumbled[start : start + 50])
            receiver.take_message("n1", chance.choice(frames).raw)  # never committed
    for jumbled_table, clean in zip(contents(tmp_path / "b.db"), contents(database), strict=True):
        assert jumbled_table.equals(clean)
    with open_receiver(tmp_path / "b.db") as receiver:
        totals = receiver.summaries["n1"].totals
        assert (totals["samples"], totals["lost"]) == (3000, 0)
        assert history(receiver) == STORY


def test_frames_wait_for_their_model(tmp_path, model, frames):
    with open_receiver(tmp_path / "a.db") as receiver:
        [news] = deliver(receiver, frames)
        assert f"0x{model.model_id:08X}" in news.text
    with open_receiver(tmp_path / "a.db") as receiver:
        receiver.add_model(model)
        assert told(receiver.commit()) == STORY
        assert receiver.summaries["n1"].standing_words() == ["<b>c0</b> gives no reading"]
    assert len(contents(tmp_path / "a.db")[0]) == 3000


def test_a_folder_of_models_is_watched(tmp_path, model):
    (tmp_path / "notes.py").write_text("print('no model')")
    watch = ModelWatch([tmp_path])
    assert watch.first() == []
    save(model, tmp_path / "new.py")
    assert [found.model_id for found in watch.changed()] == [model.model_id]
    assert list(watch.changed()) == []


def test_old_data_decodes_after_a_refit_even_under_the_same_boot_id(database, model, healthy):
    before, _ = contents(database)
    refitted = replace(model, mean=model.mean + 1, channels=("new", *model.channels[1:]))
    frames = wire.Splitter().feed(simulate(refitted, healthy + 1, period=0.1)[0])
    with open_receiver(database) as receiver:
        receiver.add_model(refitted)
        news = deliver(receiver, frames, START + 1000)
    assert told(news) == [("reboot", None), ("model", None), ("clear", "<b>c0</b>")]
    after, _ = contents(database)
    assert after[:3000].drop("new").equals(before)
    assert np.abs(after["new"][3000:].to_numpy() - healthy[:, 0] - 1).max() <= model.tolerance[0]


def test_a_reused_boot_id_is_a_new_boot_also_to_a_restarted_receiver(database, model, healthy):
    frames = wire.Splitter().feed(simulate(model, healthy[::-1], period=0.1)[0])
    with open_receiver(database) as receiver:
        deliver(receiver, frames, START + 1000)
    assert contents(database)[0]["boot"].to_list() == [0] * 3000 + [1] * 3000


def test_totals_cover_every_boot(database, frames):
    with open_receiver(database) as receiver:
        for boot_id in range(1, 8):
            deliver(receiver, from_boot(frames, boot_id), START + 1000 * boot_id)
        running = receiver.summaries["n1"].totals
    with open_receiver(database) as receiver:
        assert receiver.summaries["n1"].totals == running
    assert running["samples"] == 8 * 3000


def test_a_stray_frame_of_another_boot_does_not_hide_the_alarms(tmp_path, model, frames):
    with open_receiver(tmp_path / "a.db") as receiver:
        receiver.add_model(model)
        deliver(receiver, frames[:3] + from_boot(frames[:1], 77))
        assert told(deliver(receiver, frames[3:])) == [("twin", None), *STORY]


def test_frames_with_a_good_checksum_and_a_senseless_payload_break_nothing(database, frames):
    chance = random.Random(0)
    spoilt = [
        sealed(f.raw[: -4 - len(f.payload)] + chance.randbytes(len(f.payload))) for f in frames
    ]
    spoilt.append(sealed(bytes([wire.Kind.STATUS]) + frames[0].raw[1:7] + bytes(3)))
    with open_receiver(database) as receiver:
        deliver(receiver, spoilt, node="n2")
        assert receiver.summaries["n2"].totals["rejected"] == 1
        assert history(receiver) == STORY


def test_silence_means_offline_by_the_nodes_own_pace(database):
    with open_receiver(database) as receiver:
        fast = receiver.summaries["n1"]
    slow = replace(fast, boot=replace(fast.boot, uptime=fast.boot.uptime * 100))
    assert fast.online(fast.heard + 50) and not fast.online(fast.heard + 70)
    assert slow.online(slow.heard + 400) and not slow.online(slow.heard + 40_000)


def test_one_receiver_a_database(database):
    with open_receiver(database), pytest.raises(UserError, match="another monitor"):
        open_receiver(database).__enter__()


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 99", "newer pcanode"), ("application_id = 1", "not a pcanode database")],
)
def test_other_databases_are_refused_and_left_alone(database, change, message):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute(f"PRAGMA {change}")
    before = database.read_bytes()
    with pytest.raises(UserError, match=message), open_store(database, write=True):
        pass
    assert database.read_bytes() == before
