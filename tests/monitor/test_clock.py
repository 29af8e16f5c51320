"""Every sample at its true time, whatever the computer's clock and the link do."""

from pathlib import Path

import numpy as np
import pytest

from monitor.playback import (
    DAY,
    HOUR,
    START,
    Computer,
    Life,
    contents,
    hear,
    open_receiver,
    seconds,
    wait,
)
from pcanode.monitor.store import open_store

DATABASE = Path("pcanode.db")


@pytest.fixture
def life(model):
    with open_receiver(DATABASE, Computer(START - DAY)) as receiver:
        receiver.add_model(model)
        receiver.commit()
    return Life(model)


def errors(*lives):
    """Of each sample: by how much its time is wrong, and whether it is marked."""
    table, _ = contents(DATABASE)
    true = [lives[boot].time(seq) for boot, seq in table.select("boot", "seq").rows()]
    return np.abs(seconds(table) - true), table["time_uncertain"].to_numpy() > 0


def assert_right(*lives, within=0.01):
    error, marked = errors(*lives)
    assert error.max() < within and not marked.any()


def test_it_follows_drift_through_jitter(life):
    life.period, life.batch, life.drift = 10, 2, 50e-6  # 9 s in these two days
    random = np.random.default_rng(0)
    with open_receiver(DATABASE) as receiver:
        hear(
            receiver, [(t + random.exponential(0.3), raw) for t, raw in life.until(START + 2 * DAY)]
        )
    assert_right(life, within=0.25)


@pytest.mark.parametrize(("first", "last"), [(0, 5), (20, 25), (43, 60)])
def test_a_backlog_of_hours_keeps_its_true_times(life, first, last):
    with open_receiver(DATABASE) as receiver:
        hear(receiver, life.until(START + first * HOUR))
        wait(receiver, START + last * HOUR)
        hear(receiver, life.until(START + 2 * DAY))
    assert_right(life)


def test_uptime_is_the_inverse_of_time(life):
    life.drift = 50e-6
    with open_receiver(DATABASE) as receiver:
        hear(receiver, life.until(START + 2 * DAY))
    with open_store(DATABASE) as store:
        clock = store.clock(*store.boots("n1"))
    for uptime in (-5000, 12_345_678, 50 * HOUR * 1000):
        assert clock.uptime(float(clock.time(uptime))) == uptime


@pytest.mark.parametrize("error", [-DAY, -40 * DAY, 40 * DAY])
@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("frames", [1, 20])
def test_times_that_were_right_never_move(life, error, restart, frames):
    life.period, life.batch = 30, 4
    computer = Computer()
    with open_receiver(DATABASE, computer) as receiver:
        hear(receiver, life.until(START + DAY))
        computer.error = error
        if not restart:
            hear(receiver, life.until(START + DAY + frames * 120))
    with open_receiver(DATABASE, computer) as receiver:
        hear(receiver, life.until(START + DAY + frames * 120))
        assert errors(life)[0].max() < 0.01
        computer.error = 0
        hear(receiver, life.until(START + DAY + HOUR))
    error, marked = errors(life)
    assert error.max() < 0.01 and not marked[:2800].any()


def test_a_clock_that_ntp_has_vouched_for_outweighs_one_that_is_wrong_for_longer(life):
    with open_receiver(DATABASE, Computer(synchronised=True)) as receiver:
        hear(receiver, life.until(START + DAY))
    with open_receiver(DATABASE, Computer(START + 2 * DAY, -DAY, False)) as receiver:
        hear(receiver, life.until(START + 9 * DAY))
    assert_right(life)


@pytest.mark.parametrize("error", [-40 * DAY, -90, 40 * DAY])
@pytest.mark.parametrize(("hours", "ntp"), [(0.5, False), (48, True)])
def test_a_node_first_heard_under_a_wrong_clock_is_corrected_when_it_is_set(
    life, error, hours, ntp
):
    life.period, life.batch = 30, 2
    computer = Computer(error=error, synchronised=False)
    with open_receiver(DATABASE, computer) as receiver:
        hear(receiver, life.until(START + hours * HOUR))
        computer.error, computer.synchronised = 0, ntp
        hear(receiver, life.until(START + hours * HOUR + 180))
    error, marked = errors(life)
    assert error.max() < 0.01 and not marked[-1] and marked[0] != ntp


def test_without_ntp_a_clock_that_is_set_after_days_is_believed_after_an_hour(life):
    life.period, life.batch = 60, 2
    computer = Computer(error=-40 * DAY)
    with open_receiver(DATABASE, computer) as receiver:
        hear(receiver, life.until(START + DAY))
        computer.error = 0
        hear(receiver, life.until(START + DAY + 600))
        assert errors(life)[1].all()
        hear(receiver, life.until(START + DAY + 1.1 * HOUR))
    assert errors(life)[0].max() < 0.01


def test_a_power_cut_for_both_is_marked_until_ntp_answers_and_then_right(life, model):
    with open_receiver(DATABASE, Computer(synchronised=True)) as receiver:
        hear(receiver, life.until(START + DAY))
    second = Life(model, 2, START + 2 * DAY)
    computer = Computer(second.start, -DAY, False)
    with open_receiver(DATABASE, computer) as receiver:
        hear(receiver, second.until(START + 3 * DAY))
        error, marked = errors(life, second)
        assert np.array_equal(error > 1, marked) and marked.sum() == 144
        computer.error, computer.synchronised = 0, True  # with no node to see it
        wait(receiver, computer.time + 100)
        receiver.commit()
    assert_right(life, second)


def test_ntp_taking_out_a_months_drift_moves_nothing(life):
    computer = Computer(synchronised=True)
    with open_receiver(DATABASE, computer) as receiver:
        hear(receiver, life.until(START + 30 * DAY))
        before, _ = contents(DATABASE)
        computer.error = 30
        hear(receiver, life.until(START + 31 * DAY))
    assert contents(DATABASE)[0][: len(before) - 6].equals(before[:-6])


@pytest.mark.parametrize("days", [7, 14, 40, 400])
@pytest.mark.parametrize("frames_before", [1, 24])
def test_uptime_unwraps_after_a_long_absence(life, days, frames_before):
    with open_receiver(DATABASE) as receiver:
        hear(receiver, life.until(START + frames_before * HOUR))
    list(life.until(START + (1 + days) * DAY))
    with open_receiver(DATABASE, Computer(life.time(life.seq))) as receiver:
        hear(receiver, life.until(START + (2 + days) * DAY))
    assert_right(life)


@pytest.mark.parametrize("period", [0.1, 600])
def test_a_boot_that_was_never_heard_promptly_says_so(life, model, period):
    life.period, life.batch = period, 3
    later = Life(model, 2, START + 2 * DAY)
    with open_receiver(DATABASE, Computer(later.start)) as receiver:
        hear(receiver, life.until(life.time(269)))
        hear(receiver, later.until(later.start + DAY))
    error, marked = errors(life, later)
    assert np.array_equal(error > 0.01, marked) and marked.sum() == 270
