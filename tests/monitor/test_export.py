import csv
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from monitor.playback import deliver, open_receiver
from pcanode.cli import main
from pcanode.simulation import simulate
from pcanode.wire import Splitter


def test_csv_and_parquet_hold_the_readings_with_names_as_text(database, model, faulty):
    assert main(["export", "-o", "a.csv"]) == main(["export", "-o", "a.parquet"]) == 0
    text, typed = pl.read_csv("a.csv", try_parse_dates=True), pl.read_parquet("a.parquet")
    assert text.columns[:5] == ["seq", "time", "<b>c0</b>", "'=c1", "time (channel)"]
    assert typed.columns[3] == "=c1"
    assert text.rows() == typed.rows()
    assert Path("a.csv").read_text().splitlines()[2].startswith("1,2027-01-15T08:00:00.100Z,")
    readings = typed[:, 2:-3].to_numpy()
    assert np.array_equal(np.isnan(readings), np.isnan(faulty))
    assert not np.any(np.abs(readings - faulty) > model.tolerance)


def test_a_range_includes_its_start_and_not_its_end(database):
    times = ["--from", "2027-01-15T08:00:10Z", "--to", "2027-01-15 09:01:00+01:00"]
    assert main(["export", *times, "-o", "a.csv", "--events", "a.jsonl"]) == 0
    assert pl.read_csv("a.csv")["seq"].to_list() == list(range(100, 600))
    [event] = map(json.loads, Path("a.jsonl").read_text().splitlines())
    assert (event["event"], event["channel"]) == ("alarm", "c5")


def test_events_name_gaps_and_hold_no_formula(model, model_path, healthy):
    table = healthy.copy()
    table[2000:, 1] = np.nan
    frames = Splitter().feed(simulate(model, table, period=0.1)[0])
    lost = frames.pop(5)
    with open_receiver(Path("pcanode.db")) as receiver:
        deliver(receiver, frames)
    assert main(["export", str(model_path), "--events", "events.csv"]) == 0
    gap, alarm = csv.DictReader(Path("events.csv").read_text().splitlines())
    assert (gap["event"], int(gap["seq"]), float(gap["size"])) == ("gap", lost.seq, lost.samples)
    assert (alarm["channel"], alarm["text"]) == ("'=c1", "'=c1 gives no reading")


def test_fit_refuses_an_export(database, capsys):
    main(["export", "-o", "a.csv"])
    assert main(["fit", "a.csv", "-o", "model.py"]) == 1
    assert "decoded readings" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("", "say what to write"),
        ("-o a.csv --db none.db", "no database none.db"),
        ("-o a.csv --db notes.txt", "not a database"),
        ("-o a.csv --node n2", "--node: n1"),
        ("-o a.csv --from 1/2/27", "cannot read the time"),
        ("-o a.csv --from 2027-02-01", "no readings of n1"),
        ("-o a.csv --from 1h --to 2h", "earlier than"),
        ("-o a.csv --exact", "no exact readings"),
        ("-o a.xlsx", "end its name in .csv"),
        ("-o pcanode.db", "already used"),
        ("pcanode.db -o a.csv", "--db pcanode.db"),
    ],
)
def test_mistakes_get_one_line_and_no_file(database, capsys, arguments, advice):
    Path("notes.txt").write_text("some notes " * 100)
    assert main(["export", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert advice in line
    assert not list(Path().glob("*a.*"))


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_it_runs_again_onto_its_own_files_but_not_onto_a_log(database, suffix):
    for _ in range(2):
        assert main(["export", "-o", f"a{suffix}", "--events", f"b{suffix}"]) == 0
    pl.DataFrame({"time": [1.0], "probe": [2.0]}).write_parquet("log.parquet")
    assert main(["export", "-o", "log.parquet"]) == 1
