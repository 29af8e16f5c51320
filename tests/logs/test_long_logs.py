"""A log with a row for each reading gives the table of one with a column for each sensor."""

from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from log_forms import NAMES, TABLE, TIMES, stamped, text
from pcanode.errors import UserError

SENSORS = range(TABLE.shape[1])
IN_TURN = [(row, sensor) for row in range(len(TABLE)) for sensor in SENSORS]
ORDERS = {"in turn": IN_TURN, "one after another": sorted(IN_TURN, key=lambda pair: pair[1])}
JITTER = np.random.default_rng(0).uniform(-20, 20, TABLE.shape)
OFFSETS = {
    "at once": lambda row, sensor: 0,
    "jittered": lambda row, sensor: JITTER[row, sensor],
    "staggered": lambda row, sensor: 150 * sensor,
}


def long_log(header, line, order=IN_TURN, offset=OFFSETS["at once"]):
    def filled(row, sensor):
        time = TIMES[row] + timedelta(seconds=float(offset(row, sensor)))
        fields = {"time": time, "epoch": time.timestamp(), "value": TABLE[row, sensor], "row": row}
        fields["serial"] = 25_569 + time.timestamp() / 86_400
        return line.format(name=NAMES[sensor], n=sensor, half=sensor // 2, odd=sensor % 2, **fields)

    return "\n".join([header, *(filled(*pair) for pair in order), ""])


LAYOUTS = {
    "Home Assistant": ("entity_id,state,last_changed", "sensor.t{n},{value},{time:%FT%T.%f}Z"),
    "InfluxDB": (
        "#datatype,string,long,dateTime,dateTime,double,string,string\n"
        ",result,table,_start,_time,_value,_field,where",
        ",,{n},2024-03-01T00:00:00Z,{time:%FT%T}Z,{value},f{odd},w{half}",
    ),
    "numbered nodes": ("time,node,temp", "{time:%m/%d/%Y %I:%M:%S %p},{n},{value}"),
    "no telling name": ("Zeit;Fühler;Wert", "{time:%d.%m.%Y %T};F{n};{value}"),
    "spreadsheet serials": ("time,sensor,value", "{serial:.8f},{name},{value}"),
    "depths": ("ts,depth,temp", "{epoch:.0f},{n}.5,{value}"),
    "units": ("date,time,sensor,value,unit", "{time:%F,%T},{name},{value},°C"),
    "JSON": ("", '{{"time": "{time}", "id": {n}, "depth": {n}, "temp": {value}}}'),
    "topics": ("", '{time:%FT%T}+0100 farm/probe{n}/state {{"temp": {value}}}'),
    "a key a message": ("", '{{"ts": {epoch:.3f}, "t{n}": {value}}}'),
}


@pytest.mark.parametrize(
    ("order", "offset"),
    [("in turn", "at once"), ("in turn", "staggered"), ("one after another", "jittered")],
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_row_for_each_reading(read, layout, order, offset):
    log = read(long_log(*LAYOUTS[layout], ORDERS[order], OFFSETS[offset]))
    assert_array_equal(log.table, TABLE)
    assert log.period == pytest.approx(600, abs=5)
    assert "Gathered 1,600 rows into 400 samples" in log.said


@pytest.mark.parametrize("order", ORDERS)
def test_a_lost_reading_shifts_nothing(read, order):
    lost = [(0, 2), (7, 0), (8, 0), (8, 3), (399, 1)]
    kept = [pair for pair in ORDERS[order] if pair not in lost]
    content = long_log("time,sensor,value", "{time},{name},{value}", kept, OFFSETS["jittered"])
    log, expected = read(content, channels=NAMES), TABLE.copy()
    expected[tuple(zip(*lost, strict=True))] = np.nan
    assert_array_equal(log.table, expected)


def test_home_assistants_states_hold_until_they_change(read):
    kept = [pair for pair in ORDERS["one after another"] if pair not in [(5, 1), (6, 1), (10, 2)]]
    content = long_log(*LAYOUTS["Home Assistant"], kept)
    content = content.replace(f"t2,{TABLE[9, 2]},2024-03-01T23", "t2,unavailable,2024-03-01T23")
    expected = TABLE.copy()
    expected[5:7, 1], expected[9:11, 2] = TABLE[4, 1], np.nan
    assert_array_equal(read(content).table, expected)


def test_several_readings_a_row_and_their_units(read):
    log = read(long_log("time,node,temp [degC],n [V]", "{time},{n},{value},{value}"))
    assert log.channels[:3] == ("0 temp", "0 n", "1 temp")
    assert log.units[:3] == ("degC", "V", "degC")
    assert_array_equal(log.table, TABLE.repeat(2, axis=1))
    assert read(long_log(*LAYOUTS["units"])).units == ("°C",) * 4


def test_a_sensor_listed_for_longer_than_the_survey(read, small_chunks):
    content = long_log(*LAYOUTS["Home Assistant"], ORDERS["one after another"])
    assert_array_equal(read(content.replace("sensor.", "sensor." + "x" * 60)).table, TABLE)


def test_a_node_with_several_readings_listed_for_longer_than_the_survey(read, small_chunks):
    lines = [
        f"{time},{'x' * 80}{node},{row[2 * node]},{row[2 * node + 1]}\n"
        for node in range(2)
        for time, row in zip(TIMES, TABLE, strict=True)
    ]
    assert_array_equal(read("time,node,temp,rh\n" + "".join(lines)).table, TABLE[:, :4])


@pytest.mark.parametrize(
    "first",
    [
        ("time,device", lambda row: f"{TIMES[row]},logger {row // 200}"),
        ("time,state", lambda row: f"{TIMES[row]},{'on' if row % 7 else 'off'}"),
        ("time,node", lambda row: f"{TIMES[row // 4]},7"),
    ],
    ids=["a replaced logger", "a state", "a coarse clock"],
)
def test_an_ordinary_log_is_left_alone(read, first):
    assert_array_equal(read(text(first=first)).table, TABLE)


def test_the_sensor_column_option(read):
    shuffled = [(row, (sensor + row) % 4) for row, sensor in IN_TURN]
    content = long_log("time,x,y", "{time},{n},{value}", shuffled, OFFSETS["jittered"])
    assert_array_equal(read(content, sensor_columns=["x"]).table, TABLE)
    plain = read(long_log(*LAYOUTS["numbered nodes"]), sensor_columns=[])
    assert_array_equal(plain.table[:, 0], TABLE.ravel())
    with pytest.raises(UserError, match="--sensor-column 'who' is not in"):
        read(stamped("%F %T"), sensor_columns=["who"])


def test_dates_are_those_of_each_samples_first_reading(read):
    log = read(long_log("time,node,temp", "{time},{n},{value}", IN_TURN, OFFSETS["staggered"]))
    assert list(log.dates()) == list(map(str, TIMES))


SLOW = np.round(20 + np.cumsum(np.random.default_rng(1).normal(0, 0.06, TABLE.shape), axis=0), 1)
CHANGES = [(row, n) for row, n in IN_TURN if not row or SLOW[row, n] != SLOW[row - 1, n]]
ON_CHANGE = {
    "CSV": ("time,device,temperature", "{time},{name},{value}"),
    "a column each": ("time,a,b,c,d", "{time},{before}{value}{after}"),
    "MQTT": ("", '{time:%FT%T} zigbee2mqtt/room{n} {{"temperature":{value}}}'),
    "Zigbee2MQTT's own log": (
        "",
        "[{time}] info: \tz2m:mqtt: MQTT publish: topic 'zigbee2mqtt/{name}', "
        """payload '{{"temperature":{value}}}'""",
    ),
}


def format_changes(header, line, changes=CHANGES):
    rows = (
        line.format(
            time=TIMES[row],
            name=NAMES[n],
            n=n,
            value=SLOW[row, n],
            before="," * n,
            after="," * (3 - n),
        )
        for row, n in changes
    )
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize("layout", ON_CHANGE)
def test_a_reading_sent_on_change_holds(read, layout):
    content = format_changes(*ON_CHANGE[layout])
    log = read(content)
    assert_array_equal(log.table, SLOW[sorted({row for row, _ in CHANGES})])
    assert "as sent on change" in log.said
    assert np.isnan(read(content, hold=False).table).any()


def test_reports_at_any_time_give_complete_samples(read):
    random = np.random.default_rng(2)
    reports = sorted((random.uniform(0, 86_400), n) for n in SENSORS for _ in range(200))
    rows = (f"{1.7e9 + time:.0f},{NAMES[n]},{n + time / 1e4:.3f}\n" for time, n in reports)
    log = read("time,sensor,value\n" + "".join(rows), channels=NAMES)
    assert np.isnan(log.table).any(axis=1).mean() < 0.03
    errors = log.table - np.arange(4) - (log.times[:, None] - 1.7e9) / 1e4
    assert np.nanmedian(abs(errors)) < 0.05


def test_a_sensor_that_stops_reporting_is_not_held_to_the_end(read):
    changes = [(row, n) for row, n in CHANGES if n or row < 250]
    assert np.isnan(read(format_changes(*ON_CHANGE["CSV"], changes)).table[-50:, 0]).all()


def test_readings_lost_on_a_periodic_link_are_not_held(read):
    is_lost = np.random.default_rng(3).random(TABLE.shape) < 0.12
    kept = [pair for pair in IN_TURN if not is_lost[pair]]
    log = read(long_log("time,sensor,value", "{time},{name},{value}", kept), channels=NAMES)
    assert_array_equal(log.table, np.where(is_lost, np.nan, TABLE))
