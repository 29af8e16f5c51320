"""One table, and the many ways in which loggers, terminals and spreadsheets write it."""

import bz2
import gzip
import lzma
from datetime import datetime, timedelta

import numpy as np

from arrays import mixed_array

NAMES = ("probe a", "probe b", "Druck", "Température")
TABLE = np.round(mixed_array(0, 400, 4, 2) + np.array([20, 0, 1003, 40]), 2)
TIMES = [datetime(2024, 3, 1, 22) + timedelta(minutes=10 * row) for row in range(len(TABLE))]
BOOT_TEXT = (
    "ets Jul 29 2019 12:21:46\n\nrst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)\n"
    "configsip: 0, SPIWP:0xee\nclk_drv:0x00,q_drv:0x00,d_drv:0x00,cs0_drv:0x00\n"
    "mode:DIO, clock div:2\nload:0x3fff0030,len:4892\n\x1b[0;32mI (29) boot: ESP-IDF v5.2\x1b[0m\n"
    'MicroPython v1.28.0 on 2026-04-06; Generic ESP32 module\nType "help()" for more.\n'
)


def lines(separator=",", cell="{:.2f}".format, names=NAMES, first=None, table=TABLE):
    """`first` is a heading and a function of the row's index, for a column before the others."""
    rows = [list(names), *([cell(value) for value in row] for row in table)]
    if first:
        rows = [[first[1](i - 1) if i else first[0], *row] for i, row in enumerate(rows)]
    return [separator.join(row) + "\n" for row in rows]


def text(*args, **options):
    return "".join(lines(*args, **options))


def stamped(spelling, heading="time", **options):
    return text(first=(heading, lambda row: TIMES[row].strftime(spelling)), **options)


def inserted(where, extra, into=None):
    into = into or lines()
    return "".join([*into[:where], extra, *into[where:]])


def comma(value):
    return f"{value:.2f}".replace(".", ",")


def grouped(thousands, mark):
    return lambda value: f"{value:,.2f}".translate(str.maketrans(",.", thousands + mark))


_TIMED = stamped("%Y-%m-%d %H:%M:%S").splitlines(keepends=True)
_COUNTED = lines(first=("No", lambda row: str(row + 1)))

