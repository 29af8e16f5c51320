"""JSON messages as a table, with a column for each key."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import polars as pl

from pcanode.errors import UserError
from pcanode.logs.notes import Note, Notes, format_location
from pcanode.logs.source import Source, require_size, slice_frames

_BROKEN = Note("Left out {count} of broken JSON, first {examples}", "line", remedy="save it again")

_KEY = re.compile(r"""(^\s*|[{,]\s*)("[^"]+"|'[^']+')\s*:""")
_ID_KEY = re.compile(r"(?i)(.*_)?(id|address|addr|rom|serial|name|sensor|channel)")
_RECORD = re.compile(r'.*+\n?(?:[ \t"}\]].*+\n?)*+')  # a line, and the lines that continue it
_PREFIX = {
    "received": r"(\d[\d\-/T:.+ ]{6,}[\dZ])",
    "topic": r"((?<=')[^']*/[^']*(?=')|[^\W\d][\w.:-]*/[\w./:-]+)",
}
_MAX_CHARACTERS = 250_000_000
_BATCH_ROWS = 8192
_MQTT_KEYS = ("qos", "retain", "payloadlen", "mid")
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def is_json(head: str) -> bool:
    """Whether keys are the stuff of the text, rather than settings above a table."""
    lines = [line for line in head[: 1 << 16].split("\n") if re.search(r"\d", line)]
    return "{" in head and 3 * sum(bool(_KEY.search(line)) for line in lines) > len(lines)


def open_messages(path: Path, read_chunks: Callable[[], Iterator[str]]) -> Source:
    """A message a line, perhaps after its time and topic; or an array of them."""
    if any(size > _MAX_CHARACTERS for size in accumulate(map(len, read_chunks()))):
        raise UserError(f"{path} has over {_MAX_CHARACTERS // 10**6} MB of JSON; export a part")
    notes, frames, keys = Notes(), list[pl.DataFrame](), set[str]()
    rows = _read_rows(path, "".join(read_chunks()), notes)
    while batch := list(islice(rows, _BATCH_ROWS)):
        keys.update(*batch)
        require_size(path, len(frames) * _BATCH_ROWS + len(batch), len(keys))
        frames.append(pl.DataFrame(batch, infer_schema_length=None))
    table = pl.concat(frames or [pl.DataFrame()], how="diagonal")
    notes.require_few_errors(notes.counts, len(table))
    remarks = notes.format_lines()
    return Source(path, table.columns, slice_frames(table.slice, len(table)), remarks=remarks)


def _read_rows(path: Path, text: str, notes: Notes) -> Iterator[dict[str, str]]:
    text = text if '"' in text else text.replace("'", '"')  # as Python prints a dict
    text = re.sub(r"(?<=[:\[, ])(nan|-?inf|None|True|False)(?=[,}\]])", "null", text)
    text = re.sub(r",(?=\s*[}\]])", "", text)
    ids, line = set[str](), 1
    # A decoding error costs time in proportion to the text before it, so each record is apart.
    for record in (match[0] for match in _RECORD.finditer(text)):
        end = 0
        while (start := record.find("{", end)) >= 0:
            prefix = record[max(end, start - 300) : start]
            try:
                message, end = _DECODER.raw_decode(record, start)
            except (json.JSONDecodeError, RecursionError):
                location = format_location(path, line, record[start : start + 50])
                notes.add(_BROKEN, location, count=record.count("\n", start) or 1)
                break
            found = {key: re.search(regex, prefix) for key, regex in _PREFIX.items() if prefix}
            envelope = {key: match[1] for key, match in found.items() if match}
            lists = [value for value in message.values() if isinstance(value, list)]
            is_export = lists and 2 * (end - start) > len(text)  # one object, around the messages
            for each in max(lists, key=len) if is_export else [message]:
                yield envelope | dict(_flatten(each, "", ids))
        line += record.count("\n")


def _flatten(value: Any, name: str, ids: set[str]) -> Iterator[tuple[str, str]]:
    """Sensors side by side that each have an id go by it, since their keys and places change."""
    if isinstance(value, str) and value.startswith('{"'):  # a payload kept as a string
        with suppress(json.JSONDecodeError):
            value = _DECODER.decode(value)
    if not isinstance(value, dict | list):
        yield name, "nan" if value is None else str(value)
        return
    items = value if isinstance(value, dict) else dict(enumerate(value))
    own = {key: _get_id(inner) for key, inner in items.items() if isinstance(inner, dict)}
    known = list(filter(None, own.values()))
    if len(set(known)) == len(known) > 1:
        ids.update(known)
    for key, inner in items.items():
        if own.get(key) in ids:
            key, inner = own[key], {k: v for k, v in inner.items() if not _ID_KEY.fullmatch(k)}
        if key not in _MQTT_KEYS:
            yield from _flatten(inner, f"{name}.{key}" if name else str(key), ids)


def _get_id(sensor: dict[str, Any]) -> str:
    return next((v for k, v in sensor.items() if isinstance(v, str) and _ID_KEY.fullmatch(k)), "")
