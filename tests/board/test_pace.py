"""The sample clock under MicroPython, on a clock that wraps as a board's does."""

import json

import numpy as np
import pytest

from pcanode.simulation import runtimes

CLOCK = """
WRAP = 1 << 30
now = WRAP - 5000
spun = 0
def ticks_us():
    global now
    now += 3
    return now % WRAP
def ticks_ms():
    return now // 1000
def ticks_add(ticks, delta):
    assert abs(delta) < WRAP // 2
    return (ticks + delta) % WRAP
def ticks_diff(later, earlier):
    return (later - earlier + WRAP // 2) % WRAP - WRAP // 2
def sleep_us(us):
    global now, spun
    now += us
    spun += us
def sleep_ms(ms):
    global now
    now += 1000 * ms + 900
"""
SCRIPT = """
import json, time
from node.block import Block
from node.pace import run_timer
longest = 0
last = time.now
def idle():
    global longest, last
    longest, last = max(longest, time.now - last), time.now
starts, skips = [], []
for work, skipped in zip(%r, run_timer(Block(1, 0), %d, idle)):
    starts.append(time.now)
    skips.append(skipped)
    time.now += work
print(json.dumps([starts, skips, longest, time.spun]))
"""


def run(period, work_us):
    script = SCRIPT % (work_us, round(period * 1e9))
    starts, skips, longest_us, spun_us = json.loads(runtimes.unix().run({"time.py": CLOCK}, script))
    return np.array(starts) - starts[0], skips, longest_us, spun_us


@pytest.mark.parametrize(("period", "count"), [(1 / 3000, 3000), (0.1, 50), (1800, 4)])
def test_samples_never_drift_across_the_wrap_and_the_watchdog_is_fed(period, count):
    starts, skips, longest_us, _ = run(period, [50, 250] * (count // 2))
    np.testing.assert_allclose(starts, np.arange(count) * period * 1e6, atol=12, rtol=0)
    assert not any(skips)
    assert longest_us < 60_000


def test_a_long_sample_is_counted_and_the_clock_goes_on_in_phase():
    starts, skips, *_ = run(0.001, [100, 1500, 100, 3400, 100, 100])
    assert skips == [0, 0, 0, 0, 2, 0]
    np.testing.assert_allclose(starts, [0, 1000, 2500, 3000, 6400, 7000], atol=25)


def test_a_long_first_sample_only_delays_the_clock():
    starts, skips, *_ = run(0.001, [2600, 100, 100])
    assert skips == [0, 0, 0]
    np.testing.assert_allclose(starts, [0, 3600, 4600], atol=25)


def test_a_slow_node_sleeps_rather_than_spins():
    *_, spun_us = run(10, [500] * 5)
    assert spun_us < 5 * 2000
