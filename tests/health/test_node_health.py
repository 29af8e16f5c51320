"""What a receiver makes of decoded readings and of the node's alarm frames."""

import struct

import numpy as np
import pytest

import pcanode
from alarms.scenes import RARELY, Node, drifting_array, story
from pcanode import alarms, wire
from pcanode.errors import UserError
from pcanode.health import Flags, Health
from pcanode.reference import reference_array

TRAIN, HEALTHY = drifting_array(0, 4000, 6000)
ROWS = np.arange(len(HEALTHY))


@pytest.fixture(scope="module")
def node():
    return Node(TRAIN, false_alarms=RARELY)


@pytest.fixture
def health(node):
    return Health(node.model)


@pytest.fixture
def table():
    return HEALTHY.copy()


def read_rows(health, table, start=0, end=None):
    return health.read(ROWS[start : end or len(table)], table[start:end])


def get_warnings(events):
    return story(event for event in events if event.event not in ("update", "outlier"))


def get_flags(events, table):
    flags = Flags([f"c{channel}" for channel in range(table.shape[1])])
    for event in events:
        flags.add(event, event.seq - event.backdate)
    return flags.compute_codes(np.arange(len(table)), table)


def create_alarm_frame(slot_count=13, slot=None, cause=1, size=0, age=0):
    record = b"" if slot is None else struct.pack("<BBHi", slot, cause, age, size)
    return bytes([0, slot_count - 1]) + record


def test_healthy_array_raises_nothing(health):
    assert read_rows(health, HEALTHY) == []


def test_step_is_one_episode_that_flags_all_of_its_readings(health, table):
    table[1001:3002, 3] += 3
    events = read_rows(health, table)
    assert get_warnings(events) == [("alarm", "offset", "c3"), ("clear", "offset", "c3")]
    assert (events[0].seq < 1031, events[0].size) == (True, pytest.approx(3, rel=0.1))
    flagged = np.argwhere(get_flags(events, table) > 1)
    assert set(flagged[:, 1]) == {3}
    assert (flagged[0, 0], 3001 <= flagged[-1, 0] <= 3010) == (1001, True)


def test_drift_is_named_resized_as_it_grows_and_ends_with_its_repair(node, health, table):
    table[1000:3000, 3] += np.linspace(0, 12, 2000)
    first, *updates = read_rows(health, table, 0, 3000)
    assert (story([first]), first.seq < 1600) == ([("suspect", "drift", "c3")], True)
    assert {event.event for event in updates} == {"update"}
    assert health.standing[0].size == pytest.approx(12, rel=0.3)
    assert alarms.describe(updates[-1], node.model).startswith("c3 now reads")
    assert get_warnings(read_rows(health, table, 3000)) == [("trusted", "drift", "c3")]


def test_drift_too_slow_for_the_contrasts_is_found_by_the_vote():
    train, table = drifting_array(2, 3000, 30_000)
    table[:, 3] += np.linspace(0, 12, len(table))
    health = Health(pcanode.fit(train, false_alarms=RARELY))
    health.read(np.arange(len(table)), table)
    assert story(health.standing) == [("suspect", "drift", "c3")]


@pytest.mark.parametrize("size", [3, -25])
def test_fault_from_the_first_sample_is_named(health, table, size):
    table[:, 5] += size
    events = read_rows(health, table)
    assert (events[0].channel, events[0].seq < 50) == ("c5", True)
    assert [event.channel for event in health.standing] == ["c5"]
    assert (get_flags(events, table)[:, 5] > 1).all()


def test_two_of_five_that_drift_together_for_a_year_are_both_named():
    train, table = drifting_array(1, 2000, 50_000, channels=5)
    train = train[:, :1] + train - train[:, :1] * np.linspace(1, 0.5, 5)  # equal gains
    table = table[:, :1] + table - table[:, :1] * np.linspace(1, 0.5, 5)
    table[:, [0, 2]] += np.linspace(0, 1, len(table))[:, None] * [12, 6.5]
    health = Health(pcanode.fit(train))
    health.read(np.arange(len(table)), table)
    assert {event.channel: event.size for event in health.standing} == {
        "c0": pytest.approx(12, rel=0.25),
        "c2": pytest.approx(6.5, rel=0.25),
    }