FORMS = {
    "clean": text(),
    "semicolons": text(";"),
    "tabs": text("\t"),
    "bars": text("|"),
    "padded": text(" , "),
    "semicolon and tab": text(";\t"),
    "aligned": text("   ", "{:12.5e}".format),
    "aligned decimal commas": text("  ", comma),
    "decimal commas": text(";", comma),
    "quoted decimal commas": text(",", lambda value: f'"{comma(value)}"'),
    "quoted and padded": text(",", '"{:8.2f}"'.format),
    "thousands commas": text("\t", grouped(",", ".")),
    "quoted thousands": text(",", lambda value: f'"{value:,.2f}"'),
    "thousands points": text(";", grouped(".", ",")),
    "thousands spaces": text(";", grouped("\u00a0", ",")),
    "bare decimal commas": text(",", comma),
    "bare decimal commas, spare columns": stamped("%F %T", cell=comma)
    .replace("\n", ",,\n")
    .replace(",,", ",Host,End", 1),
    "spaces for decimals": text("\t", lambda value: f"{value:.2f}".replace(".", " ")),
    "padded signs": text(",", lambda value: f"{'-' if value < 0 else '+'}{abs(value):7.2f}"),
    "padded signs between blanks": text("  ", lambda value: f"{value:=+8.2f}"),
    "brackets for minus": text(
        ",", lambda value: f"({-value:.2f})" if value < 0 else f"{value:.2f}"
    ),
    "changing prefixes": text(
        ",", lambda value: f"{value / 1000:.5f} kW" if value > 20 else f"{value:.2f} W"
    ),
    "a clock for each channel": "X_Value,{},X_Value,{},X_Value,{},X_Value,{}\n".format(*NAMES)
    + "".join(",".join(f"{i / 8},{v}" for v in row) + "\n" for i, row in enumerate(TABLE)),
    "milliseconds apart": text(first=("time,ms", lambda row: f"{TIMES[row // 5]},{row % 5 * 200}")),
    "a rare column": "".join(_TIMED).replace("\n", ",3.6\n", 2).replace("3.6\n", "battery\n", 1),
    "details beside": "".join(_TIMED).replace("\n", ",Gain: 2\n", 21).replace(",Gain: 2", "", 1),
    "settings beside": "".join(_TIMED).replace("\n", ",Gain,2\n", 45).replace(",Gain,2", "", 1),
    "typographic minus": text().replace("-", "\u2212"),
    "units after numbers": text(",", "{:.2f} °C".format),
    "CRLF": text().replace("\n", "\r\n"),
    "CR": text().replace("\n", "\r"),
    "CRCRLF": text().replace("\n", "\r\r\n"),
    "no last line end": text().rstrip(),
    "trailing separators": text().replace("\n", ",\n"),
    "leading separators": "".join("," + line for line in lines()),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text("\t").encode("utf-16"),
    "Windows-1252": text(";", comma).encode("cp1252"),
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "title": "Cold room, week 9\n\n" + text(),
    "padded title": "Cold room,,,\n,,,\nSerial,4711,,\n" + text(),
    "settings as wide as the table": "Gain,1,2,4,8\nSerial,11,12,13,14\n" + "".join(_TIMED),
    "settings below the header": inserted(1, "Depth,1,2,4,8\n", _TIMED),
    "Excel's sep line": "sep=;\n" + text(";"),
    "commented header": "# made by savetxt\n# " + text(),
    "groups above the header": "inside,,outside,\n" + text(),
    "units below the header": inserted(1, "°C,K,hPa,°C\n"),
    "four header rows": '"TOA5","1","CR300","7","Std"\n'
    + inserted(1, '"TS","Deg C","Deg C","mbar",""\n"","Smp","Smp","Avg","Avg"\n', _TIMED),
    "heading on two lines": text().replace("probe a", '"probe\na"'),
    "empty rows": inserted(200, "\n  \n,,,\n") + ",,,\n\n",
    "remark": inserted(200, "door opened at 10:15, closed again\n"),
    "padded remark": inserted(200, "2024-03-03 07:00:00,battery changed,,,\n", _TIMED),
    "remark between blanks": inserted(200, "restart at 12 V\n" + BOOT_TEXT, lines("  ")),
    "rows that begin like totals": text(first=("fan", lambda row: ("min", "max", "#3")[row % 3])),
    "remark with a quote": inserted(200, 'moved to the 3" pipe\n'),
    "commented-out row": inserted(200, "#2024-03-03 07:00:00,1,2,3,4\n", _TIMED),
    "header again": inserted(200, lines()[0]),
    "totals": "".join(_TIMED) + "Total,8000.1,12.5,401200.0,16000.2\n",
    "averages": "".join(_COUNTED) + "Average,20.1,0.1,1003.0,40.2\n",
    "row counter": "".join(_COUNTED),
    "pandas index": text(first=("", str)),
    "R row names": text(first=("", lambda row: f'"{row + 1}"'))[1:],
    "milliseconds": text(first=("ticks_ms", lambda row: str(500 + 100 * row + row % 2))),
    "unnamed epoch": text(first=("when", lambda row: str(1_700_000_000 + 60 * row))),
    "text column": text(first=("site", lambda row: '"North, 2nd floor"')),
    "note on two lines": text(first=("note", lambda row: '"a\nb"' if row == 200 else "fine")),
    "note after a row": text().replace("\n", ",checked\n", 3).replace(",checked", "", 1),
    "Markdown": inserted(1, "|---|---|---|---|\n", [f"|{x[:-1]}|\n" for x in lines("|")]),
    "boot text": BOOT_TEXT + text(),
    "reboot": inserted(200, "20.1,3.\n" + BOOT_TEXT + lines()[0]),
    "header after the first rows": "".join([*lines()[1:9], BOOT_TEXT, lines()[0], *lines()[9:]]),
    "torn first line": inserted(1, "03.1,41.20\n"),
    "lines run together": inserted(200, "20.10,1.20,1020.10,1.20,1003.00,40.10\n"),
    "torn last line": text() + "20.10,1.2",
    "torn last number": text() + "20.10,1.20,1003.00,4",
    "torn last decimals": text() + "20.10,1.20,1003.00,41.2",
    "power cut": text() + "\0" * 512,
    "terminal's times": "".join(f"10:15:{i % 60:02}.250 -> {x}" for i, x in enumerate(lines())),
    "labelled numbers": "".join(
        ",".join(f"{name}:{value:.2f}" for name, value in zip(NAMES, row, strict=True)) + "\n"
        for row in TABLE
    ),
}
