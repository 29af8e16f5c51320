"""Flags, dates and a fit's view of its own log, through the command line."""

import json
import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import pcanode
from alarms.scenes import RARELY, drifting_array
from pcanode import alarms
from pcanode.cli import main

TRAIN, HEALTHY = drifting_array(0, 3000, 3000, channels=6)


def date(row):
    """Every ten minutes, with a week's break after row 100."""
    return str(datetime(2025, 3, 1) + timedelta(days=7 * (row > 100), minutes=10 * row))


def write_log(path, table):
    rows = (",".join([date(i), *(f"{x:.4f}" for x in row)]) for i, row in enumerate(table))
    path.write_text(
        "\n".join(["time,a,b,c,d,e,f", *rows, ""]).replace(date(50), f"remark\n{date(50)}")
    )
    return path


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert not main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.py"
    pcanode.save(pcanode.fit(TRAIN, channels=list("abcdef"), false_alarms=RARELY), path)
    return path


def test_every_reading_gets_a_flag_dated_back_to_the_start_of_its_fault(model, run, tmp_path):
    table = HEALTHY.copy()
    table[500:800, 1] += 5
    table[1200:1800, 3] += np.linspace(0, 3, 600)
    table[2200:2300, 4] = table[2200, 4]
    table[2500, 0] = np.nan
    log, frames = write_log(tmp_path / "log.csv", table), tmp_path / "frames"
    out, again, events = (tmp_path / name for name in ("out.csv", "again.csv", "events.jsonl"))
    run("simulate", model, log, "-o", out, "--flags", "--frames", frames, "--events", events)
    rows = pl.read_csv(out)

    def span(name, flag):
        return np.flatnonzero(rows[f"{name} flag"] == flag)[[0, -1]].tolist()

    told = [json.loads(line) for line in events.read_text().splitlines()]
    drift = next(event for event in told if event["channel"] == "d")
    assert span("b", 4) == [500, pytest.approx(800, abs=8)]
    assert 1190 < span("d", 3)[0] < drift["seq"] - 30
    assert span("e", 4) == pytest.approx([2200, 2300], abs=2)
    assert span("a", 9) == [2500, 2500]
    assert set(rows["f flag"]) == {1}
    assert rows["date"].to_list() == [date(row) for row in range(len(table))]
    assert all(event["date"] == date(event["seq"]) for event in told)
    run("decode", model, frames, "-o", again, "--flags")
    assert pl.read_csv(again).drop("time").equals(rows.drop("date", "time"))


@pytest.mark.parametrize("restart", [10, 300])
def test_after_a_restart_seq_is_still_the_row_of_the_log(model, run, tmp_path, restart):
    table, events = HEALTHY[:700].copy(), tmp_path / "events.jsonl"
    table[500:, 1] += 5
    log = write_log(tmp_path / "log.csv", table)
    run("simulate", model, log, "--events", events, "--restart-at", restart)
    alarm = json.loads(events.read_text().splitlines()[-1])
    assert (alarm["seq"], alarm["date"]) == (503, date(503))


def test_fit_names_a_lasting_fault_with_its_dates_and_is_not_blind_to_it(run, tmp_path):
    table, path = TRAIN.copy(), tmp_path / "model.py"
    table[2704:, 2] += 3
    said = run("fit", write_log(tmp_path / "log.csv", table), "-o", path)
    assert f"c reads 3 high from {date(2704)} to {date(2999)}" in said
    assert "clean enough" not in said
    assert "samples (13.9 days)" in said
    assert alarms.smallest_faults(pcanode.load(path))[2] < 0.6
    assert "clean enough" in run("fit", write_log(tmp_path / "log.csv", TRAIN), "-o", path)


def test_fit_leaves_out_a_channel_that_is_pinned_for_half_of_the_log(run, tmp_path):
    table, path = TRAIN.copy(), tmp_path / "model.py"
    table[:1500, 2] = 512.25
    said = run("fit", write_log(tmp_path / "log.csv", table), "-o", path)
    assert f"c is stuck at 512.25 from {date(0)} to {date(1499)}" in said
    assert pcanode.load(path).high.max() < 50


def test_fit_keeps_the_rows_of_an_idle_array():
    table = np.zeros((3000, 6))
    table[2000:] = TRAIN[:1000].round(1)
    assert pcanode.fit(table).low.tolist() == np.minimum(table.min(axis=0), 0).tolist()


def test_fit_says_which_sensor_has_moved_since_the_previous_model(model, run, tmp_path):
    def fit(table):
        log = write_log(tmp_path / "log.csv", table)
        return run("fit", log, "-o", tmp_path / "model.py", "--previous", model)

    assert "No sensor is seen to have moved" in fit(HEALTHY)
    moved = re.findall(r"(\w+) has moved by (\S+) since", fit(HEALTHY - 2 * np.eye(6)[4]))
    assert [(name, float(size)) for name, size in moved] == [("e", pytest.approx(-2, abs=0.3))]


def test_fit_names_both_sensors_of_the_drifting_year(shared_data, run, tmp_path):
    said = run("fit", shared_data / "faults" / "drift.csv", "-o", tmp_path / "model.py")
    named = {line.split()[1] for line in said.splitlines() if "drifted" in line}
    assert named == {"temp1", "temp3"}
