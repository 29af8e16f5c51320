"""`pcanode decode`, as a user runs it."""

import csv
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from arrays import assert_refused, pcanode
from frame_rig import FramingNode
from pcanode import save, wire
from pcanode.simulation import simulate


@pytest.fixture
def decode(model, tmp_path):
    def run(frames, *options, model=model):
        save(model, tmp_path / "model.py")
        (tmp_path / "frames").write_bytes(b"".join(frames))
        return pcanode("decode", "model.py", "frames", *options, cwd=tmp_path)

    return run


def test_a_rough_capture_gives_its_good_samples_and_an_account(decode, frames, later, tmp_path):
    capture = [b"MPY: soft reboot\r\n", frames[1], frames[3], frames[2], frames[2], frames[4][:-9]]
    done = decode([*capture, frames[5], frames[6][:20]], "-o", "out.csv", "--events", "events")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["seq", "time", *(f"c{i}" for i in range(6)), "q_alarm"]
    assert table.seq.tolist() == table.time.tolist() == [*range(32, 128), *range(160, 192)]
    assert np.abs(table.iloc[:, 2:-1] - later[table.seq]).max(axis=None) <= 0.1
    gap = json.loads((tmp_path / "events").read_text())
    assert (gap["event"], gap["seq"], gap["samples"]) == ("gap", 128, 32)
    for line in ("first frame: 32", "Samples lost: 32", "Duplicate frames left out: 1", "damaged"):
        assert line in done.stderr


def test_frames_of_another_model_are_refused(decode, model, frames, tmp_path):
    (tmp_path / "out.csv").write_text("seq,time,earlier work,q_alarm")
    done = decode(frames, "-o", "out.csv", model=replace(model, q_limit=2 * model.q_limit))
    assert_refused(done, f"{model.model_id:08X}", "give the model.py")
    assert (tmp_path / "out.csv").read_text() == "seq,time,earlier work,q_alarm"


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"\xf5" * 5000])
def test_a_file_without_frames_is_refused(decode, content, tmp_path):
    assert_refused(decode([content], "-o", "out.csv"), "no frames")
    assert not (tmp_path / "out.csv").exists()


def test_the_frames_are_never_overwritten(decode, frames):
    assert_refused(decode(frames, "-o", "frames"), "already used")


def test_a_dead_channel_is_empty_unless_an_estimate_is_asked_for(decode, model, later, tmp_path):
    table = later[:64].copy()
    table[10:20, 2] = np.nan
    frames = FramingNode(model).run(table).flush()
    decode(frames, "-o", "empty.csv")
    decode(frames, "-o", "filled.csv", "--estimate")
    assert (tmp_path / "empty.csv").read_text().splitlines()[11].split(",")[4] == ""
    filled = pd.read_csv(tmp_path / "filled.csv")
    assert filled.estimated.dropna().to_dict() == dict.fromkeys(range(10, 20), "c2")
    assert filled.c2.to_numpy() == pytest.approx(later[:64, 2], abs=0.5)


def test_plain_frames_give_the_scores_and_q(decode, model, later, tmp_path):
    stream, trace = simulate(model, later, plain=True)
    done = decode([stream], "-o", "out.csv", "--scores")
    table = pd.read_csv(tmp_path / "out.csv")
    errors = abs(table[["t1", "t2"]].to_numpy() - trace.scores).max(axis=1)
    assert (errors <= 1.05 * abs(trace.scores).max(axis=1) / 2**15 + 1e-6).all()
    assert table.q.to_numpy() == pytest.approx(trace.q, rel=2 ** (1 / 64) - 1 + 2e-4)
    assert (table.q_alarm == trace.q_alarm).all()
    assert "promise no tolerance" in done.stderr


def test_names_stay_text_and_apart_from_our_columns(model, later, tmp_path):
    model = replace(model, channels=("=1+1", '"a", b', "-5 cm", "-0.5", "time", "@é\r\n"))
    wire.write_decoded(model, FramingNode(model).run(later[:3]).flush(), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[2:-1] == ["'=1+1", '"a", b', "'-5 cm", "-0.5", "time (channel)", "'@é\r\n"]
    assert [len(row) for row in rows] == [9] * 3


def test_a_long_stream_is_written_whole_and_in_order(model, later, tmp_path):
    table = np.tile(later, (700, 1))
    stream, _ = simulate(model, table)
    summary = wire.write_decoded(model, [stream], tmp_path / "out.csv")
    decoded = pd.read_csv(tmp_path / "out.csv")
    assert summary.samples == len(table)
    assert (decoded.seq == decoded.index).all()
    assert np.abs(decoded.iloc[:, 2:-1] - table).max(axis=None) <= 0.1