def test_drift_between_two_channels_is_ambiguous():
    train, table = drifting_array(3, 2000, 2000, channels=2)
    table[1000:, 0] += np.linspace(0, 10, 1000)
    health = Health(pcanode.fit(train))
    assert {event.cause for event in read_rows(health, table)} == {"ambiguous"}
    assert story(health.standing) == [
        ("suspect", "ambiguous", "c0"),
        ("suspect", "ambiguous", "c1"),
    ]


def test_lone_spike_is_flagged_and_raises_no_alarm(node, table):
    table[700, 2] += 15
    table[900:903, 4] = 500
    events = node.events(table[:1200])
    flags = get_flags(events, table[:1200])
    assert get_warnings(events) == []
    assert np.argwhere(flags > 1).tolist() == [[700, 2], [900, 4], [901, 4], [902, 4]]
    assert (flags[700, 2], flags[900, 4], events[0].as_json()["reading_seq"]) == (3, 4, 700)


def test_noise_is_suspect_until_it_stops(health, table):
    table[1000:2000, 6] += np.random.default_rng(0).normal(0, 1.5, 1000)
    events = read_rows(health, table)
    flags = get_flags(events, table)
    assert (flags[1000:2000, 6] > 1).mean() > 0.95
    assert (flags[3600:] == 1).all()
    assert {event.channel for event in events} == {"c6"}


def test_readings_in_fahrenheit_fail_from_the_change_to_the_change_back(health, table):
    table[2000:4000] = 1.8 * table[2000:4000] + 32
    flags = get_flags(read_rows(health, table), table)
    assert (flags[2000:4000] == 4).all()
    assert (flags[:1990] == 1).all()
    assert (flags[4300:] == 1).all()


def test_log_that_begins_in_fahrenheit_fails(health):
    table = 1.8 * HEALTHY[:500] + 32
    assert (get_flags(read_rows(health, table), table) == 4).all()
    assert {event.cause for event in health.standing} == {"unit"}


@pytest.mark.parametrize("start", [0, 2000])
def test_swapped_probes_are_both_flagged(health, table, start):
    table[start:, [1, 8]] = table[start:, [8, 1]]
    flags = get_flags(read_rows(health, table), table)
    assert (flags[start:, [1, 8]] > 1).mean() > 0.99
    assert story(health.standing) == [("suspect", "swap", "c1"), ("suspect", "swap", "c8")]


def test_season_across_a_gap_raises_nothing_but_a_fault_in_it_does(node, table):
    table[3000:] += 12 * np.linspace(1, 0.5, 10) + np.random.default_rng(0).normal(0, 0.3, 10)
    gaps = 20_000.0 * (ROWS == 3000)
    assert Health(node.model).read(ROWS, table, gaps=gaps) == []
    table[3000:, 7] -= 15
    events = Health(node.model).read(ROWS, table, gaps=gaps)
    assert get_warnings(events) == [("alarm", "offset", "c7")]


def test_lasting_fault_never_ends_and_begins_again(node, table):
    table[500:, 4] += 6
    table[1500:, 4] += np.linspace(0, 30, 4500)
    assert get_warnings(node.events(table)) == [("alarm", "offset", "c4")]


def test_sensor_has_one_verdict_at_a_time(node, table):
    table[500:, 4] += np.minimum(np.arange(5500) / 50, 6)
    table[2000:2200, 4] = np.nan
    table[3000:3300, 4] = table[3000, 4]
    events = [event for event in node.events(table) if event.event != "outlier"]
    assert {event.channel for event in events} == {"c4"}
    assert {"drift", "missing", "stuck"} <= {event.cause for event in events}
    for start, end in zip(events[::2], events[1::2], strict=False):
        assert (end.event, end.cause) == (alarms.ENDINGS[start.event], start.cause)


def test_events_depend_neither_on_how_the_stream_is_cut_nor_on_what_follows(node, table):
    table[500:1500, 2] += np.linspace(0, 8, 1000)
    table[2000:2300, 7] += 3
    table[2100:2200, 1] = np.nan
    table[2500, 5] += 15
    stream = node.frames(table[:3000])
    whole = wire.Decoder(node.model).feed(stream).events
    assert len(whole) >= 6
    for size, reorder in ((97, 0), (5000, 300)):
        decoder = wire.Decoder(node.model, reorder=reorder)
        pieces = [decoder.feed(stream[at : at + size]) for at in range(0, len(stream), size)]
        assert [e for piece in (*pieces, decoder.finish()) for e in piece.events] == whole
    shorter = wire.Decoder(node.model).feed(node.frames(table[:1216])).events
    assert shorter == [event for event in whole if event.seq < 1216]


