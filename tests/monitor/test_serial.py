"""`pcanode monitor --port`, with a socket in place of the cable."""

import socket

import pytest

from monitor.playback import from_boot
from monitor.rig import until
from pcanode.cli import main


def test_it_prints_readings_and_alarms_and_outlasts_a_reset(rig, model_path, frames):
    with socket.create_server(("127.0.0.1", 0)) as cable:
        cable.settimeout(60)
        port = f"socket://127.0.0.1:{cable.getsockname()[1]}"
        monitor = rig.monitor(model_path, "--port", port, "--node", "n1")
        with cable.accept()[0] as board:
            board.sendall(b"MicroPython v1.29\r\n" + b"text\r\n".join(f.raw for f in frames))
            monitor.says("ALARM n1: <b>c0</b> gives no reading")
            monitor.says("degC")
        monitor.says("waiting for the board to come back")
        with cable.accept()[0] as board:
            while monitor.stored() < 6000:  # opening the port discards what came before
                board.sendall(b"".join(frame.raw for frame in from_boot(frames, 1)))
                monitor.says("n1: is online")
            until(lambda: "n1: restarted" in monitor.output)
            assert monitor.stop() == 0
    lines = [line.split()[1:] for line in monitor.output.splitlines()]
    header = lines.index(["<b>c0</b>", "=c1", "time", *(f"c{c}" for c in range(3, 16))])
    assert lines[header + 1] == ["degC"] * 16
    assert len(lines[header + 2]) == 16
    assert monitor.output.endswith("6,000 samples of 1 node are stored, 0 lost\n")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--port no-such-port", "cannot open no-such-port"),
        ("none.py --port no-such-port", "none.py"),
        ("--port p --broker mqtt://127.0.0.1:1", "--port or --broker"),
        ("--port p --home-assistant", "needs the --broker"),
        ("--port p --topic a", "go with --broker"),
        ("--port p --node a/b", "cannot name a node"),
        ("--port p --duration 0", "--duration must"),
        ("--port p --keep 6m", "hours, days or weeks"),
        ("--port p --db no/such.db", "create the folder"),
        ("--port loop:// --page nowhere", "PORT or HOST:PORT"),
    ],
)
def test_mistakes_get_one_line(capsys, arguments, advice):
    assert main(["monitor", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert advice in line
