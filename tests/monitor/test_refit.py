"""From `stale` to a new model, with the commands that a user types."""

from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pcanode
from board.rigs import UnixBoard
from monitor.playback import contents
from monitor.rig import Process, until
from pcanode.cli import main
from pcanode.errors import UserError
from pcanode.mqtt.broker import Broker
from pcanode.recording.from_broker import exact_readings
from pcanode.reference import reference_array
from pcanode.simulation import runtimes

CHANNELS = [f"c{c}" for c in range(16)]
PROFILE = """
format = 1
board = "unix"
rate = 500
[source]
kind = "custom"
file = "season.py"
[channels]
names = {channels}
[link]
kind = "mqtt"
broker = "{url}"
name = "n1"
queue_bytes = 262144
"""
SOURCE = """
class Source:
    def __init__(self):
        self.rows = open("{path}")

    def read(self):
        return [float(cell) for cell in self.rows.readline().split()]
"""


def deploy(rig, model_path):
    """Put the node on a Unix port through mpremote, and start it."""
    folder = rig.folder / "flash"
    folder.mkdir(exist_ok=True)
    with closing(UnixBoard(folder)) as board:
        assert main(["deploy", model_path, "--board", "node.toml", "--port", board.port]) == 0
    node = Process([*runtimes.unix().command, "main.py"], folder)
    rig.callback(node.kill)
    return node


def test_a_stale_node_is_recorded_refitted_and_quiet_again(rig, tmp_path):
    broker = rig.broker()
    summer, later = reference_array(0, 2000, 60_000)
    winter = later + 3 * np.sin(2.4 * np.arange(16))
    np.savetxt("winter.txt", winter, "%.3f")
    Path("season.py").write_text(SOURCE.format(path=tmp_path / "winter.txt"))
    Path("node.toml").write_text(PROFILE.format(channels=CHANNELS, url=broker.url))
    Path("models").mkdir()
    pcanode.save(pcanode.fit(summer, channels=CHANNELS), "models/summer.py")
    monitor = rig.monitor(tmp_path / "models", *broker.options)
    node = deploy(rig, "models/summer.py")
    monitor.says("STALE n1: the model no longer fits")

    record = ["record", *broker.options, "--node", "n1", "--model", "models/summer.py"]
    assert main([*record, "--duration", "4s", "-o", "winter.csv"]) == 0
    recorded = pl.read_csv("winter.csv").select(CHANNELS).to_numpy()
    first = np.abs(winter - recorded[0]).max(axis=1).argmin()
    assert np.abs(recorded - winter[first : first + len(recorded)]).max() < 0.002
    Path("stored.csv").write_text("an earlier log")
    assert main(["export", "--db", str(monitor.database), "--exact", "-o", "stored.csv"]) == 0
    assert [path.read_text() for path in Path().glob("stored-*.csv")] == ["an earlier log"]
    assert np.allclose(pl.read_csv("stored.csv")[:100, 1:].to_numpy(), recorded[:100], atol=0.002)

    assert main(["fit", "winter.csv", "-o", "models/winter.py"]) == 0
    node.kill()
    before = monitor.stored()
    deploy(rig, "models/winter.py")
    monitor.says("n1: the model fits again")
    until(lambda: monitor.stored() > before + 1500)
    monitor.stop()
    readings, events = contents(monitor.database)
    # Boots 0 and 2 are the samples with which deploy tried the link.
    assert not {"alarm", "stale"} & set(events.filter(boot=3)["event"])
    assert readings.filter(boot=1)["seq"].to_list() == list(range(len(readings.filter(boot=1))))


def test_alarms_go_on_during_a_recording_which_ends_when_it_is_closed(
    rig, model, model_path, faulty
):
    broker = rig.broker()
    monitor = rig.monitor(model_path, *broker.options)
    watcher = rig.bystander(broker, "pcanode/n1/record")
    rig.node(broker, model, faulty[:1500], link={"queue_bytes": 1 << 18})
    numbers = []
    with closing(exact_readings(Broker.parse(broker.url), "n1", model, float("inf"))) as blocks:
        for seq, _, readings in blocks:
            assert np.all(np.abs(readings - faulty[seq % 1500]) <= model.step)
            if not numbers:
                alarms_before = monitor.output.count("ALARM")
            numbers += seq.tolist()
            if monitor.output.count("ALARM") > alarms_before:
                break
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    until(lambda: watcher.heard("pcanode/n1/record")[-1] == b"0")
    assert max(map(int, watcher.heard("pcanode/n1/record"))) == 30


def test_recording_with_another_model_says_so(rig, model, healthy):
    broker = rig.broker()
    rig.node(broker, model, healthy)
    with pytest.raises(UserError, match=f"runs model 0x{model.model_id:08X}, not this one"):
        list(exact_readings(Broker.parse(broker.url), "n1", pcanode.fit(healthy), 30))
