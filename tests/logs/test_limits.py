"""A file that would not fit in memory is refused before it is loaded."""

import gzip

import pytest
import xlsxwriter

from pcanode.errors import UserError
from pcanode.logs import messages, open_log, source


def test_json_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(messages, "_MAX_CHARACTERS", 3_000_000)
    with pytest.raises(UserError, match="over 3 MB of JSON"):
        read(gzip.compress(b'{"a": 1.5, "b": 2.5}\n' * 200_000))


def test_json_with_a_new_key_in_each_message_is_refused(read):
    with pytest.raises(UserError, match="limit of 2,000 columns"):
        read("".join(f'{{"key{row}": 1.5}}\n' for row in range(20_000)))


def test_truncated_json_lines_are_refused(read):
    with pytest.raises(UserError, match="20,000 lines of broken JSON"):
        read('{"a": 1.5, "b": 2.5}\n' + '{"a": 1.5, "b": 2.\n' * 20_000)


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD900"])
def test_a_workbook_with_a_stray_cell_is_refused(tmp_path, cell):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for row in range(50):
            sheet.write_row(row, 0, [row / 7, row % 9])
        sheet.write(cell, "x")
    with pytest.raises(UserError, match=f"reaches {cell} with 101 cells"):
        open_log(tmp_path / "book.xlsx")


def test_a_pivot_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_CELLS", 10_000)
    rows = (f"{1_700_000_000 + row},s{row % 3 + row // 30},{row % 17}.5\n" for row in range(3000))
    with pytest.raises(UserError, match="10,000 cells"):
        read("time,sensor,value\n" + "".join(rows))
