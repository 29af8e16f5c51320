"""Which columns become channels, and how names are matched."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from log_forms import NAMES, TABLE, lines, text
from pcanode.errors import UserError

ROWS = np.arange(len(TABLE))
NOISE = np.random.default_rng(0).standard_normal(len(ROWS))


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("level", ROWS / 100),
        ("oven", 20 + ROWS + NOISE / 100),
        ("T", 20 + np.cumsum(abs(NOISE))),
        ("T", 20 + ROWS + NOISE / 100),
        ("HR", np.round(50 + 9 * np.sin(ROWS / 20))),
        ("t [degC]", 20 + ROWS / 2),
        ("energy", np.cumsum(np.round(abs(3 * NOISE)))),
        ("meter", 1.5e9 + np.cumsum(np.round(abs(300 * NOISE)))),
        ("sample temp", 20 + ROWS / 2),
        ("NO", np.round(50 + 9 * NOISE)),
        ("count", np.round(50 + 9 * NOISE)),
        ("response time", 50 + NOISE),
        ("day tank", np.round(500 - ROWS * 0.7)),
        ("", 20 + np.cumsum(abs(NOISE))),
    ],
)
def test_a_sensor_that_rises_or_is_whole_is_a_channel(read, heading, values):
    content = lines(first=(heading, lambda row: repr(float(values[row]))))
    assert_array_equal(read("".join(content[0 if heading else 1 :])).table[:, 0], values)


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Zähler", ROWS + 70),
        ("RECORD", (ROWS + 100) % 256),
        ("seq", ROWS + ROWS // 7),
        ("Unnamed: 0", 3 * ROWS),
        ("t", ROWS / 50),
        ("elapsed", np.cumsum(abs(NOISE))),
        ("UptimeMs", 1000 * (ROWS % 150) + np.round(9 * NOISE)),
        ("minute", ROWS * 30 % 60),
        ("MinutesInYear", 139_000 + 10 * ROWS),
        ("q_alarm", ROWS % 90 == 0),
    ],
)
def test_counters_and_clocks_are_not(read, heading, values):
    content = text(first=(heading, lambda row: repr(float(values[row]))))
    log = read(content)
    assert (log.channels, log.other_columns) == (NAMES, (heading,))
    assert read(content, columns=[heading, "Druck"]).channels == (heading, "Druck")


HEADINGS = ("T1", "T[2]", "Temp, °F (S/N 7)", "RH 1 [%]")


@pytest.mark.parametrize(
    ("patterns", "picked"),
    [
        (["t*"], [0, 1, 2]),
        (["rh*, T[1-9]"], [3, 0]),
        (["T[2]", "T1"], [1, 0]),
        (["T1,Temp, °F (S/N 7),rh_1"], [0, 2, 3]),
        (["temp", "*[%]"], [2, 3]),
        (["T1,t?", "RH 1 [%]"], [0, 3]),
    ],
)
def test_columns_option(read, either_reader, patterns, picked):
    headings = [f'"{heading}"' for heading in HEADINGS]
    log = read(text(names=headings, first=("Time", str)), columns=patterns)
    assert_array_equal(log.table, TABLE[:, picked])


def test_names_stay_text(read):
    headings = ['"say ""hi"""', "<b>é</b>", "'=SUM(A1)", "=1+1"]
    assert read(text(names=headings)).channels == ('say "hi"', "<b>é</b>", "=SUM(A1)", "=1+1")


def test_names_are_made_distinct(read):
    assert read(text(names=("T", "T", "T_2", ""))).channels == ("T", "T_3", "T_2", "c3")
    assert read(text(names=("T [°C]", "T [K]", "a", "b"))).channels[:2] == ("T [°C]", "T [K]")


@pytest.mark.parametrize(
    "headings",
    [
        ("Température", "Druck", "probe b", "probe a"),
        ("TEMPÉRATURE ", " druck", "Probe  B", "PROBE_A"),
        ("Tempe\u0301rature (°C)", "Druck [hPa]", "probe[b]", "probe-a"),
    ],
)
def test_a_later_log_is_matched_by_name(read, either_reader, headings):
    later = text(names=headings, table=TABLE[:, ::-1], first=("extra", lambda row: "1.5"))
    log = read(later, channels=NAMES, units=("", "", "mbar", "degC"))
    assert log.channels == NAMES
    assert_array_equal(log.table, TABLE)


def test_names_that_differ_little_are_kept_apart(read):
    names = ("t", "T", "w_1_5", "w_15")
    log = read(text(names=("w 15", "T", "t", "W_1_5")), channels=names)
    assert_array_equal(log.table, TABLE[:, [2, 1, 3, 0]])


def test_a_later_log_without_names_goes_by_position(read):
    counted = "".join(lines(first=("", str))[1:])
    assert_array_equal(read(counted, channels=NAMES).table, TABLE)
    assert_array_equal(read(counted, channels=["c0", "c1", "c2", "c3"]).table, TABLE)
    assert_array_equal(read(counted, channels=["c4", "c2"]).table, TABLE[:, [3, 1]])
    assert_array_equal(
        read(counted, channels=["x", "y"], columns=["c3,c1"]).table, TABLE[:, [2, 0]]
    )
    with pytest.raises(UserError, match="4 columns of readings for 2 channels"):
        read(counted, channels=["x", "y"])


def test_a_later_logs_dead_sensor_is_missing(read, either_reader):
    log = read(text(first=("x", lambda row: "")), channels=["Druck", "x"])
    assert_array_equal(log.table[:, 0], TABLE[:, 2])
    assert np.isnan(log.table[:, 1]).all()
