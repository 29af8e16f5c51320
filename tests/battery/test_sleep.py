"""A node that sleeps tells a receiver just what one that stays awake does."""

import numpy as np
import pytest

from alarms.scenes import story
from battery.field import live, wired
from pcanode import wire
from pcanode.errors import UserError
from pcanode.monitor.store.clock import HOUR_MS, Clock

UART = {"kind": "uart", "tx": 26, "rx": 32, "baud": 9600, "batch": 6}
PERIOD, ROWS = 30, 230


@pytest.fixture(scope="module")
def lives(model, faulty, tmp_path_factory):
    battery = np.linspace(3.7, 3.3, ROWS)
    return {
        sleep: live(
            tmp_path_factory.mktemp(sleep),
            wired(UART, {"sleep": sleep}, period=PERIOD),
            model,
            faulty[:ROWS],
            battery,
        )
        for sleep in ("off", "light", "deep")
    }


def test_the_node_that_stays_awake_reads_its_switched_sensors(lives, model, faulty):
    decoded = wire.Decoder(model).feed(lives["off"].stream)
    readings = decoded.block.readings
    assert len(readings) > ROWS - 6
    np.testing.assert_allclose(readings, faulty[: len(readings)], atol=0.11)
    assert {("alarm", "offset", "probe 5"), ("alarm", "missing", "probe 2")} <= {
        *story(decoded.events)
    }
    assert lives["off"].seconds["sensors"] < 0.012 * (ROWS + 1)


@pytest.mark.parametrize("sleep", ["light", "deep"])
def test_sleep_changes_no_frame(lives, sleep):
    awake, asleep = (wire.Splitter().feed(lives[name].stream) for name in ("off", sleep))
    assert [(f.kind, f.seq, f.samples, f.payload) for f in asleep] == [
        (f.kind, f.seq, f.samples, f.payload) for f in awake
    ]
    assert len({frame.boot for frame in asleep}) == 1
    for field in ("uptime", "lateness"):
        times = [[getattr(frame, field) for frame in frames] for frames in (awake, asleep)]
        np.testing.assert_allclose(*times, atol=3, rtol=0)
    assert lives[sleep].seconds[sleep] > 0.9 * ROWS * PERIOD


@pytest.mark.parametrize("sleep", ["light", "deep"])
def test_the_alarm_pin_holds_its_level(lives, sleep):
    (awake_times, awake), (times, levels) = (
        zip(*lives[name].alarm_pin, strict=True) for name in ("off", sleep)
    )
    assert levels == awake == (0, 1, 0, 1)
    delays = np.subtract(times, awake_times)
    np.testing.assert_allclose(delays[[0, 1, 3]], 0, atol=0.01)  # a jump and a failure
    assert -0.01 < delays[2] < (6 * PERIOD if sleep == "deep" else 0.01)  # the end of an alarm


def test_most_wakes_from_deep_sleep_do_not_load_the_pipeline(model, array, tmp_path):
    life = live(tmp_path, wired(UART, {"sleep": "deep"}, period=PERIOD), model, array[1][:ROWS])
    assert life.wakings >= ROWS - 2
    assert ROWS // 6 <= life.pipeline_loads <= ROWS // 5
    assert life.writes == ["pcanode-sleep.bin"] * life.pipeline_loads


def test_a_batch_larger_than_rtc_memory_changes_no_frame(model, array, tmp_path):
    streams = [
        live(
            tmp_path / sleep,
            wired(UART | {"batch": 64}, {"sleep": sleep}, period=PERIOD),
            model,
            array[1][:135],
        ).stream
        for sleep in ("off", "deep")
    ]
    awake, asleep = ([(f.seq, f.payload) for f in wire.Splitter().feed(s)] for s in streams)
    assert asleep == awake and len(awake) >= 4


def test_only_the_first_sample_and_alarms_end_a_frame_early(lives):
    for life in lives.values():
        frames = wire.Splitter().feed(life.stream)
        alarm_seqs = {frame.seq for frame in frames if frame.kind is wire.Kind.ALARM}
        early_ends = {f.seq + f.samples - 1 for f in frames if 0 < f.samples < 6}
        assert early_ends - alarm_seqs == {0}


def test_the_battery_is_reported_and_called_low(lives, model):
    statuses = wire.Decoder(model).feed(lives["deep"].stream).statuses
    np.testing.assert_allclose([s.battery for s in statuses], [3.7, 3.532, 3.365], atol=0.003)
    assert [status.battery_low for status in statuses] == [False, False, True]


def test_a_node_listens_for_a_while_after_a_reset(lives):
    assert 30 < lives["light"].seconds["awake"] < 30 + 0.1 * ROWS


@pytest.mark.parametrize(
    ("period", "power", "is_deep"),
    [("10 min", {}, True), ("30 s", {}, False), ("10 min", {"sleep": "light"}, False)],
)
def test_deep_sleep_is_chosen_where_it_pays(period, power, is_deep):
    chosen = wired(power=power, period=period).power
    assert (chosen.sleeps, chosen.deep_from > 0) == (True, is_deep)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"alarm_pin": 23}, "cannot hold its level in deep sleep; use 0, 2, 4, 12-15"),
        ({"period": "5 s", "power": {"sleep": "deep"}}, "20 s or less"),
        ({"period": "20 ms"}, "10 Hz or less"),
        ({"period": "1 s", "power": {"sensor_settle": "2 s"}}, "under the period"),
        ({"power": {"battery_divider": 1}}, "use a larger one"),
        ({"power": {"sensor_pin": 18}}, "and so has select_pins"),
        ({"link": {"app_key": "00"}}, "secrets.toml"),
        ({"link": {"max_frame": 51}}, "follows the data rate"),
        ({"link": {"region": "EU866"}}, "EU868"),
    ],
)
def test_a_profile_that_cannot_work_says_what_to_change(changes, advice):
    with pytest.raises(UserError, match=advice):
        wired(**changes)


@pytest.mark.parametrize("error", [-0.02, -0.001, 0.001, 0.02])
def test_the_monitor_follows_a_sleeping_clock_that_is_off(error):
    uptimes = HOUR_MS * np.arange(1, 200)
    rates = 1 + error * (1 + 0.3 * np.sin(np.arange(len(uptimes)) / 4))  # with the day's warmth
    times = 1e9 + np.cumsum(3600 * rates)
    arrivals = times.copy()
    arrivals[100:103] = times[103]  # an outage
    starts = arrivals - uptimes / 1000
    clock = Clock([(u, u, start, False, False) for u, start in zip(uptimes, starts, strict=True)])
    errors = np.abs(clock.time(uptimes) - times)
    assert np.delete(errors, range(100, 103)).max() < 1
    assert errors.max() < 600
