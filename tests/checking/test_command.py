"""`pcanode check`: what it keeps, adds, prints and refuses."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pcanode.cli import main

CHANNELS = [f"T{index}" for index in range(1, 6)]
FLAGS = [f"{name} flag" for name in CHANNELS]


def read_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_cells_are_kept_as_spelt_and_faults_are_flagged(run_check, faulty):
    faulty.insert(1, "logger_id", "007")
    faulty["remark"] = ['door, "open"', *[""] * 2999]
    faulty.loc[10, "T1"] = -9999
    checked = run_check(faulty, float_format="%.3f")
    added = [f"{name} {kind}" for name in CHANNELS for kind in ("flag", "reason")]
    assert list(checked) == [*faulty, *added]
    pd.testing.assert_frame_equal(checked[list(faulty)], read_text("log.csv"))
    flags = checked[FLAGS].astype(int).to_numpy()
    assert flags[10, 0] == 9
    assert (flags[700:730, 4] == 9).all()
    assert np.isin(flags[1505:1695, 1], (3, 4)).all()
    assert np.isin(flags[2205:2495, 3], (3, 4)).all()
    assert (flags[:, 2] == 1).all()
    assert ((checked.filter(like="reason") == "").to_numpy() == (flags == 1)).all()


def test_summary_gives_sensor_time_and_size(run_check, faulty, capsys):
    run_check(faulty.rename(columns={name: f"{name} [degC]" for name in CHANNELS}))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Checked 15,000 readings:")
    [line] = [line for line in lines if "T2" in line]
    assert "2026-03-11 10:00:00" in line
    assert float(re.search(r"(\+[\d.]+) degC", line)[1]) == pytest.approx(5, abs=0.3)


def test_sensors_that_are_dead_for_most_or_all_of_the_log_get_flags(run_check, healthy):
    log = healthy.assign(T2=healthy["T2"][:500], T3=np.nan, remark="")
    checked = run_check(log, "--fill", "--report", "report.html")
    assert checked["T2 flag"].tolist() == ["1"] * 500 + ["9"] * 2500
    assert (checked["T3 flag"] == "9").all()
    assert (checked["T2 estimate"][500:].astype(float) - healthy["T2"]).abs().max() < 0.4
    assert "remark flag" not in checked


def test_parquet_columns_of_any_type_are_kept(run_check, healthy):
    frame = pl.DataFrame(healthy[:50].to_dict("list"))
    frame = frame.with_columns(a=pl.lit([1, 2]), b=pl.duration(seconds=5), c=pl.lit(b"1"))
    frame.write_parquet("log.parquet")
    assert main(["check", "log.parquet", "-o", "checked.csv"]) == 0
    assert read_text("checked.csv").loc[0, ["a", "b", "c"]].tolist() == ["[1, 2]", "PT5S", "0x31"]


def test_healthy_log_passes(run_check, healthy, capsys):
    assert (run_check(healthy)[FLAGS] == "1").all(axis=None)
    assert "No fault was found" in capsys.readouterr().out


def test_reading_that_fails_two_tests_is_listed_once(run_check, healthy, capsys):
    healthy.loc[1000, "T3"] = 300
    run_check(healthy)
    [line] = capsys.readouterr().out.splitlines()[2:]
    assert line.split()[:3] == ["T3", "range", "fail"]


def test_undated_log_is_summarised_by_row(run_check, faulty, capsys):
    run_check(faulty.drop(columns="time"))
    assert re.search(r"T2 .* row 1,501 ", capsys.readouterr().out)


def test_rows_keep_their_order_and_flags_follow_time(run_check, faulty):
    expected = run_check(faulty)
    assert run_check(faulty[::-1]).equals(expected[::-1].reset_index(drop=True))


def test_unusable_rows_are_kept_and_flagged(run_check, faulty):
    extra = faulty.loc[[1600, 20, 30]].copy()
    extra.loc[20, "T1"] += 1
    extra.loc[30, "time"] = ""
    checked = run_check(pd.concat([faulty, extra]))
    assert checked.iloc[-3].equals(checked.iloc[1600])
    assert checked[["T1 flag", "T1 reason"]][-2:].to_numpy().tolist() == [
        ["3", "conflict"],
        ["3", "no_time"],
    ]


def test_several_files_are_one_log(run_check, faulty):
    expected = run_check(faulty)
    faulty[:1600].to_csv("a.csv", index=False)
    faulty[1600:][["time", *CHANNELS[::-1]]].to_csv("b.csv", index=False)
    assert main(["check", "a.csv", "b.csv", "-o", "both.csv"]) == 0
    assert read_text("both.csv").equals(expected)


def test_long_log_gets_one_flag_column(run_check, faulty):
    expected = run_check(faulty).melt("time", FLAGS)["value"]
    long = faulty.melt("time", var_name="sensor").sort_values("time", kind="stable")
    checked = run_check(long)
    assert list(checked) == ["time", "sensor", "value", "value flag", "value reason"]
    assert checked["value flag"].tolist() == expected[long.index].tolist()
    checked = run_check(long, "--columns", "T[1-4]")
    assert checked.loc[4, ["value flag", "value reason"]].tolist() == ["2", "unchecked"]


def test_decimal_commas_become_points(run_check, faulty):
    expected = run_check(faulty)
    assert run_check(faulty, sep=";", decimal=",").equals(expected)


def test_checking_a_checked_file_changes_nothing(run_check, faulty):
    run_check(faulty, "--fill")
    assert main(["check", "checked.csv", "--fill", "-o", "again.csv"]) == 0
    assert Path("again.csv").read_bytes() == Path("checked.csv").read_bytes()


def test_input_column_with_the_name_of_a_flag_is_renamed(run_check, healthy):
    checked = run_check(healthy.assign(**{"T1 flag": "good"}))
    assert checked.loc[0, ["T1 flag (input)", "T1 flag"]].tolist() == ["good", "1"]


def test_formulas_are_escaped_and_numbers_are_not(run_check, healthy):
    cells = ["=1+1", "@SUM(A1)", "-cmd", "-", "-1e-3", "+5"]
    healthy["remark"] = cells + ["ok"] * 2994
    checked = run_check(healthy.rename(columns={"T1": "=T1"}))
    assert checked["remark"][:6].tolist() == ["'=1+1", "'@SUM(A1)", "'-cmd", "-", "-1e-3", "+5"]
    assert {"'=T1", "'=T1 flag"} < set(checked)


def test_formulas_in_categories_are_escaped(run_check, healthy):
    frame = pl.DataFrame(healthy[:50].to_dict("list"))
    formula = pl.lit("=1+1")
    frame = frame.with_columns(a=formula.cast(pl.Enum(["=1+1"])), b=formula.cast(pl.Categorical))
    frame.write_parquet("log.parquet")
    assert main(["check", "log.parquet", "-o", "checked.csv"]) == 0
    assert read_text("checked.csv").loc[0, ["a", "b"]].tolist() == ["'=1+1"] * 2


@pytest.mark.parametrize(("row_count", "channel_count"), [(1, 5), (3, 5), (40, 2), (3000, 1)])
def test_small_logs_pass(run_check, healthy, row_count, channel_count):
    log = healthy.iloc[:row_count, : channel_count + 1]
    checked = run_check(log, "--fill", "--report", "report.html")
    assert checked[FLAGS[:channel_count]].to_numpy().tolist() == [["1"] * channel_count] * row_count


def test_range_fails_readings_outside_it(run_check, healthy):
    limit = healthy["T3"].quantile(0.9)
    checked = run_check(healthy, f"--range=T3=-40:{limit + 0.001}", "--fill")
    is_outside = healthy["T3"] > limit + 0.001
    assert (checked["T3 flag"][is_outside] == "4").all()
    assert checked["T3 estimate"][is_outside].astype(float).max() <= limit + 0.0011


def test_fill_estimates_missing_and_failed_readings_only(run_check, faulty, healthy):
    run_check(faulty, "--fill")
    checked = pd.read_csv("checked.csv")
    for name in CHANNELS:
        estimates = checked[f"{name} estimate"]
        assert estimates.notna().equals(checked[f"{name} flag"].isin([4, 9]))
        assert not ((estimates - healthy[name]).abs() > 0.3).any()
    assert checked["T4 estimate"].count() > 250


def test_model_finds_fault_that_spans_the_whole_log(run_check, healthy):
    healthy[:2000].to_csv("train.csv", index=False)
    assert main(["fit", "train.csv"]) == 0
    later = healthy[2000:].assign(T3=lambda frame: frame["T3"] + 4)[["time", *CHANNELS[::-1]]]
    checked = run_check(later, "--model", "model.py")
    assert (checked["T3 flag"] != "1").mean() > 0.9
    assert (checked["T1 flag"] == "1").all()


def test_parquet_has_numbers_and_keeps_identifiers(run_check, faulty):
    expected = run_check(faulty.assign(logger_id="007", record=range(3000)))
    for _ in range(2):
        assert main(["check", "log.csv", "-o", "checked.parquet"]) == 0
    checked = pl.read_parquet("checked.parquet")
    assert checked.columns == list(expected)
    assert checked.select("logger_id", "record").row(5) == ("007", 5)
    np.testing.assert_array_equal(checked[CHANNELS], faulty[CHANNELS])
    np.testing.assert_array_equal(checked[FLAGS], expected[FLAGS].astype(int))
    assert checked["T4 reason"].cast(str).fill_null("").to_list() == expected["T4 reason"].tolist()


@pytest.mark.parametrize(("step", "dimension"), [(1, "time"), (-1, "row")])
def test_netcdf_follows_cf(run_check, faulty, step, dimension):
    import netCDF4

    faulty = faulty[::step]
    expected = run_check(faulty.rename(columns={"T4": "4 m [degC]"}))
    for _ in range(2):
        assert main(["check", "log.csv", "--fill", "-o", "checked.nc"]) == 0
    with netCDF4.Dataset("checked.nc") as dataset:
        reading, time = dataset["x4_m_degC"], dataset["time"]
        assert (reading.dimensions, reading.units) == ((dimension,), "degC")
        np.testing.assert_array_equal(reading[:], faulty["T4"])
        dates = netCDF4.num2date(time[:], time.units, time.calendar)
        assert list(map(str, dates)) == faulty["time"].tolist()
        flag, reason = (dataset[name] for name in reading.ancillary_variables.split())
        np.testing.assert_array_equal(flag[:], expected["4 m flag"].astype(int))
        assert dict(zip(flag.flag_values, flag.flag_meanings.split(), strict=True))[4] == "fail"
        meanings = dict(zip(reason.flag_values, reason.flag_meanings.split(), strict=True))
        assert len(set(meanings.values())) == len(meanings)
        assert [meanings[code] for code in reason[:]] == [
            r or "pass" for r in expected["4 m reason"]
        ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o log.csv", "already used"),
        ("-o other.csv", "could not make it again"),
        ("-o out.xlsx", "end its name in .csv or .parquet"),
        ("-o out.nc", "pcanode[netcdf]"),
        ("-o absent/out.csv", "create the"),
        ("-o out.csv --report absent/report.html", "create the"),
        ("--report report.pdf", "end its name in .html"),
        ("--fill", "give -o"),
        ("-o out.csv --range X=0:1", "no channel matches"),
    ],
)
def test_refusal_is_one_line_and_writes_nothing(
    run_check, healthy, arguments, message, capsys, monkeypatch
):
    run_check(healthy[:100])
    healthy.to_csv("other.csv")
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    capsys.readouterr()
    assert main(["check", "log.csv", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_report_plots_each_fault_and_escapes_names(run_check, faulty):
    run_check(faulty.rename(columns={"T2": "<script>T2"}), "--report", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "<script" not in page
    captions = re.findall(r"<figcaption>(.*?):", page)
    assert {"&lt;script&gt;T2", "T4"} <= set(captions)
    assert page.count("<svg") == len(captions) + 1
