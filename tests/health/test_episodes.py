import math

import numpy as np

from pcanode.alarms import Event
from pcanode.health.episodes import build_episodes, find_covered, get_backdate


def told(*events):
    found = build_episodes((event, event.seq - get_backdate(event), "") for event in events)
    return [(e.verdict.event, e.verdict.cause, e.since, e.until, e.verdict.size) for e in found]


def test_a_suspect_that_becomes_an_alarm_is_one_fault_of_its_largest_size():
    growing = [
        Event(100, "suspect", "drift", "a", 0.1, 40),
        Event(200, "trusted", "drift", "a", None, 140),
        Event(200, "alarm", "offset", "a", 1.0, 140),
        Event(300, "update", "offset", "a", 3.0),
        Event(400, "update", "offset", "a", 1.5),
    ]
    assert told(*growing) == [("alarm", "offset", 60, math.inf, 1.5)]
    ended, again = (
        Event(524, "clear", "offset", "a", None, 24),
        Event(600, "alarm", "noise", "a", 1),
    )
    assert told(*growing, ended, again) == [
        ("alarm", "offset", 60, 500, 3.0),
        ("alarm", "noise", 600, math.inf, 1),
    ]


def test_drift_outlasts_a_dropout_which_keeps_its_own_length():
    assert told(
        Event(100, "suspect", "drift", "a", 2.0, 90),
        Event(203, "trusted", "drift", "a", None, 3),
        Event(203, "alarm", "missing", "a", None, 3),
        Event(250, "clear", "missing", "a", None, 240),
        Event(250, "suspect", "drift", "a", 2.5, 240),
    ) == [("suspect", "drift", 10, math.inf, 2.5), ("alarm", "missing", 200, 250, None)]


def test_the_user_ends_a_fault_but_not_a_dropout():
    real = Event(300, "ack", "real", "a")
    step, cleared = (
        Event(100, "alarm", "offset", "a", 2.0),
        Event(300, "clear", "offset", "a", None, 200),
    )
    assert told(step, real, cleared) == [("alarm", "offset", 100, 300, 2.0)]
    assert told(Event(100, "alarm", "missing", "a"), real)[0][3] == math.inf


def test_a_brief_episode_covers_the_long_point_that_it_falls_in():
    brief = build_episodes([(Event(0, "alarm", "q"), 142, ""), (Event(0, "clear", "q"), 145, "")])
    first = np.array([0.0, 100, 200])
    assert find_covered(brief, first, first + 99).tolist() == [False, True, False]
