"""A real monitor with the whole firmware, on a terminal and through Mosquitto."""

import tomllib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import pcanode
from board.rigs import UnixBoard
from monitor.playback import contents
from monitor.rig import until
from pcanode.cli import main
from pcanode.deploy.facts import Facts, Label
from pcanode.reference import reference_array
from pcanode.updates import talks
from pcanode.updates.packing import pack

TRAIN, LATER = reference_array(0, 600, 6000)
MOVED = 3 * np.sin(2.4 * np.arange(16))


def told(monitor, event):
    return contents(monitor.database, "tank")[1].filter(event=event)["text"].to_list()


def test_a_bare_node_learns_through_a_broker_and_takes_a_model_from_deploy(
    rig, new_board, monkeypatch, capsys
):
    monkeypatch.delenv("PCANODE_UPDATE_KEY")
    broker = rig.broker()
    monitor = rig.monitor(*broker.options)
    board = new_board(LATER, f'kind = "mqtt"\nbroker = "{broker.url}"\nname = "tank"')
    monkeypatch.chdir(monitor.folder)
    with closing(UnixBoard(board.folder)) as usb:
        assert main(["deploy", "--board", str(board.profile_path), "--port", usb.port]) == 0
    assert list(tomllib.loads(Path("secrets.toml").read_text())) == ["update_key"]
    assert Path("secrets.toml").stat().st_mode & 0o077 == 0
    board.start()
    monitor.says("tank: runs model")
    board.offset(3 * np.eye(16)[5])
    monitor.says("ALARM tank: c5 reads")

    (learnt,) = Path("models").iterdir()
    own = pcanode.fit(TRAIN)
    pcanode.save(own, "own.py")
    for path in ("own.py", str(learnt)):
        assert main(["deploy", path, *broker.options, "--node", "tank"]) == 0
        monitor.says(f"runs model 0x{pcanode.load(path).model_id:08X}: sent by deploy")
    monkeypatch.setenv("PCANODE_UPDATE_KEY", "11" * 32)
    assert main(["deploy", "own.py", *broker.options, "--node", "tank"]) == 1
    assert "not signed with this node's key" in capsys.readouterr().err
    monitor.says("tank: refused an update from elsewhere")
    monitor.stop()

    readings, _ = contents(monitor.database, "tank")
    blank = readings.filter(boot=1).select(board.names).to_numpy()  # boot 0 was deploy's trial
    assert np.abs(blank - LATER[: len(blank)]).max() < 0.6e-4
    assert readings["boot"].n_unique() == 5 and ", 0 lost" in monitor.output
    assert len(told(monitor, "model")) == 3 and "learnt from" in told(monitor, "model")[0]
    assert told(monitor, "refused")


def test_a_users_model_is_replaced_only_at_their_word(rig, new_board):
    model = pcanode.fit(TRAIN)
    pcanode.save(model, "own.py")
    board = new_board(LATER + MOVED, rate=500).install(model).start()
    monitor = rig.monitor(Path("own.py").resolve(), "--port", board.port, "--node", "tank")
    accept = ["accept", "--db", str(monitor.database)]
    monitor.says("has a better model on offer, as Q flagged")
    before = monitor.stored("tank")
    until(lambda: monitor.stored("tank") > before + 300)
    assert not [*board.folder.glob("pcanode-[mu]*")]
    assert main(accept) == 0
    monitor.says("tank: the model fits again")
    monitor.stop()
    assert "Q flagged" in told(monitor, "model")[0] and main(accept) == 1
    assert not board.talk(talks.greet()).learns


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["model.py", "--node", "tank"],
        ["--broker", "mqtt://127.0.0.1:1", "--node", "tank"],
        ["--board", "esp32-lorawan"],
    ],
)
def test_a_deploy_that_cannot_work_says_why(words, capsys):
    assert main(["deploy", *words]) == 1
    assert capsys.readouterr().err.count("\n") == 1


def test_the_board_is_known_by_the_model_that_came_last():
    model, main_py = pcanode.fit(TRAIN), Label(0, "00000001", "fixed", "tank.toml").on("")
    known = dict.fromkeys(Facts.__dataclass_fields__) | {"version": [1, 28]}
    flash = {"main": main_py.encode(), "received": (bytes(40) + pack(model, True))[:70]}
    assert Facts.from_probe(known | flash).node.model == f"{model.model_id:08x}"
