"""No command destroys what cannot be made again, and each may replace its own results."""

import shutil
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from arrays import write_csv
from monitor.rig import until
from pcanode import load, wire
from pcanode.cli import main
from pcanode.reference import reference_array


def run(command):
    return main(command.split())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    train, later = reference_array(0, 1000, 600)
    later[200:300, 2] += 3
    log, model = write_csv(folder / "log.csv", train[:, :5]), folder / "model.py"
    assert run(f"fit {log} -o {model}") == 0
    later = write_csv(folder / "later.csv", later[:, :5])
    assert run(f"simulate {model} {later} --frames {folder / 'frames'}") == 0
    return folder


@pytest.fixture(autouse=True)
def folder(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def from_a_board():
    bodies = (
        f.raw[:5] + b"\x39\x30" + f.raw[7:-4]
        for f in wire.Splitter().feed(Path("frames").read_bytes())
    )
    return b"".join(body + zlib.crc32(body).to_bytes(4, "little") for body in bodies)


@pytest.mark.parametrize(
    "command",
    [
        *(f"simulate model.py later.csv {o}" for o in ("-o", "--trace", "--events", "--frames")),
        *(f"decode model.py frames {option}" for option in ("-o", "--events")),
        *(f"export {option}" for option in ("-o", "--events")),
        "evaluate model.py later.csv -o",
    ],
)
def test_a_log_a_capture_a_model_or_a_page_is_never_replaced(command, capsys):
    precious = [
        Path("log.csv").read_bytes(),
        b"seq,time,a,b\n0,0.5,1,2\n",
        b'{"seq": 0, "a": 1.5}\n',
        b"PAR1 and no more",
        b'<!doctype html>\n<html lang="en">\n<p>My notes on pcanode',
        Path("model.py").read_bytes(),
        from_a_board(),
    ]
    for content in precious:
        Path("mine").write_bytes(content)
        assert run(f"{command} mine") == 1
        assert "could not make it again" in capsys.readouterr().err
        assert Path("mine").read_bytes() == content


@pytest.mark.parametrize(
    "command",
    [
        "simulate model.py later.csv -o a --trace b --events c --frames d",
        "simulate model.py later.csv --plain --batch 1 --frames d",
        "decode model.py frames -o a --events b --scores --estimate",
        "evaluate model.py later.csv",
        "fit log.csv",
    ],
)
def test_a_command_runs_again_onto_its_own_results(command):
    assert run(command) == 0
    files = sorted(Path().iterdir())
    assert run(command) == 0
    assert sorted(Path().iterdir()) == files


def test_fit_keeps_the_model_that_old_frames_need(capsys):
    kept = f"model-0x{load('model.py').model_id:08X}.py"
    assert run("fit log.csv --tolerance 0.5") == 0
    assert f"kept as {kept}" in capsys.readouterr().err
    assert run("decode model.py frames") == 1
    assert run(f"decode {kept} frames") == 0


def test_fit_leaves_a_program_that_only_mentions_a_model():
    Path("main.py").write_text("from model import MODEL_ID\n")
    assert run("fit log.csv -o main.py") == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_no_partial_file(number):
    def as_from_a_terminal():
        signal.signal(number, signal.SIG_DFL)

    before = sorted(Path().iterdir())
    command = [sys.executable, "-m", "pcanode", "decode", "model.py", "-", "-o", "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=as_from_a_terminal) as process:
        until(lambda: list(Path().glob(".*partial*")))
        process.stdin.write(bytes(1 << 18))  # more than a pipe holds, so it has begun to read
        time.sleep(0.2)  # and now waits for more
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    "command",
    [
        "simulate model.py later.csv --flags -o",
        "simulate model.py later.csv --refit -o",
        "simulate model.py later.csv --trace",
        "decode model.py frames --scores --flags -o",
    ],
)
def test_extension_selects_table_format(command):
    for name in ("out.csv", "out.parquet", "out.parquet", "out.jsonl", "out.jsonl"):
        assert run(f"{command} {name}") == 0
    expected = pl.read_parquet("out.parquet")
    assert len(expected) == 600
    assert_frame_equal(pl.read_csv("out.csv", schema=expected.schema), expected)
    assert_frame_equal(pl.read_ndjson("out.jsonl", schema=expected.schema), expected)


@pytest.mark.parametrize(
    "command",
    [
        *(f"simulate model.py later.csv {o}" for o in ("-o", "--trace", "--events")),
        *(f"decode model.py frames {option}" for option in ("-o", "--events")),
        *(f"export {option}" for option in ("-o", "--events")),
        "record --board pico -o",
        "evaluate model.py later.csv -o",
    ],
)
def test_unknown_extension_is_refused(command, capsys):
    assert run(f"{command} out.xlsx") == 1
    assert "cannot write out.xlsx: end its name in ." in capsys.readouterr().err
    assert not Path("out.xlsx").exists()
