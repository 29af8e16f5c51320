"""However a log's rows are ordered and dated, each time comes once and in order."""

import csv
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arrays import pcanode as run_command
from log_forms import NAMES, TABLE, TIMES
from pcanode.errors import UserError
from pcanode.fitting.summary import Summary
from pcanode.logs import find_gaps, open_log

ROWS = np.arange(len(TABLE))
SECONDS = np.array([time.replace(tzinfo=UTC).timestamp() for time in TIMES])


def format_log(stamps, rows=ROWS, heading="time", table=TABLE):
    lines = [",".join([str(stamps[row]), *map(str, table[row])]) for row in rows]
    return "\n".join([",".join([heading, *NAMES])] * bool(heading) + lines) + "\n"


def format_stamps(time_format, times=TIMES):
    return [time.strftime(time_format) for time in times]


ORDERS = {
    "newest first": ROWS[::-1],
    "shuffled": np.random.default_rng(0).permutation(ROWS),
    "a block moved": np.r_[0:100, 250:300, 100:250, 300:400],
    "a ring buffer": np.roll(ROWS, 130),
    "overlapping downloads": np.r_[0:250, 180:400],
    "overlapping downloads, newest first": np.r_[249:-1:-1, 399:179:-1],
    "each download from the start": np.r_[0:100, 0:250, 0:400],
    "some rows repeated": np.sort(np.r_[ROWS, ROWS[::7], ROWS[::21]]),
    "every row doubled": ROWS.repeat(2),
}
CLOCKS = {
    "ISO": ("time", format_stamps("%F %T")),
    "day first": ("Date,Time", format_stamps("%d.%m.%Y,%R")),
    "epoch": ("timestamp", SECONDS.astype(int)),
    "elapsed": ("time [s]", 600 * ROWS),
    "parts": ("year,month,day,hour,minute", format_stamps("%Y,%-m,%-d,%-H,%-M")),
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("order", ORDERS)
def test_each_time_comes_once_and_in_order(read, order, clock):
    heading, stamps = CLOCKS[clock]
    log = read(format_log(stamps, ORDERS[order], heading))
    assert_array_equal(log.table, TABLE)
    assert_array_equal(np.diff(log.times), 600)
    assert log.period == 600
    if extra_count := len(ORDERS[order]) - len(ROWS):
        assert f"Left out {extra_count} rows that duplicated" in log.said
    else:
        assert "Sorted the rows" in log.said


def test_files_that_overlap_are_one_log(tmp_path):
    stamps = format_stamps("%d/%m/%Y %R")
    for name, rows in {
        "a": ROWS[:139:-1],
        "b": ROWS[:10],
        "c": ROWS[12:150],
        "d": ROWS[9:12],
    }.items():
        (tmp_path / name).write_text(format_log(stamps, rows), encoding="utf-8")
    log = open_log(sorted(tmp_path.iterdir()))
    assert_array_equal(log.read_samples().readings, TABLE)
    assert_array_equal(log.read_times(), SECONDS)
    assert list(log.dates()) == stamps


def test_conflicting_values_are_named(read):
    table = np.vstack([TABLE, TABLE[50] + [0, 0, 0.5, 0]])
    log = read(format_log([*TIMES, TIMES[50]], range(401), table=table))
    assert_array_equal(log.table, TABLE)
    old, new = table[[50, 400], 2]
    assert f"line 402 at {TIMES[50]}: Druck is {new:g}, and was {old:g}" in log.said


def test_two_loggers_under_the_same_names_are_refused(read):
    content = format_log(TIMES * 2, range(800), table=np.vstack([TABLE, TABLE + 1]))
    with pytest.raises(UserError, match=r"400 rows .* conflicting values.*--time-column none"):
        read(content)
    log = read(content, time_column="none")
    assert (len(log.table), log.times, log.period) == (800, None, None)


@pytest.mark.parametrize("clock", ["ISO", "epoch"])
@pytest.mark.parametrize(
    ("start", "rows"),
    [
        (datetime(2000, 1, 1), [250]),
        (datetime(1970, 1, 1), range(30)),
        (datetime(2000, 1, 1), range(200, 260)),
        (datetime(2080, 5, 17), [399]),
        (datetime(2021, 8, 9), [7, 8]),
    ],
)
def test_rows_dated_by_a_reset_clock_are_left_out(read, clock, start, rows):
    times = list(TIMES)
    for count, row in enumerate(rows):
        times[row] = start + timedelta(minutes=10 * count)
    epochs = [int(time.replace(tzinfo=UTC).timestamp()) for time in times]
    log = read(format_log(times if clock == "ISO" else epochs))
    assert_array_equal(log.table, np.delete(TABLE, rows, axis=0))
    assert_array_equal(log.times, np.delete(SECONDS, rows))
    assert "clock that was reset" in log.said


def test_a_gap_of_years_is_a_gap(read):
    log = read(format_log([time + timedelta(days=900 * (time > TIMES[99])) for time in TIMES]))
    assert_array_equal(log.table, TABLE)
    assert find_gaps(log.times, log.period).tolist() == [100]
    summary = Summary(log.timed_blocks(), 4, True, log.period)
    assert [len(segment) for segment in summary.segments] == [100, 300]
    assert_array_equal(summary.thinned_times, log.times)


@pytest.mark.parametrize("uptimes", [ROWS % 150, (ROWS + 900) % 1024, np.r_[0:200, 40:240]])
def test_an_uptime_continues_after_a_restart(read, uptimes):
    log = read(format_log(500 * uptimes, heading="millis"))
    assert_array_equal(log.table, TABLE)
    assert_allclose(np.diff(log.times), 0.5)


@pytest.mark.parametrize("rows", [ROWS, ROWS[::-1]], ids=["oldest first", "newest first"])
def test_a_time_of_day_continues_after_midnight(read, rows):
    log = read(format_log(format_stamps("%T"), rows))
    assert_array_equal(log.table, TABLE)
    assert_array_equal(np.diff(log.times), 600)


@pytest.mark.parametrize("order", ["oldest first", "newest first", "by local time"])
@pytest.mark.parametrize(
    ("zone", "start", "minutes", "time_format"),
    [
        ("Europe/Berlin", "2023-10-28", 15, "%F %R"),
        ("Europe/London", "2024-10-20", 60, "%d/%m/%Y %T"),
        ("America/Denver", "2023-11-04", 10, "%m/%d/%Y %I:%M %p"),
        ("Australia/Sydney", "2024-04-05", 30, "%FT%T"),
        ("Europe/Athens", "2024-03-30", 10, "%F %R"),
        ("America/Chicago", "2024-03-01", 60, "%F %R"),
        ("America/New_York", "2024-03-09", 10, "%F %T %Z"),
        ("Europe/Paris", "2023-10-28", 10, "%FT%T%z"),
    ],
)
def test_daylight_saving_gives_the_right_instants(read, zone, start, minutes, time_format, order):
    instants = [
        datetime.fromisoformat(f"{start}T00:00Z") + row * timedelta(minutes=minutes)
        for row in range(400)
    ]
    local = [instant.astimezone(ZoneInfo(zone)) for instant in instants]
    by_local_time = sorted(ROWS, key=lambda row: local[row].replace(tzinfo=None))
    rows = {"oldest first": ROWS, "newest first": ROWS[::-1], "by local time": by_local_time}[order]
    log = read(format_log(format_stamps(time_format, local), rows))
    assert_array_equal(log.table, TABLE)
    assert_array_equal(np.diff(log.times), 60 * minutes)


def format_with_24(time):
    previous = time - timedelta(seconds=1)
    return f"{previous:%F} 24:00" if previous.day != time.day else f"{time:%F %R}"


SPELLINGS = {
    "24:00": ("time", list(map(format_with_24, TIMES))),
    "midnight without a time": ("time", [str(t).removesuffix(" 00:00:00") for t in TIMES]),
    "seconds dropped halfway": ("time", [str(t)[: 19 if t < TIMES[200] else 16] for t in TIMES]),
    "YYYYMMDDhhmm": ("TIMESTAMP_START", format_stamps("%Y%m%d%H%M")),
    "YYYYMMDD and hhmm": ("date,time", format_stamps("%Y%m%d,%H%M")),
    "YYYYMMDD and hhmmss": ("date,time", format_stamps("%Y%m%d,%H%M%S")),
    "a date, an hour and a minute": ("Date,Hour,Min", format_stamps("%F,%-H,%-M")),
    "parts, day first": ("DD,MM,YY,hh,mm,ss", format_stamps("%d,%m,%y,%H,%M,%S")),
    "parts and a time of day": ("Year,Month,Day,Time", format_stamps("%Y,%m,%d,%R")),
    "day of the year": ("Year,DOY,HHMM", format_stamps("%Y,%-j,%H%M")),
    "parts without a header": ("", format_stamps("%Y,%m,%d,%H,%M")),
    "an array id and parts": ("", format_stamps("101,%Y,%-j,%H%M")),
    "spreadsheet serials": ("time", [f"{25_569 + s / 86_400:.8f}" for s in SECONDS]),
    "MATLAB serials": ("datenum", [f"{719_529 + s / 86_400:.8f}" for s in SECONDS]),
    "an offset": ("time", [f"{t + timedelta(hours=5.5)}+05:30" for t in TIMES]),
    "a column of zones": ("time,tz", [f"{t - timedelta(hours=5)},EST" for t in TIMES]),
    "nanoseconds": ("time", [f"{s:.0f}000000000" for s in SECONDS]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_right_instants(read, spelling):
    heading, stamps = SPELLINGS[spelling]
    log = read(format_log(stamps, heading=heading))
    assert_array_equal(log.table, TABLE)
    assert_array_equal(log.times, SECONDS)
    assert len(set(log.dates())) == len(TABLE)


def test_stamps_without_seconds_lose_no_row(read):
    times = [TIMES[0] + timedelta(seconds=10 * row) for row in range(400)]
    log = read(format_log(format_stamps("%d/%m/%Y %R", times)))
    assert_array_equal(log.table, TABLE)
    assert_allclose(np.diff(log.times), 10)


def test_a_later_part_of_the_file_shows_that_the_day_comes_first(read, small_chunks):
    times = [datetime(2024, 4, 3) + timedelta(minutes=5 * row) for row in range(400)]
    for time_format in ("%d/%m/%Y %R", "%m/%d/%Y %R"):
        log = read(format_log(format_stamps(time_format, times)))
        assert log.times[-1] == times[-1].replace(tzinfo=UTC).timestamp()


def test_a_duration_may_pass_a_day(read):
    log = read(format_log([f"{row // 3}:{row % 3 * 20:02}:00" for row in ROWS]))
    assert_array_equal(log.times, 1200 * ROWS)


def test_times_that_cannot_be_read_are_reported(read):
    log = read(format_log(format_stamps("%d märz %Y %R")))
    assert_array_equal(log.table, TABLE)
    assert "such times as '01 märz 2024 22:00' need a --time-format" in log.said


def test_a_row_without_a_time_is_left_out(read):
    log = read(format_log([*TIMES[:9], "", "2024-13-45 00:00:00", *TIMES[11:]]))
    assert_array_equal(log.table, np.delete(TABLE, [9, 10], axis=0))
    assert "2 rows without a valid time, first log.csv line 11" in log.said


def test_simulate_dates_its_rows_across_a_gap(tmp_path):
    times = [time + timedelta(days=40 * (time > TIMES[199])) for time in TIMES]
    log, model, output = (tmp_path / name for name in ("log.csv", "model.py", "output.csv"))
    log.write_text(format_log(times, ROWS[::-1]), encoding="utf-8")
    run_command("fit", log, "-o", model)
    run_command("simulate", model, log, "-o", output)
    rows = list(csv.DictReader(output.read_text(encoding="utf-8-sig").splitlines()))
    assert [row["date"] for row in rows] == list(map(str, times))
    assert [float(row["time"]) for row in rows] == [(t - times[0]).total_seconds() for t in times]
