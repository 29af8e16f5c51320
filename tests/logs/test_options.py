"""An option puts any wrong guess right."""

import numpy as np
from numpy.testing import assert_array_equal

from arrays import assert_refused, pcanode
from log_forms import NAMES, TABLE, TIMES, lines, stamped, text


def test_separator(read):
    assert_array_equal(read(text("^"), separator="^").table, TABLE)


def test_header_line(read):
    content = "a,b,c,d\n" + text()
    assert read(content, header_line=1).channels == ("a", "b", "c", "d")
    assert read(content, header_line=0).channels == ("c0", "c1", "c2", "c3")
    numbered = text(names=("2.5", "1", "7", "3"))
    assert read(numbered, header_line=1).channels == ("2.5", "1", "7", "3")
    assert_array_equal(read(numbered, header_line=1).table, TABLE)


def test_time_column(read):
    content = text(first=("when [s]", lambda row: str(30 * row + row % 4 // 3 * 9)))
    log = read(content, time_column="when")
    assert (log.channels, log.period) == (NAMES, 30)


def test_time_format(read):
    monthly = text(first=("date", lambda row: f"01/{row + 1:02}/2024"), table=TABLE[:12])
    assert read(monthly, time_format="%m/%d/%Y").period == 86_400
    assert read(stamped("%Hh%M on %F"), time_column="time", time_format="%Hh%M on %F").period == 600


def test_on_the_command_line(tmp_path):
    log, model = tmp_path / "log.csv", tmp_path / "model.py"
    rows = lines("^", first=("at", lambda row: str(TIMES[row])), table=np.round(TABLE))
    log.write_text("".join(["w^x^y^z^zz\n", *rows]), encoding="utf-8")
    options = ["--separator", "^", "--header-line", "2", "--time-column", "at"]
    done = pcanode("fit", log, "-o", model, *options, "--sensor-column", "none")
    assert "Took 4 columns: probe a" in done.stdout, done.stderr
    assert_refused(
        pcanode("fit", log, "-o", model, *options, "--time-format", "%H"), "--time-format"
    )
