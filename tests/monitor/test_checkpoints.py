"""A stored health checkpoint resumes a fault as one episode. Never rewrite a released golden file.

A released version wrote `version-3-mid-fault.db` and sent the frames. On both nodes, c2 has an
offset from FAULT_START to FAULT_END, and the database holds the frames before STORED_END. To write
the checkpoints of a new version, run `python -m monitor.test_checkpoints` in tests/.
"""

import json
import shutil
import zlib
from pathlib import Path

import polars as pl
import pytest

from monitor.playback import PERIOD, START, contents, deliver, open_receiver
from pcanode import wire
from pcanode.cli import main
from pcanode.health import Health, checkpoints
from pcanode.health.episodes import build_episodes
from pcanode.monitor.store import open_store
from pcanode.monitor.web.history import History

GOLDEN = Path(__file__).with_name("golden")
GOLDEN_DATABASE = GOLDEN / "version-3-mid-fault.db"
DATABASE = Path("pcanode.db")
OFFSETS = {"drifting": 5, "steady": 3}  # by node
FAULT_START, STORED_END, FAULT_END = 500, 896, 1200
MAX_END_DELAYS = {"drifting": 20, "steady": 50}  # rows; the steady node clears its alarm at 1244


def read_frames(node):
    """Return the frames that the golden database holds, and the later ones."""
    frames = wire.Splitter().feed((GOLDEN / f"{node}-frames.bin").read_bytes())
    return [f for f in frames if f.seq < STORED_END], [f for f in frames if f.seq >= STORED_END]


def create_decoder(node, database):
    """Return the node's model, and a decoder that has read the stored frames, with its events."""
    with open_store(database) as store:
        model = store.model(store.boots(node)[0].model_id)
    decoder = wire.Decoder(model)
    return model, decoder, decoder.decode(read_frames(node)[0]).events


@pytest.mark.parametrize("node", OFFSETS)
def test_a_version_1_checkpoint_keeps_a_fault_as_one_episode_until_its_repair(node):
    shutil.copy(GOLDEN_DATABASE, DATABASE)
    with open_receiver(DATABASE) as receiver:
        tables = receiver.store.verdicts
        checkpoint = tables.checkpoint(node, tables.checkpoints(node)[-1])
        assert json.loads(zlib.decompress(checkpoint.state))["version"] == 1
        assert receiver.summaries[node].model.is_tracking == (node == "drifting")
        [stored_alarm] = tables.records(node)
        assert receiver.commit() == []
        news = [item for f in read_frames(node)[1] for item in deliver(receiver, [f], node=node)]
        assert tables.records(node)[0] == stored_alarm
        history = History(receiver.store, node).entries(9, "faults", None)
    assert [(item.details["event"], item.details["channel"]) for item in news] == [("clear", "c2")]
    [episode] = history["past"]
    assert not history["standing"]
    assert episode["size"] == pytest.approx(OFFSETS[node], rel=0.1)
    assert (episode["since"] - START) / PERIOD == pytest.approx(FAULT_START, abs=4)
    assert -1 < (episode["until"] - START) / PERIOD - FAULT_END < MAX_END_DELAYS[node]
    assert contents(DATABASE, node)[0]["seq"].to_list() == list(range(1600))
    assert main(["export", "--node", node, "--flags", "-o", "flags.csv"]) == 0
    flags = pl.read_csv("flags.csv").select(pl.col("^.* flag$"))
    assert set(flags["c2 flag"][FAULT_START + 4 : FAULT_END]) == {4}
    assert (flags.drop("c2 flag").to_numpy() == 1).all()


@pytest.mark.parametrize("node", OFFSETS)
def test_a_version_2_checkpoint_keeps_a_fault_as_one_episode_until_its_repair(node):
    shutil.copy(GOLDEN_DATABASE, DATABASE)
    model, decoder, events = create_decoder(node, DATABASE)
    decoder.health = Health(model, (GOLDEN / f"{node}-checkpoint-2.bin").read_bytes())
    assert [(event.event, event.channel) for event in decoder.health.standing] == [("alarm", "c2")]
    later_events = decoder.decode(read_frames(node)[1]).events
    assert [(event.event, event.channel) for event in later_events] == [("clear", "c2")]
    [episode] = build_episodes((e, e.seq - e.backdate, "") for e in events + later_events)
    assert 0 <= episode.until - FAULT_END < MAX_END_DELAYS[node]


def write_checkpoints():
    for node in OFFSETS:
        _, decoder, _ = create_decoder(node, GOLDEN_DATABASE)
        path = GOLDEN / f"{node}-checkpoint-{checkpoints.VERSION}.bin"
        path.write_bytes(decoder.health.save())


if __name__ == "__main__":
    write_checkpoints()
