"""Flags, ids and codes are no readings, and declared names and units count."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from log_forms import NAMES, TABLE, TIMES, inserted, lines, text
from pcanode.errors import UserError

ROWS = np.arange(len(TABLE))
RARE = np.random.default_rng(0).random(len(ROWS)) < 0.1


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("temp_qc", np.where(RARE, 3, 1)),
        ("Quality", np.where(RARE, 0, 192)),
        ("QV2", np.where(RARE, 4, 1)),
        ("status", np.where(RARE, 32768, 0)),
        ("Flag.Sensor.Temp", np.where(RARE, "S", "P")),
        ("probe state", np.where(RARE, "warm", "ok")),
        ("LoggerID", np.where(ROWS < 200, 20448811, 20448907)),
        ("SN", np.full(len(ROWS), 20110304)),
        ("site_no", np.full(len(ROWS), "09999900")),
        ("latitude", np.full(len(ROWS), 46.8123)),
        ("Elevation (m)", np.full(len(ROWS), 1520)),
        ("decimal day", np.round(61 + ROWS / 144, 4)),
        ("NSM", 600 * ROWS % 86_400),
        ("Druck flag", np.where(RARE, 4, 1)),
        ("Druck estimate", np.where(RARE, "1003.5", "")),
    ],
)
def test_a_column_of_metadata_is_no_channel(read, heading, cells):
    log = read(text(first=(f"time,{heading}", lambda row: f"{TIMES[row]},{cells[row]}")))
    assert (log.channels, log.period) == (NAMES, 600)
    assert_array_equal(log.table, TABLE)


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("T9", np.zeros(len(ROWS))),
        ("rain", np.where(ROWS > 350, 0.2 * RARE, 0)),
        ("dht", 21 + ROWS // 90 % 3),
        ("air quality", np.round(2 * TABLE[:, 0])),
        ("heater", np.where(RARE, 0, 1500 + TABLE[:, 0])),
    ],
)
def test_a_stuck_or_coarse_sensor_is_a_channel(read, heading, values):
    first = f"time,{heading}", lambda row: f"{TIMES[row]},{values[row]}"
    assert_array_equal(read(text(names=("T1", "T2", "p", "q"), first=first)).table[:, 0], values)


@pytest.mark.parametrize(
    "code", ["99.0", "99.99", "-9900", "-9.990e-29", "-8888", "-999.25", "1e20", "988.5", "-555"]
)
def test_a_far_value_that_repeats_is_missing(read, code):
    expected = TABLE.copy()
    expected[[30, 31, 32, 200], 0] = np.nan
    assert_array_equal(read(text(table=expected).replace("nan", code)).table, expected)


def test_a_sensor_pinned_at_a_far_value_keeps_its_readings(read):
    expected = TABLE.copy()
    expected[150:, 0] = 512.25
    assert_array_equal(read(text(table=expected)).table, expected)


METADATA = {
    "Sea-Bird": "* Exported by Desk Tool\n"
    + "".join(f"# name {i} = T{i}: Temperature [ITS-90, deg C]\n" for i in range(4))
    + "# bad_flag = -5.5\n# sensors = one\n*END*\n",
    "SMET": "SMET 1.1 ASCII\n[HEADER]\nname = Upper hut\nnodata = -5.5\n"
    "fields = T0 T1 T2 T3\n[DATA]\n",
    "numbered from 1": "".join(f"# Column {i + 1}: T{i}\n" for i in range(4))
    + "# Missing value: -5.5\n",
    "a list": "# Made with the tool\n#Fields: T0, T1, T2, T3\n# nodata: -5.5\n",
}


@pytest.mark.parametrize("form", METADATA)
def test_names_and_codes_come_from_the_metadata(read, form):
    expected = TABLE.copy()
    expected[7, 1] = np.nan
    log = read(METADATA[form] + "".join(lines("  ", table=expected)[1:]).replace("nan", "-5.5"))
    assert log.channels == ("T0", "T1", "T2", "T3")
    assert_array_equal(log.table, expected)


def test_a_row_of_formats_is_no_sample(read):
    rows = lines("\t", first=("datetime", lambda row: str(TIMES[row])))
    log = read(inserted(1, "20d\t14n\t14n\t10s\t10s\n", rows), keep_cells=True)
    assert_array_equal(log.table, TABLE)
    assert len(log.source_rows.cells) == len(TABLE)


@pytest.mark.parametrize(
    ("old", "new", "units"),
    [
        ("a,b,c,d\nDeg C,V,hPa,%", "a,b,c,d\nDeg F,V,hPa,%", "Deg C to Deg F"),
        ("a,b,c,d\n°C,V,kPa,%", "a,b,c,d\n°C,V,psi,%", "kPa to psi"),
        ("a,b,c,d\n[m/s],V,hPa,%", "a,b,c,d\n[km/h],V,hPa,%", "m/s to km/h"),
        ("a (°C),b (°C),c (°C),d (°C)", "a (°F),b (°F),c (°F),d (°F)", "°C to °F"),
        ("a_C,b_C,p,q", "a_K,b_K,p,q", "C to K"),
        ("a [mV],b,c,d", "a [V],b,c,d", "mV to V"),
    ],
)
def test_a_unit_that_changes_in_a_repeated_header_is_refused(read, old, new, units):
    body = "".join(lines()[1:])
    assert len(read(f"{old}\n{body}{old}\n{body}").table) == 2 * len(TABLE)
    with pytest.raises(UserError, match=f"changes {units}"):
        read(f"{old}\n{body}{new}\n{body}")


@pytest.mark.parametrize(
    ("old", "new", "units"),
    [
        ("T1_Celsius", "T1_Fahrenheit", "Fahrenheit, not in Celsius"),
        ("Water.Temp.C", "Water Temp F", "F, not in C"),
        ("TempC", "TempF", "F, not in C"),
        ("temp_degC", "temp_degF", "degF, not in degC"),
        ("pressure_kPa", "pressure_psi", "psi, not in kPa"),
        ("level_mm", "level_cm", "cm, not in mm"),
        ("depth_m", "depth_ft", "ft, not in m"),
    ],
)
def test_another_unit_in_a_name_is_refused(read, old, new, units):
    with pytest.raises(UserError, match=f"is in {units}") as error:
        read(text(names=(new, "b", "c", "d")), channels=[old, "b"])
    assert "rename" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "respelt"),
    [
        ("Water Temp C", "Water.Temp.C"),
        ("Temp (°C)", "Temp...C."),
        ("RH %", "RH.."),
        ("T(1)", "T.1."),
        ("10 cm", "X10.cm"),
        ("soil-2 m/s", "soil_2_m_s"),
        ("wtr_0.5", "wtr_0_5"),
    ],
)
def test_a_name_respelt_by_another_program_is_matched(read, name, respelt):
    log = read(text(names=("a", respelt, "c", "d")), channels=[name, "a"])
    assert_array_equal(log.table, TABLE[:, [1, 0]])