@pytest.mark.parametrize("seed", range(4))
def test_any_cuts_and_checkpoints_give_the_same_events(node, table, seed):
    random, table = np.random.default_rng(seed), table[:3000]
    for start in random.integers(100, 2800, 12):
        rows, channel = slice(start, start + random.choice([2, 20, 300])), random.integers(10)
        table[rows, channel] += random.choice([np.nan, 3, -40, 1e6])
    gaps = 100.0 * (random.random(len(table)) < 0.002)
    expected, events = Health(node.model).read(ROWS[:3000], table, gaps=gaps), []
    health, cuts = Health(node.model), np.sort(random.integers(0, 3000, 25))
    for rows in np.split(ROWS[:3000], cuts):
        health = Health(node.model, health.save())
        events += health.read(rows, table[rows], gaps=gaps[rows])
    assert events == expected != []


@pytest.mark.parametrize(
    "columns", [range(10), [9, 8, 7, 5, 4, 3, 2, 1], [3, 1, 2, 4, 5, 6, 0]], ids=str
)
def test_verdict_outlasts_a_refit_that_learnt_the_fault(health, table, columns):
    table[1000:5000, 3] += 5
    read_rows(health, table, 0, 3000)
    names = [f"c{c}" if c or len(columns) == 10 else "new" for c in columns]
    model = pcanode.fit(table[1000:3000, columns], channels=names, false_alarms=RARELY)
    health = Health(model, health.save())
    health.restart()
    assert get_warnings(read_rows(health, table[:, columns], 3000, 5000)) == []
    assert story(health.standing) == [("alarm", "offset", "c3")]
    events = read_rows(health, table[:, columns], 5000, 5100)
    assert get_warnings(events) == [("clear", "offset", "c3")]


def test_damaged_state_is_refused(node, health):
    with pytest.raises(UserError, match="damaged"):
        Health(node.model, health.save()[:-9])


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_restart_ends_only_what_the_node_does_not_report_again(health, is_confirmed):
    missing = create_alarm_frame(slot=2, cause=6)
    assert story(health.handle_alarm_frame(0, missing)) == [("alarm", "missing", "c2")]
    health.restart()
    events = health.handle_alarm_frame(0, missing) if is_confirmed else []
    events += read_rows(health, HEALTHY, 0, 200)
    expected = [] if is_confirmed else [("clear", 64)]
    assert [(event.event, event.seq) for event in events] == expected


def test_seen_fault_stays_and_is_not_resized(health, table):
    table[1000:, 3] += np.linspace(0, 40, 5000)
    read_rows(health, table, 0, 1600)
    assert health.acknowledge("c3", "seen") == []
    assert read_rows(health, table, 1600, 4000) == []
    assert (health.seen, health.standing[0].size > 15) == ({"c3"}, True)


@pytest.mark.parametrize(("reason", "flag"), [("replaced", 4), ("real", 1)])
def test_accepted_level_is_normal_and_a_later_fault_is_found(health, table, reason, flag):
    table[1000:, 3] += 5
    table[4000:, 3] += 3
    events = read_rows(health, table, 0, 2000) + health.acknowledge("c3", reason)
    assert get_warnings(events) == [("alarm", "offset", "c3"), ("clear", "offset", "c3")]
    assert get_flags(events, table)[[900, 1500, 2500], 3].tolist() == [1, flag, 1]
    assert read_rows(health, table, 2000, 4000) == []
    read_rows(health, table, 4000)
    assert health.standing[0].size == pytest.approx(3, rel=0.25)


def test_accepted_offset_on_a_steady_array_is_not_reported_until_it_changes():
    health = Health(pcanode.fit(reference_array(1, 1000)[0]))
    health.handle_alarm_frame(0, create_alarm_frame(19, 5, size=9000))
    assert story(health.acknowledge("c5", "real")) == [("clear", "offset", "c5")]
    assert health.handle_alarm_frame(48, create_alarm_frame(19, 5, size=9100, age=48)) == []
    grown = create_alarm_frame(19, 5, size=30_000, age=304)
    assert story(health.handle_alarm_frame(304, grown)) == [("alarm", "offset", "c5")]


@pytest.mark.parametrize(("channel", "reason"), [("c99", "seen"), ("c1", "fixed")])
def test_wrong_acknowledgement_is_refused(health, channel, reason):
    with pytest.raises(UserError):
        health.acknowledge(channel, reason)
