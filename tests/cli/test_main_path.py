"""fit, simulate, decode and demo, as a user runs them."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from arrays import assert_refused, pcanode, write_csv
from pcanode import load
from pcanode.reference import reference_array


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("day")
    train, later = reference_array(0, 1000, 500)
    later[200:300, 5] += 2
    later[400, 7] = np.nan
    write_csv(folder / "log.csv", train)
    write_csv(folder / "later.csv", later)
    done = pcanode("fit", "log.csv", "-o", "model.py", cwd=folder)
    assert done.returncode == 0, done.stderr
    (folder / "verdict.txt").write_text(done.stdout)
    return folder


def test_fit_opens_with_a_verdict_and_gives_the_figures(folder):
    verdict = (folder / "verdict.txt").read_text()
    assert verdict.startswith("This log is long and clean enough.")
    for phrase in ("smallest fault", "bytes a sample", "pcanode evaluate model.py", "k = 3 of 16"):
        assert phrase in verdict


def test_fit_says_what_is_wrong_with_a_log(tmp_path):
    (table,) = reference_array(0, 300)
    table[::20] = np.random.default_rng(0).uniform(-99, 99, (15, 16))
    table[:, 3] = 5.5
    table[1::5, 9] = np.nan
    verdict = pcanode("fit", write_csv(tmp_path / "log.csv", table), cwd=tmp_path).stdout
    for phrase in ("It is short", "15 rows look like glitches", "often in c9", "c3 never changed"):
        assert phrase in verdict


def test_the_same_log_gives_the_same_file(folder, tmp_path):
    pcanode("fit", folder / "log.csv", "-o", tmp_path / "again.py", check=True)
    assert (tmp_path / "again.py").read_bytes() == (folder / "model.py").read_bytes()


@pytest.mark.parametrize("engine", ["fixed", "ulab"])
def test_from_a_log_to_frames_and_back(folder, tmp_path, engine):
    model, later = load(folder / "model.py"), pd.read_csv(folder / "later.csv").to_numpy()
    outputs = ["-o", "direct.csv", "--trace", "trace.csv", "--frames", "frames.bin"]
    inputs = [folder / "model.py", folder / "later.csv"]
    pcanode("simulate", *inputs, "--engine", engine, *outputs, cwd=tmp_path, check=True)
    outputs = ["-o", "decoded.csv", "--events", "events.jsonl"]
    pcanode("decode", folder / "model.py", "frames.bin", *outputs, cwd=tmp_path, check=True)

    trace = pd.read_csv(tmp_path / "trace.csv")
    assert list(trace) == ["seq", "t1", "t2", "t3", "q", "q_alarm"]
    assert trace.seq.tolist() == list(range(500))
    assert trace.q[:400].to_numpy() == pytest.approx(model.q(later[:400]), rel=0.01)

    assert (tmp_path / "direct.csv").read_bytes() == (tmp_path / "decoded.csv").read_bytes()
    decoded = pd.read_csv(tmp_path / "decoded.csv")
    error = abs(decoded[list(model.channels)].to_numpy() - later) / model.tolerance
    assert np.argwhere(np.isnan(error)).tolist() == [[400, 7]]
    assert np.nanmax(error) <= 1
    assert decoded.q_alarm.tolist() == trace.q_alarm.tolist()

    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    on_c5 = [(e["event"], e["seq"]) for e in events if e.get("channel") == "c5"]
    assert [event for event, _ in on_c5] == ["alarm", "clear"]
    assert 200 <= on_c5[0][1] < 210 and 300 <= on_c5[1][1] < 400


def test_decoded_readings_are_refused_by_fit(folder, tmp_path):
    decoded = tmp_path / "decoded.csv"
    pcanode("simulate", folder / "model.py", folder / "log.csv", "-o", decoded, check=True)
    assert_refused(pcanode("fit", decoded, cwd=tmp_path), "decoded readings", "pcanode record")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit absent.csv -o new.py", "absent.csv"),
        ("fit log.csv -o log.csv", "another output name"),
        ("fit log.csv -o later.csv", "is not a model"),
        ("fit log.csv -o nowhere/new.py", "create the folder"),
        ("fit log.csv -o new.py --components three", "whole number or auto"),
        ("fit log.csv -o new.py --tolerance 0,5", "0.5"),
        ("fit log.csv -o new.py --false-alarms 2", "1/100000"),
        ("fit log.csv -o new.py --range 5:1", "LOW below HIGH"),
        ("simulate log.csv later.csv -o new.csv", "not a pcanode model"),
        ("simulate model.py later.csv --batch 0 -o new.csv", "batch"),
        ("simulate model.py later.csv -o new.csv --trace new.csv", "another output name"),
        ("evaluate model.py absent.csv", "absent.csv"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(folder, arguments, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert_refused(pcanode(*arguments.split(), cwd=folder), words)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_help_imports_no_heavy_library():
    check = (
        "import sys, pcanode.cli as c; c._parser(); print({'numpy', 'polars'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize("engine", ["fixed", "ulab"])
def test_a_lake_thermistor_string_as_its_logger_wrote_it(shared_data, tmp_path, engine):
    log = shared_data / "arrays" / "mendota.wtr"
    pcanode("fit", log, cwd=tmp_path, check=True)
    pcanode(
        "simulate", "model.py", log, "--engine", engine, "--frames", "f", cwd=tmp_path, check=True
    )
    pcanode("decode", "model.py", "f", "-o", "decoded.csv", cwd=tmp_path, check=True)
    model = load(tmp_path / "model.py")
    names = list(model.channels)
    error = pd.read_csv(tmp_path / "decoded.csv")[names] - pd.read_csv(log, sep="\t")[names]
    assert error.shape == (9935, 23)
    assert (abs(error.to_numpy()) <= model.tolerance).all()
