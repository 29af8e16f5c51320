"""JSON is read by key."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from log_forms import NAMES, TABLE, TIMES
from pcanode.errors import UserError

MESSAGES = [dict(zip(NAMES, row.tolist(), strict=True)) for row in TABLE]


def one_a_line(messages, spell=json.dumps):
    return "".join(spell(message) + "\n" for message in messages)


FORMS = {
    "lines": one_a_line(MESSAGES),
    "keys change order": one_a_line(
        [*MESSAGES[:9], *(dict(reversed(m.items())) for m in MESSAGES[9:])]
    ),
    "numbers as text": one_a_line({k: str(v) for k, v in m.items()} for m in MESSAGES),
    "an array": json.dumps(MESSAGES),
    "an export": json.dumps({"channel": {"id": 9}, "feeds": MESSAGES}),
    "an indented array": json.dumps(MESSAGES, indent=2),
    "a trailing comma": one_a_line(MESSAGES).replace("}", ",}"),
    "as Python prints": one_a_line(MESSAGES, str),
    "after a topic": one_a_line(MESSAGES, lambda m: f"tele/cellar/SENSOR {json.dumps(m)}"),
    "torn lines": '01}\n{"probe a": 1\n' + one_a_line(MESSAGES) + '{"probe a": 20.',
    "other messages": one_a_line([*MESSAGES[:9], {"status": "online"}, *MESSAGES[9:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_table(read, form):
    log = read(FORMS[form])
    assert log.channels == NAMES
    assert_array_equal(log.table[~np.isnan(log.table).all(axis=1)], TABLE)


def test_nested_keys_lists_and_absent_readings(read):
    rows = [
        {"time": str(time), "ok": True, "air": {"t": row[0]}, "soil": row[1:]}
        for time, row in zip(TIMES, TABLE.tolist(), strict=True)
    ]
    rows[3]["air"], rows[4]["air"]["t"], rows[5]["air"]["t"] = {}, None, float("nan")
    log, expected = read(one_a_line(rows)), TABLE.copy()
    expected[3:6, 0] = np.nan
    assert (log.channels, log.period) == (("air.t", "soil.0", "soil.1", "soil.2"), 600)
    assert_array_equal(log.table, expected)


@pytest.mark.parametrize("in_a_list", [False, True])
def test_a_sensor_is_followed_by_its_id(read, in_a_list):
    def message(row):
        probes = [{"Id": f"A{n}", "Temperature": TABLE[row, n]} for n in range(4)]
        probes = probes[1:] if 100 <= row < 120 else probes
        return {"all": probes} if in_a_list else {f"DS18B20-{n}": p for n, p in enumerate(probes)}

    log, expected = read(one_a_line(map(message, range(len(TABLE))))), TABLE.copy()
    expected[100:120, 0] = np.nan
    assert log.channels[1].endswith("A1.Temperature")
    assert_array_equal(log.table, expected)


def test_an_id_that_moves_between_flat_keys_is_refused(read):
    ids = [{"id1": "A", "id2": "B"}] * 300 + [{"id1": "B", "id2": "A"}] * 100
    with pytest.raises(UserError, match="changes from B to A in id2"):
        read(one_a_line(map(dict.__or__, MESSAGES, ids)))


def test_a_payload_in_mosquittos_envelope(read):
    envelope = {"topic": "cellar", "qos": 0, "retain": 0, "payloadlen": 70}
    log = read(one_a_line(envelope | {"payload": json.dumps(message)} for message in MESSAGES))
    assert_array_equal(log.table, TABLE)


def test_much_broken_json_is_refused(read):
    with pytest.raises(UserError, match=r"50 lines of broken JSON, first log.csv line 401"):
        read(FORMS["lines"] + '{"probe a": 1,5}\n' * 50)
