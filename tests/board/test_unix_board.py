"""record, deploy and doctor, with real mpremote driving the Unix port."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import pcanode
from board.rigs import frames_until, samples_in, statuses_in
from pcanode import wire
from pcanode.files import FIRMWARE
from pcanode.logs import open_log
from pcanode.reference import reference_array

NAMES = [f"c{i}" for i in range(16)]
ROWS = reference_array(0, 400)[0].round(3)


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "replay.py").write_text(
        f"ROWS = {ROWS.tolist()}\n"
        "class Replay:\n"
        "    at = -1\n"
        "    def read(self):\n"
        "        self.at += 1\n"
        "        return ROWS[self.at % len(ROWS)]\n"
    )
    path = tmp_path / "board.toml"
    path.write_text(
        'board = "unix"\nrate = "200 Hz"\n'
        '[source]\nkind = "custom"\nfile = "replay.py"\n'
        f'[channels]\nnames = {NAMES}\nunit = "°C"\n',
        encoding="utf-8",
    )
    return path


@pytest.fixture
def deploy(command, unix_board, profile, tmp_path):
    def run(model, *options):
        pcanode.save(model, tmp_path / "model.py")
        where = ("--board", profile, "--port", unix_board.port)
        return command("deploy", tmp_path / "model.py", *where, *options)

    return run


def booted(board, samples=1):
    with board.boot() as node:
        try:
            return frames_until(node.stdout.read, lambda frames: samples_in(frames) >= samples)
        finally:
            node.kill()


def assert_replayed(table):
    first = np.abs(ROWS - table[0]).sum(axis=1).argmin()
    expected = ROWS[(first + np.arange(len(table))) % len(ROWS)]
    np.testing.assert_allclose(table, expected, atol=1e-6)


def test_record_writes_a_log_that_fit_reads_and_leaves_the_board_clean(
    command, unix_board, profile, tmp_path
):
    log = tmp_path / "log.csv"
    where = ("--board", profile, "--port", unix_board.port)
    status, said = command("record", *where, "-o", log, "--duration", "1s")
    assert status == 0, said
    opened = open_log(log)
    assert (list(opened.channels), set(opened.units)) == (NAMES, {"°C"})
    assert opened.period == pytest.approx(0.005, rel=0.25)
    assert_replayed(np.vstack(list(opened.blocks())))
    assert "pcanode fit" in said
    assert not list(unix_board.folder.iterdir())
    assert "--force" in command("record", *where, "-o", log)[1]


@pytest.mark.parametrize("how", ["Ctrl-C", "cable"])
def test_record_keeps_what_it_has(unix_board, profile, tmp_path, how):
    log = tmp_path / "log.csv"
    words = ["record", "--board", profile, "--port", unix_board.port, "-o", log]
    with subprocess.Popen(
        [sys.executable, "-m", "pcanode", *words],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as recorder:
        while recorder.poll() is None and not (log.exists() and log.stat().st_size > 5000):
            time.sleep(0.05)
        if how == "cable":
            unix_board.cut_at = 0
        else:
            recorder.send_signal(signal.SIGINT)
        errors = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == (how == "cable"), errors
    assert ("keeps the" in errors) == (how == "cable")
    assert_replayed(np.vstack(list(open_log(log).blocks())))


def test_the_deployed_node_sends_its_readings_within_tolerance(deploy, unix_board, model):
    status, said = deploy(model)
    assert status == 0, said
    frames = booted(unix_board, samples=64)
    readings = wire.Decoder(model).decode(frames).block.readings
    assert (np.abs(readings - ROWS[: len(readings)]) <= 1.001 * model.tolerance).all()
    assert statuses_in(frames)[0].restart == "started"


def test_a_plain_copy_of_the_firmware_runs_and_takes_a_new_model_as_data(
    command, deploy, unix_board, profile, model, tmp_path
):
    pcanode.save(model, tmp_path / "model.py")
    assert (
        command("build", tmp_path / "model.py", "--board", profile, "-o", tmp_path / "out")[0] == 0
    )
    shutil.copytree(FIRMWARE, unix_board.folder, dirs_exist_ok=True)
    for name in ("settings.py", "user_source.py", "node/engines/accelerated.py"):
        shutil.copy(tmp_path / "out" / name, unix_board.folder / name)
    other = pcanode.fit(ROWS[:, ::-2], channels=NAMES[::-2])
    for fitted, columns in ((model, ROWS), (other, ROWS[:, ::-2])):
        pcanode.save(fitted, unix_board.folder / "model.py")
        readings = wire.Decoder(fitted).decode(booted(unix_board, samples=64)).block.readings
        assert len(readings) >= 64
        assert (np.abs(readings - columns[: len(readings)]) <= 1.001 * fitted.tolerance).all()
    assert deploy(model)[0] == 0
    assert booted(unix_board)[0].model_id == model.model_id


def test_a_deploy_leaves_the_settings_readable_by_their_owner_alone(deploy, unix_board, model):
    assert deploy(model)[0] == 0
    assert (unix_board.folder / "pcanode").stat().st_mode & 0o077 == 0


def test_a_second_deploy_sends_only_what_changed_and_removes_the_first(deploy, unix_board, model):
    deploy(model)
    first = unix_board.received
    assert deploy(model)[0] == 0
    assert unix_board.received - first < first / 2
    assert [path.name for path in (unix_board.folder / "pcanode").iterdir()] == ["1"]
    assert booted(unix_board)[0].model_id == model.model_id


def test_a_cut_deploy_leaves_the_old_node(deploy, unix_board, model):
    other = pcanode.fit(reference_array(1, 500)[0], channels=NAMES)
    deploy(model)
    whole = unix_board.received
    for share in (0.06, 0.12):
        unix_board.cut_at = unix_board.received + share * whole
        status, said = deploy(other)
        assert (status, "lost the connection" in said) == (1, True), said
        assert booted(unix_board)[0].model_id == model.model_id
    assert deploy(other)[0] == 0
    assert booted(unix_board)[0].model_id == other.model_id


def test_a_strangers_main_is_replaced_only_when_asked_and_kept(deploy, unix_board, model):
    theirs = "print('température')\n".encode("latin-1")
    (unix_board.folder / "main.py").write_bytes(theirs)
    status, said = deploy(model)
    assert (status, "--force" in said) == (1, True)
    assert [path.name for path in unix_board.folder.iterdir()] == ["main.py"]
    assert deploy(model, "--force")[0] == 0
    assert (unix_board.folder / "main.py.bak").read_bytes() == theirs


def test_a_main_that_the_user_edited_survives_doctor_and_deploy(deploy, command, unix_board, model):
    deploy(model)
    with (unix_board.folder / "main.py").open("a") as main:
        main.write("print('mine')\n")
    assert command("doctor", "--port", unix_board.port)[0] == 0
    assert "--force" in deploy(model)[1]
    assert booted(unix_board)[0].model_id == model.model_id


def test_a_node_that_cannot_start_is_never_switched_to(deploy, unix_board, model, tmp_path):
    (tmp_path / "replay.py").write_text("import absent\nclass Replay:\n    def read(self): pass\n")
    status, said = deploy(model)
    assert (status, "absent" in said) == (1, True), said
    assert not list(unix_board.folder.iterdir())


def test_a_source_too_slow_for_the_rate_is_refused(deploy, model, tmp_path):
    slow = "import time\nclass Slow:\n    def read(self):\n        time.sleep_ms(20)\n"
    (tmp_path / "replay.py").write_text(slow + "        return [0] * 16\n")
    status, said = deploy(model)
    assert (status, "lower the rate" in said) == (1, True), said


def test_an_exception_is_reported_by_the_next_start_and_by_doctor(
    deploy, command, unix_board, profile, model, tmp_path
):
    (tmp_path / "radio.py").write_text(
        "import os, sys\n"
        "class Radio:\n"
        "    def send(self, frame):\n"
        "        if 'broken' in os.listdir():\n"
        "            os.remove('broken')\n"
        "            raise ValueError('no antenna')\n"
        "        sys.stdout.buffer.write(frame)\n"
    )
    with profile.open("a") as file:
        file.write('[link]\nkind = "custom"\nfile = "radio.py"\nmax_frame = 51\n')
    status, said = deploy(model)
    assert (status, "link took a frame" in said) == (0, True), said
    (unix_board.folder / "broken").touch()
    with unix_board.boot() as node:
        assert node.wait(30)
    frames = booted(unix_board, samples=40)
    assert statuses_in(frames)[0].restart.startswith("ValueError: no ")
    assert max(len(frame.raw) for frame in frames) <= 51
    status, said = command("doctor", "--board", profile, "--port", unix_board.port)
    assert status == 1
    assert "PROBLEM since its deploy, the node has restarted after ValueError: no antenna" in said
    assert "fixed engine passes its self-test" in said
    assert f"c0 reads {ROWS[1, 0]:g} °C" in said


def test_deploy_fails_if_a_custom_link_always_raises(deploy, unix_board, profile, model, tmp_path):
    with profile.open("a") as file:
        file.write('[link]\nkind = "custom"\nfile = "radio.py"\n')
    for error, expected in [
        ("OSError(5)", "its send() keeps raising OSError(5"),
        ("ValueError('no antenna')", "ValueError: no antenna"),
    ]:
        (tmp_path / "radio.py").write_text(f"class Radio:\n def send(self, _): raise {error}\n")
        status, output = deploy(model)
        assert (status, expected in output) == (1, True), output
        assert not list(unix_board.folder.iterdir())


def test_wifi_out_of_memory_is_a_lack_of_ram(deploy, profile, model, tmp_path):
    (tmp_path / "radio.py").write_text(
        "raise OSError('WiFi Out of Memory')\nclass Radio:\n def send(self, _): pass\n"
    )
    with profile.open("a") as file:
        file.write('[link]\nkind = "custom"\nfile = "radio.py"\n')
    status, output = deploy(model, "--offline")
    assert (status, "needs too much RAM" in output, "ran out of RAM" in output) == (1, True, True)


def test_a_board_that_floods_its_port_is_taken_over(deploy, unix_board, model):
    unix_board.type(
        "import sys; any(sys.stdout.buffer.write(bytes(range(256))) < 0 for _ in range(1 << 29))"
    )
    time.sleep(0.2)
    status, said = deploy(model)
    assert status == 0, said


def test_a_board_that_misses_the_first_attempt_gets_another(command, unix_board):
    unix_board.deaf_until = time.monotonic() + 5
    status, said = command("doctor", "--port", unix_board.port)
    assert (status, "... " in said) == (0, True), said


def test_a_micropython_with_another_mpy_version_is_told_of_and_gets_source(
    deploy, command, unix_board, model, monkeypatch
):
    assert deploy(model)[0] == 0
    monkeypatch.setattr("pcanode.deploy.facts._MPY_VERSION", 7)
    assert (
        "cannot load the node's compiled files" in command("doctor", "--port", unix_board.port)[1]
    )
    assert deploy(model)[0] == 0
    assert not list(unix_board.folder.rglob("*.mpy"))
    assert booted(unix_board)[0].model_id == model.model_id


@pytest.mark.parametrize(
    ("step", "outcome"),
    [
        ("deploy.Stage", "goes on with its old node, model {old:08x}"),
        ("session.Session.__exit__", "runs the new node, model {new:08x}"),
    ],
)
def test_ctrl_c_in_a_deploy_says_which_node_is_left(
    deploy, unix_board, model, monkeypatch, step, outcome
):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    other = pcanode.fit(reference_array(1, 500)[0], channels=NAMES)
    deploy(model)
    monkeypatch.setattr(f"pcanode.deploy.{step}", interrupt)
    status, said = deploy(other)
    assert (status, outcome.format(old=model.model_id, new=other.model_id) in said) == (130, True)
    assert f"{booted(unix_board)[0].model_id:08x}" in said.splitlines()[-1]


def test_a_slow_node_shows_its_first_row_at_once_and_deploy_says_what_it_costs(
    command, deploy, unix_board, profile, model, tmp_path
):
    profile.write_text(profile.read_text("utf-8") + '[link]\nlatency = "2 s"\n', "utf-8")
    where = ("--board", profile, "--port", unix_board.port, "--rate", "10min")
    status, said = command("record", *where, "-o", tmp_path / "log.csv", "--duration", "10min")
    assert (status, "Wrote 1 row" in said, "a sample every 10 min" in said) == (0, True, True)
    said = deploy(model, "--rate", "10min")[1]
    cost, least = map(
        float, re.search(r"([\d.]+) bytes a sample.*take ([\d.]+)", said, re.S).groups()
    )
    assert 20 < cost < 35 and least < 5


def test_a_port_with_nothing_on_it_gets_one_line(command, tmp_path):
    status, said = command("doctor", "--port", tmp_path / "ttyACM0")
    assert (status, said.count("\n"), "cannot open" in said) == (1, 1, True)


def test_bench_on_the_unix_port_finds_no_allocation(command, model, tmp_path):
    pcanode.save(model, tmp_path / "model.py")
    status, said = command("bench", tmp_path / "model.py", "--json")
    figures = json.loads(said)["fixed"]
    assert {"kernel_us", "loop_us", "loop_worst_us"} <= set(figures)
    assert (status, figures["loop_heap_bytes"]) == (0, 0)
