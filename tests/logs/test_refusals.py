"""What cannot be read beyond doubt gets one line with the cause and the fix."""

import gzip
import io
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from arrays import assert_refused, pcanode
from log_forms import NAMES, TABLE, inserted, lines, text
from pcanode.errors import UserError

COUNTS = np.round(abs(TABLE) * 40 + 900)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("sheet1.xml", "")


CASES = {
    "empty": ("", {}, "no rows of numbers"),
    "header only": (lines()[0], {}, "no rows of numbers"),
    "only times": ("time,site\n1,a\n2,b\n3,c\n", {}, r"no column of readings \(time \(times\)"),
    "numbers in the header only": (",".join(f"probe {n} [degC]" for n in range(16)), {}, "no rows"),
    "a logger's header only": ('"TOA5","1","CR300","7"\n"TS","a","b","c"\n', {}, "no rows"),
    "some decimal commas left out": (
        text(",", lambda value: f"{value:.1f}".replace(".0", "").replace(".", ",")),
        {},
        r"line \d+.*decimal commas in quotes",
    ),
    "a space in every number": ("a\tb\n20 865\t69 771\n6 458\t43 900\n", {}, "--decimal space"),
    "the unit changes": (
        text(",", "{} °C".format) + "".join(lines(",", "{} °F".format)[1:50]),
        {},
        "196 cells with a stray unit.*line 402.*°F",
    ),
    "the column of units changes": (
        text(first=("Unit", lambda row: "C" if row < 350 else "F")),
        {},
        "changes from C to F",
    ),
    "compass angles": (text(names=[f"dir{n}" for n in range(4)], table=TABLE % 90), {}, "sine and"),
    "an angle wraps": (
        text(names=("a [deg]", "b", "c", "d"), table=(TABLE - 20) % 360),
        {"channels": ["a", "b"]},
        "a goes from .* log its sine and cosine",
    ),
    "columns swap": (
        inserted(300, ",".join(NAMES[::-1]) + "\n"),
        {},
        "line 301.*other columns; split the file",
    ),
    "a column appears": (
        text() + "".join(lines(first=("", lambda row: "1.5"))[1:300]),
        {},
        r"line \d+.*(keep one table|name every column)",
    ),
    "a column appears, no header": (
        "".join(lines()[1:] + lines(first=("", lambda row: "1.5"))[1:300]),
        {},
        r"line 401.*(keep one table|name every column)",
    ),
    "a stray decimal comma": (
        inserted(390, "21,500;1.20;1003.00;40.10\n", lines(";")),
        {},
        "line 391: '21,500'.*--decimal",
    ),
    "commas for decimals and thousands": (
        "a;b\n2,5;987\n2,6;1,013\n",
        {},
        "line 3: '1,013'.*--decimal",
    ),
    "transposed": ("".join(lines(table=TABLE.T)[1:]), {}, "transpose"),
    "one long line": ("1.5," * 900_000, {}, "transpose"),
    "UTF-16, no BOM": (text().encode("utf-16-le"), {}, "--encoding"),
    "cut gzip": (gzip.compress(text().encode())[:-400], {}, "damaged"),
    "spreadsheet": (saved(zipped), {}, "save the table in it as CSV"),
    "cut Parquet": (b"PAR1\x15\x00\x15", {}, "export it again"),
    "cut npy": (saved(lambda file: np.save(file, TABLE))[:-9], {}, "save it again"),
    "vector": (saved(lambda file: np.save(file, TABLE[0])), {}, r"shape \(4,\)"),
    "pickle": (saved(lambda file: np.save(file, TABLE.astype(object))), {}, "as floats"),
    "unknown encoding": (text(), {"encoding": "klingon"}, "--encoding"),
    "no match": (text(), {"columns": ["rh*"]}, r"'rh\*' matches no column.*probe a, probe b"),
    "absent channel": (text(), {"channels": ["Druck", "probe c"]}, "no column 'probe c'"),
    "other unit": (
        text(names=("a [°F]", "b", "c", "d")),
        {"channels": ["a", "b"], "units": ["degC", ""]},
        "'a' in °F, not in degC",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_refusal(read, either_reader, case):
    content, options, message = CASES[case]
    with pytest.raises(UserError, match=message):
        read(content, **options)


@pytest.mark.parametrize(("separator", "mark", "decimal"), [("\t", ",", "."), (";", ".", ",")])
def test_thousands_or_decimals(read, either_reader, separator, mark, decimal):
    content = text(separator, lambda value: f"{value:,.0f}".replace(",", mark), table=COUNTS)
    with pytest.raises(UserError, match=rf"line \d+: '\d+\{mark}\d{{3}}'.*--decimal"):
        read(content)
    assert_array_equal(read(content, decimal=decimal).table, COUNTS)


def test_the_command_line_says_it_in_one_line(tmp_path):
    model = tmp_path / "model.py"
    assert_refused(pcanode("fit", tmp_path / "absent.csv", "-o", model), "absent.csv")
    assert_refused(pcanode("fit", tmp_path, "-o", model), "is a folder")
    assert_refused(pcanode("fit", "/dev/stdin", "-o", model, input=text()), "save it to a file")
    assert not model.exists()


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.text('0123456789,;.-e "\t\r\n\0#:/aé', max_size=25), max_size=12))
def test_any_text_is_read_or_refused(read, pieces):
    try:
        log = read("\n".join(pieces))
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert log.table.shape[1] == len(set(log.channels))
        assert not np.isinf(log.table).any()
