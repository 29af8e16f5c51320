"""However a table is written, the same readings come out."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

import pcanode
from arrays import pcanode as command
from log_forms import BOOT_TEXT, FORMS, NAMES, TABLE, TIMES, comma, inserted, lines, stamped, text
from pcanode.logs import open_log

BODY = "".join(lines()[1:])


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_table(read, either_reader, form):
    log = read(FORMS[form])
    assert log.channels == NAMES
    assert_array_equal(log.table, TABLE)


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        BODY.replace(",", " "),
        "".join(lines(" ", comma)[1:]),
        "Cold room, March\n" + BODY,
        BOOT_TEXT + BODY,
        BOOT_TEXT + BODY.replace(",", " "),
        "".join(f"({line[:-1]})\n" for line in lines(", ")[1:]),
        "".join(lines(first=("", lambda row: f"{row / 8}"))[1:]),
        "".join(lines(" ", first=("", lambda row: str(TIMES[row])))[1:]),
    ],
    ids=[
        "commas",
        "spaces",
        "decimal commas",
        "title",
        "boot",
        "boot, spaces",
        "tuples",
        "seconds",
        "times",
    ],
)
def test_no_header(read, either_reader, content):
    log = read(content)
    assert_array_equal(log.table, TABLE)
    assert "no header" in log.said


@pytest.mark.parametrize("names", [("0", "1", "2", "3"), ("410", "435", "460", "485")])
def test_numbers_as_names(read, names):
    for content in (text(names=names), text(names=names, first=("time", str))):
        log = read(content)
        assert log.channels == names
        assert_array_equal(log.table, TABLE)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.%f+01:00",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d-%b-%Y %H:%M",
        "%a %b %d %H:%M:%S %Y",
        "%a, %d %B %Y %H:%M:%S GMT",
        "%b %d, %Y %I:%M %p",
        "%Y-%m-%d %H:%M:%S +0100",
        "%Y-%m-%d %H:%M:%S,123",
        "%Y-%m-%d_%H-%M-%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%H:%M",
    ],
)
def test_spellings_of_time(read, spelling):
    log = read(stamped(spelling, "when", separator=";"))
    assert (log.channels, log.period) == (NAMES, 600)


@pytest.mark.parametrize(
    ("heading", "cell", "period"),
    [
        ("time [s]", lambda row: f"{row / 10}", 0.1),
        ("Time (ms)", lambda row: f"{row * 20}", 0.02),
        ("timestamp", lambda row: f"{1_700_000_000_000 + row * 500}", 0.5),
        ("Date", lambda row: f"{45352 + row / 144:.8f}", 600),
        ("time", str, None),
        ("time", lambda row: f"10:{row // 240:02}:{row // 4 % 60:02}", 0.25),
        ("Date,Time", lambda row: TIMES[row].strftime("%d/%m/%Y,%H.%M.%S"), 600),
        ("Year,Month,Day,Hour", lambda row: TIMES[row].strftime("%Y,%m,%d,%H"), 600),
    ],
)
def test_period(read, heading, cell, period):
    log = read(text(first=(heading, cell)))
    assert (log.channels, log.period) == (NAMES, period)


def test_the_period_is_the_usual_step_and_a_mismatch_is_said(read):
    def stamp(row):
        return str(TIMES[0] + timedelta(seconds=10 * row + 590 * max(row - 500, 0)))

    content = text(first=("time", stamp), table=np.tile(TABLE, (3, 1)))
    assert read(content).period == 600
    assert "period is 600 s, but the model's is 1 s" in read(content, period=1).said
    assert "period" not in read(content, period=590).said


def test_dates_go_with_the_rows(read, either_reader):
    content = text(first=("Date,Time", lambda row: TIMES[row].strftime("%d/%m/%Y,%R")))
    log = read(inserted(200, "door opened\n", content.splitlines(keepends=True)))
    assert log.is_dated
    assert list(log.dates()) == [time.strftime("%d/%m/%Y %R") for time in TIMES]
    assert not read(text()).is_dated


def test_a_later_log_is_read_in_the_models_prefix(read):
    content = text(",", "{} kW".format)
    assert read(content, channels=NAMES, units=["W"] * 4).table == pytest.approx(1000 * TABLE)


@pytest.mark.parametrize(
    "settings",
    ["##\tAxis\t3\tFlow(m/s)\t$0010\tFALSE\n", "#\tGain\t2\tx\ty\tz\n", "a\tb\tc=1\td=2\te\tf\n"],
)
def test_settings_are_no_header(read, settings):
    rows = lines("\t", first=("", lambda row: f"{row}\t{TIMES[row]}"))[1:]
    log = read(settings + "".join(rows))
    assert log.channels == ("c2", "c3", "c4", "c5")
    assert_array_equal(log.table, TABLE)


def test_a_spreadsheet(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book", {"default_date_format": "d.m.yy h:mm"}) as book:
        details, data = book.add_worksheet("Details"), book.add_worksheet("Data")
        for row, cells in enumerate([("x", "y"), (1.5, 2), (2.5, 4)]):
            details.write_row(row, 0, cells)
        data.write(1, 1, "Cold room")
        data.write_row(3, 1, ["time", *NAMES])
        for row, readings in enumerate(TABLE):
            data.write_row(4 + row, 1, [TIMES[row], *readings])
    log = read((tmp_path / "book").read_bytes())
    assert (log.channels, log.period) == (NAMES, 600)
    assert_array_equal(log.table, TABLE)
    assert read((tmp_path / "book").read_bytes(), sheet="Details").channels == ("x", "y")


def test_dates_that_read_either_way_are_refused(read):
    with pytest.raises(pcanode.UserError, match=r"'01/12/2024'.*--time-format"):
        read(text(first=("date", lambda row: f"01/{row + 1:02}/2024"), table=TABLE[:12]))


@pytest.mark.parametrize("above", [BOOT_TEXT, "Logger,X12\nInterval,60\nSite,north\n"])
def test_two_columns_below_text_that_is_as_wide(read, above):
    log = read(above + text(names=("T", "V"), table=TABLE[:, :2]))
    assert log.channels == ("T", "V")
    assert_array_equal(log.table, TABLE[:, :2])


def test_units(read):
    log = read(text(names=("a [degC]", "b (hPa)", "CO(GT)", "adc[3]")))
    assert log.channels == ("a", "b (hPa)", "CO(GT)", "adc[3]")
    assert log.units == ("degC", "hPa", "", "")
    assert read(FORMS["units below the header"]).units == ("°C", "K", "hPa", "°C")


def test_line_noise_before_the_header(read, either_reader):
    capture = b"\xe0\x00\xfe\x8d\x03\n" + text().encode()
    assert_array_equal(read(capture).table, TABLE)
    assert read(capture, encoding="utf-8").channels == NAMES


@pytest.mark.parametrize("mark", ".,")
def test_three_decimals_between_semicolons_are_decimals_and_said_to_be(read, mark):
    table = 20 + TABLE / 200
    log = read(text(";", lambda value: f"{value:.3f}".replace(".", mark), table=table))
    assert log.table == pytest.approx(table, abs=6e-4)
    assert "to mark decimals, not thousands" in log.said


def test_encoding_option(read):
    names = ("温度", "湿度", "気圧", "表")
    assert read(text(names=names).encode("shift_jis"), encoding="shift_jis").channels == names


def test_notes_name_the_lines_left_out(read, either_reader):
    said = read(inserted(300, "door opened\n\n1.5,2\n") + "20.1,3").said
    assert "1 line of text between the rows, first log.csv line 301: 'door opened'" in said
    assert "too few or too many cells, first log.csv line 303: '1.5,2'" in said
    assert "cut short at the end of the file: log.csv line 405: '20.1,3'" in said


def test_binary_files(tmp_path):
    frame = pl.DataFrame(TABLE, NAMES).with_columns(time=pl.Series(TIMES), site=pl.lit("north"))
    frame.with_row_index().write_parquet(tmp_path / "a [1].parquet", row_group_size=150)
    np.save(tmp_path / "records.npy", frame.drop("site").to_numpy(structured=True))
    np.save(tmp_path / "matrix.npy", TABLE)
    for name in ("a [1].parquet", "records.npy", "matrix.npy"):
        log = open_log(tmp_path / name)
        assert_array_equal(np.vstack(list(log.blocks())), TABLE)
        assert (log.channels, log.period) == (NAMES, 600) or name == "matrix.npy"


def test_several_files_are_one_log_in_time_order(tmp_path):
    header, *rows = stamped("%Y-%m-%d %H:%M").splitlines(keepends=True)
    backwards = [";".join(line.strip().split(",")[::-1]) + "\n" for line in (header, *rows)]
    parts = {
        "1.csv": [header, *rows[:100]],
        "10.csv": [backwards[0].upper(), *backwards[251:]],
        "2.csv": rows[100:250],
        "3.csv": [header],
    }
    for name, part in parts.items():
        (tmp_path / name).write_text("".join(part), encoding="utf-8")
    log = open_log([tmp_path / name for name in parts])
    for _ in range(2):
        assert_array_equal(np.vstack(list(log.blocks())), TABLE)
    assert "Found no rows in 3.csv" in log.notes()


def test_forms_give_the_clean_files_model(tmp_path):
    models = []
    for form in ("clean", "thousands points", "UTF-16", "reboot", "torn last number"):
        content = FORMS[form]
        (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        done = command("fit", tmp_path / "log", "-o", tmp_path / "model.py")
        assert "Took 4 columns" in done.stdout, done.stderr
        models.append((tmp_path / "model.py").read_bytes())
    assert len(set(models)) == 1
    assert pcanode.load(tmp_path / "model.py").channels == NAMES
