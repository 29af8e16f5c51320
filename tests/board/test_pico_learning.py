"""Learning and updates on the emulated Pico. docs/emulator.md says how to give them one."""

import base64
import itertools
import time
from contextlib import suppress

import numpy as np
import pytest

import pcanode
from board.rigs import frames_until, samples_in, statuses_in
from learning.boards import answers_in
from monitor.rig import Rig
from pcanode import ports, profile, wire
from pcanode.profile import calibration
from pcanode.reference import reference_array
from pcanode.updates import keys, talks
from pcanode.updates.exchange import Exchange

COUNTS = np.rint(2048 + 20 * reference_array(0, 3000)[0])
CHANNELS = profile.load("pico-mux16").channels
ALARM_PIN = 25


@pytest.fixture
def pico(start_pico, tmp_path):
    np.savetxt(tmp_path / "counts.csv", COUNTS, "%d", ",")
    return start_pico("--csv", tmp_path / "counts.csv")


def model_of(rows):
    names = [channel.name for channel in CHANNELS]
    return pcanode.fit(calibration.readings(CHANNELS, COUNTS[rows]), channels=names)


def carry(port, talk, heard=lambda: None):
    """The talk's result, and the frames that came meanwhile."""

    def send(message):
        port.write(ports.MESSAGE + base64.b64encode(message) + b"\n" if message else b"")

    exchange, done = Exchange(talk, send), 0

    def is_over(frames):
        nonlocal done
        for answer in answers_in(frames[done:]):
            exchange.hear(answer)
        done = len(frames)
        heard()
        exchange.repeat_if_due()
        return exchange.results

    frames = frames_until(port.read, is_over, 300)
    return exchange.results[0], frames


def update(model):
    yield from talks.install(keys.require(), "", (yield from talks.greet()), model, False)


def running(pico):
    with ports.open_port(pico.port) as port:
        return frames_until(port.read, samples_in, 120)[-1].model_id


def test_from_a_bare_board_to_a_named_fault(command, pico, tmp_path):
    status, said = command("deploy", "--board", "pico-mux16", "--rate", "50Hz", "--port", pico.port)
    assert (status, "learns its model" in said) == (0, True), said
    with Rig(tmp_path) as rig:
        monitor = rig.monitor("--port", pico.port, "--node", "tank", "--quiet")
        deadline = time.monotonic() + 300
        while "tank: runs model" not in monitor.output:
            assert time.monotonic() < deadline, monitor.output
            time.sleep(0.5)
        pico.run_for(2)
        assert not pico.ask("pin", ALARM_PIN)
        pico.ask("offset", 5, 60)
        monitor.says("ALARM tank: probe 5 reads")
        assert pico.ask("pin", ALARM_PIN)
        monitor.stop()
    print(said, monitor.output)
    assert "restarted" not in monitor.output and "refused" not in monitor.output
    (saved,) = (monitor.folder / "models").iterdir()
    pico.ask("power")
    assert running(pico) == pcanode.load(saved).model_id


def test_sampling_and_the_pin_go_on_through_an_update_and_torn_writes_spoil_nothing(
    command, pico, tmp_path
):
    old, new = model_of(slice(1000)), model_of(slice(1000, 2000))
    pcanode.save(old, tmp_path / "model.py")
    words = ("deploy", tmp_path / "model.py", "--board", "pico-mux16", "--port", pico.port)
    assert command(*words)[0] == 0
    pico.ask("offset", 5, 60)
    pico.run_for(3)
    pico.ask("save", tmp_path / "flash")

    pins, writes, began = [], pico.ask("writes"), pico.ask("time")
    with ports.open_port(pico.port, timeout=0.02) as port:
        _, frames = carry(port, update(new), lambda: pins.append(pico.ask("pin", ALARM_PIN)))
        took, writes = pico.ask("time") - began, pico.ask("writes") - writes
        frames += frames_until(port.read, lambda frames: samples_in(frames) > 20)
    assert all(pins) and pico.ask("pin", ALARM_PIN)
    assert statuses_in(frames)[-1].restart == "new model"
    blocks = [wire.Decoder(model).decode(frames).block for model in (old, new)]
    assert all((np.diff(block.seq) == 1).all() for block in blocks) and blocks[1].seq[0] == 0
    times = np.concatenate([block.uptime for block in blocks])
    intervals = np.diff(times[times > 1000 * began])
    print(
        f"It took {took:.1f} s and {writes} writes, with samples {intervals.max()} ms apart at most"
    )

    outcomes = []
    for cut in itertools.count(1, 2):
        pico.ask("flash", tmp_path / "flash")
        running(pico)
        pico.ask("tear", cut)
        with suppress(OSError), ports.open_port(pico.port, timeout=0.02) as port:
            carry(port, update(new))
            frames_until(port.read, lambda frames: samples_in(frames) > 20)
            break
        outcomes.append({old.model_id: "old", new.model_id: "new"}[running(pico)])
    print("After each torn write it ran:", *outcomes)
    assert len(outcomes) >= 20 and set(outcomes) == {"old", "new"}


def test_ctrl_c_stops_a_node_on_any_link_after_stray_bytes(command, pico, tmp_path):
    text = profile.locate("pico-mux16").read_text()
    (tmp_path / "uart.toml").write_text(text.replace('"serial"', '"uart"\ntx = 0\nrx = 1'))
    pcanode.save(model_of(slice(1000)), tmp_path / "model.py")
    words = ("deploy", tmp_path / "model.py", "--board", tmp_path / "uart.toml")
    assert command(*words, "--port", pico.port)[0] == 0
    pico.ask("power")
    pico.run_for(3)
    said, deadline = b"", time.monotonic() + 120
    with ports.open_port(pico.port) as port:
        port.write(b"AT+CGMI\r\n" * 300 + b"\x03")
        while b"pcanode stopped" not in said:
            assert time.monotonic() < deadline, said
            said += port.read(256)
