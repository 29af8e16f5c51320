"""Alarm frames, from the node's bytes to events and words."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alarms.scenes import Node, drifting_array, story
from pcanode import alarms, wire
from pcanode.alarms import Event
from pcanode.health import Health
from pcanode.reference import reference_array

TRAIN, HEALTHY = reference_array(1, 1000, 4000)


@pytest.fixture(scope="module")
def node():
    return Node(TRAIN, channels=[f"probe {c}" for c in range(16)], units=["degC"] * 16)


def alarm_frames(node, table, **options):
    frames = wire.Splitter().feed(node.frames(table, **options))
    return [frame for frame in frames if frame.kind is wire.Kind.ALARM]


@pytest.fixture(scope="module")
def frames(node):
    table = HEALTHY.copy()
    table[100:1000, 2] = np.nan
    table[400:700, 5] += 2
    return alarm_frames(node, table)


def track(model, frames):
    health = Health(model)
    return [
        e for frame in frames for e in health.handle_alarm_frame(frame.seq, frame.payload)
    ], health


def test_an_alarm_leaves_at_once_in_the_documented_bytes(frames):
    first, repeat = frames[:2]
    assert (first.seq, first.payload.hex(" ")) == (103, "00 12 02 06 03 00 00 00 00 e0")
    assert (repeat.seq, repeat.payload.hex(" ")) == (151, "80 12 02 06 33 00 00 00 00 e0")
    assert [alarms.is_repeat(frame.payload) for frame in (first, repeat)] == [False, True]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        *(
            (f"03 0{code}", ("alarm", cause, "probe 3"))
            for code, cause in enumerate(
                ["offset", "drift", "gain", "noise", "stuck", "missing", "range"], 1
            )
        ),
        ("10 08", ("alarm", "q", None)),
        ("11 09", ("alarm", "t2", None)),
        ("12 0a", ("stale", "model", None)),
    ],
)
def test_the_codes_keep_their_meaning(node, record, expected):
    stated = alarms.read_frame(node.model, 50, bytes.fromhex(f"00 12 {record} 0a00 00100000"))
    events = list(filter(None, stated.values()))
    assert (story(events), events[0].seq) == ([expected], 40)
    ending = {"alarm": "clear", "stale": "fresh"}[expected[0]]
    for event in (events[0], Event(60, ending, *expected[1:])):
        assert (event.channel or "the") in alarms.describe(event, node.model)


def test_on_a_drifting_array_the_receiver_does_not_take_a_nodes_word_for_stale(node):
    drifting = Node(drifting_array(0, 4000, 1)[0]).model
    for model, expected in ((node.model, ["stale"]), (drifting, [])):
        slot = len(model.channels) + 2
        events = Health(model).handle_alarm_frame(50, bytes([0, slot, slot, 10, 0, 0, 0, 0, 0, 0]))
        assert [event.event for event in events] == expected


def test_no_lost_frame_hides_an_alarm_or_its_end(node, frames):
    complete, _ = track(node.model, frames)
    assert len(complete) == 4
    for lost in range(len(frames)):
        events, _ = track(node.model, frames[:lost] + frames[lost + 1 :])
        assert story(events) == story(complete)
        assert [e.seq - e.backdate for e in events[:2]] == [
            e.seq - e.backdate for e in complete[:2]
        ]


def test_repeated_and_reordered_frames_never_double_an_event(node, frames):
    random = np.random.default_rng(0)
    for _ in range(50):
        order = random.permutation(2 * len(frames)) % len(frames)
        events, health = track(node.model, [frames[i] for i in order])
        assert len(set(story(events))) == len(events)
        assert health.standing == []


def test_repeats_bring_the_size_up_to_date(node, frames):
    _, health = track(node.model, [frame for frame in frames if frame.seq < 700])
    assert health.standing[1].size == pytest.approx(2, abs=0.2)


def test_a_large_state_is_split_over_small_frames(node):
    table = HEALTHY[:300].copy()
    table[100:200] = np.nan
    frames = alarm_frames(node, table, max_frame=51)
    assert max(len(frame.raw) for frame in frames) <= 51
    events, _ = track(node.model, frames)
    assert [event.event for event in events] == ["alarm"] * 16 + ["clear"] * 16


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.integers(0, 20) | st.integers(0, 255), max_size=18).map(bytes))
def test_any_payload_gives_events_or_is_refused_whole(node, payload):
    health = Health(node.model)
    try:
        events = health.handle_alarm_frame(9, payload)
    except ValueError:
        events = []
    assert set(health.standing) == set(events)


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (Event(0, "alarm", "offset", "probe 5", 0.804), "probe 5 reads 0.8 degC high"),
        (Event(0, "alarm", "offset", "probe 5", -125.0), "probe 5 reads 120 degC low"),
        (Event(0, "alarm", "stuck", "probe 5", 21.5), "probe 5 is stuck at 21.5 degC"),
        (Event(0, "alarm", "offset", "probe 5"), "probe 5 is wrong by more than the node can hold"),
    ],
)
def test_events_in_words(node, event, words):
    assert alarms.describe(event, node.model) == words
