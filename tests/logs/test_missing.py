"""What stands for no reading never reaches the model, and what is a reading always does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from log_forms import NAMES, TABLE, lines, stamped, text
from pcanode.logs import open_log


def with_cell(cell, rows, column=1, content=None):
    """The clean file with a cell replaced in some rows, and the table that it should give."""
    split = [line.rstrip().split(",") for line in (content or text()).splitlines()]
    expected = TABLE.copy()
    expected[rows, column] = np.nan
    for row in rows:
        split[row + 1][column - len(NAMES)] = cell
    return "".join(",".join(cells) + "\n" for cells in split), expected


@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize(
    "cell", ["", " ", "NaN", '"NAN"', "n/a", "---", "#DIV/0!", "ca. 21", "inf", "-1e999", "9.9e37"]
)
def test_a_cell_without_a_number_is_missing(read, either_reader, cell, column):
    content, expected = with_cell(cell, [0, 7, 390], column)
    log = read(content)
    assert_array_equal(log.table, expected)
    assert f"missing in 3 rows, in {NAMES[column]}" in log.said


def test_text_and_infinity_are_counted(read, either_reader):
    assert "1 cell of text as missing, first log.csv line 392: 'OPEN'" in (
        read(with_cell("OPEN", [390])[0]).said
    )
    assert "infinity as missing in 2 cells of probe b" in read(with_cell("inf", [5, 390])[0]).said


def test_a_row_without_readings_keeps_its_place(read, either_reader):
    rows = stamped("%Y-%m-%d %H:%M").splitlines(keepends=True)
    rows[301] = rows[301].split(",")[0] + ",,,,\n"
    table = read("".join(rows)).table
    assert len(table) == len(TABLE)
    assert np.isnan(table[300]).all()


def test_empty_cells_left_off_the_end_are_missing(read, either_reader):
    content, expected = with_cell("", range(0, 400, 4), column=3)
    assert_array_equal(read(content.replace(",\n", "\n")).table, expected)


@pytest.mark.parametrize(
    "code", ["-200", "-999", "-9999.0", "-99.9", "-127", "-100", "-327.68", "85", "65535"]
)
@pytest.mark.parametrize("rows", [[399], [0, 1, 2], range(100, 260)], ids=["once", "first", "long"])
def test_a_likely_code_is_missing(read, either_reader, code, rows):
    content, expected = with_cell(code, rows)
    if code == "85" and len(rows) > 3:
        content, expected = with_cell(code, rows[::9])
    log = read(content)
    assert_array_equal(log.table, expected)
    assert f"Took {float(code):g} for a logger's code" in log.said
    assert not np.isnan(read(content, keep=[float(code)]).table).any()


def test_missing_option_takes_numbers_and_words(read, either_reader):
    content, expected = with_cell("-5.550", [3, 390])
    assert_array_equal(read(content, missing=["-5.55", "-51,-52"]).table, expected)
    content, expected = with_cell("Open", range(150))
    log = read(content, missing=["OPEN"])
    assert_array_equal(log.table, expected)
    assert "of text" not in log.said


def through_npy(tmp_path, *channels, dtype=np.float64):
    np.save(tmp_path / "log.npy", np.column_stack(channels).astype(dtype))
    return np.vstack(list(open_log(tmp_path / "log.npy", columns=["c0", "c1"]).blocks()))


@pytest.mark.parametrize("seed", range(5))
def test_a_channel_that_ranges_there_keeps_the_value(tmp_path, seed):
    random, rows = np.random.default_rng(seed), np.arange(100_000)
    noise = random.standard_normal(len(rows))
    coded = np.where(rows % 50_000 == 49_999, -200, 20 + noise)
    real = {
        "counts": np.round(80 * noise),
        "cryostat": np.round(-200 + 0.02 * noise, 1),
        "ramp": np.round(100 - rows / 200 + 0.2 * noise),
        "humidity": np.round(85 + 6 * np.sin(rows / 9000) + 0.1 * noise),
        "pressure": np.round(1003 + 3 * noise, 1),
        "set point": np.choose(rows // 700 % 4, [-200, -100, 0, 85]),
        "duty": 85.0 * (rows // 500 % 2),
        "clipped": np.maximum(90 * noise, -200),
        "converter": np.clip(np.round(50_000 + 9000 * noise), 0, 65535),
    }
    for name, channel in real.items():
        table = through_npy(tmp_path, channel, coded)
        assert_array_equal(table[:, 0], channel, name)
        assert np.flatnonzero(np.isnan(table[:, 1])).tolist() == [49_999, 99_999]


def test_a_code_amid_real_readings_shows_by_its_frequency(tmp_path):
    signal = 300 * np.sin(np.arange(5000) / 80) + np.random.default_rng(0).normal(size=5000)
    coded = np.where(np.arange(5000) % 40 == 0, -200, signal)
    assert_array_equal(np.isnan(through_npy(tmp_path, coded, signal)[:, 0]), coded == -200)


def test_a_long_outage_in_float32(tmp_path):
    signal = np.random.default_rng(0).normal(size=80_000)
    coded = np.where((np.arange(80_000) + 20_000) % 60_000 < 40_000, -999.9, signal)
    table = through_npy(tmp_path, coded, signal, dtype=np.float32)
    assert_array_equal(np.isnan(table[:, 0]), coded == -999.9)


def test_empty_and_mostly_empty_columns_are_no_channels(read, either_reader):
    extra = ("spare,dead,battery", lambda row: ",-9999," + ("" if row % 9 else "3.6"))
    content = "".join(lines(first=extra))
    log = read(content)
    assert log.channels == NAMES
    assert "spare, dead (no readings); battery (mostly empty)" in log.said
    assert read(content, columns=["batt*", "Druck"]).channels == ("battery", "Druck")


def test_a_sensor_connected_late_is_a_channel(read, either_reader):
    content, expected = with_cell("", range(150), column=3)
    assert_array_equal(read(content).table, expected)


def test_rows_without_readings_stay_however_many_they_are(read):
    expected = np.where(np.arange(len(TABLE))[:, None] % 5 < 3, np.nan, TABLE)
    content = stamped("%F %T", table=expected).replace("nan", "")
    assert_array_equal(read(content).table, expected)
