"""The node's integer calibration against the host's floats, with every operation watched."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overflow import importer
from pcanode import profile
from pcanode.model import MISSING, READING_LIMIT
from pcanode.profile.calibration import Channel, Thermistor

magnitudes = st.floats(-9, 6).map(lambda exponent: 10**exponent)
signed = st.builds(lambda size, sign: size * sign, magnitudes, st.sampled_from([1, -1]))


LOAD = importer().load


def calibrated(channels, model, rows):
    """The node's readings for these rows of counts."""
    settings = [(c.name, c.gain, c.offset, c.curve and c.curve.words) for c in channels]
    block = LOAD("node.block").Block(len(model.MEAN), 0, len(rows))
    calibration = LOAD("node.sources.calibration").Calibration(model, settings, block)
    np.asarray(calibration.counts).reshape(len(rows), -1)[:] = np.reshape(rows, (len(rows), -1))
    block.count = len(rows)
    calibration.convert()
    return [list(block.get_row(index)[: len(model.MEAN)]) for index in range(len(rows))]


def assert_node_agrees(channel, mean, step, counts):
    model = SimpleNamespace(CHANNELS=["x"], MEAN=[mean], SCALE=[step], GRID=1.0)
    counts = [*counts, MISSING]
    slope = abs(channel.gain / step)
    for count, sample in zip(counts, calibrated([channel], model, counts), strict=True):
        exact = (channel.readings(np.array([float(count)]))[0] - mean) / step
        if count == MISSING or np.isnan(exact):
            assert sample[0] == MISSING
        elif abs(sample[0]) == READING_LIMIT:
            assert (
                abs(exact) > READING_LIMIT / 4
                or abs(mean - channel.offset) > 1e8 * abs(channel.gain)
                or slope > 1e7
            )
        else:
            # The gain shares 30 bits with the count, and a curve's value is cut to a whole unit.
            allowed = (
                2.5
                + abs(exact) * 1e-4 / min(slope, 1) ** 0.5
                + slope * (1 if channel.curve else 1e-3)
            )
            assert abs(sample[0] - exact) <= allowed


@settings(max_examples=60, deadline=None, derandomize=True)
@given(signed, st.floats(-1e3, 1e3), st.integers(-(1 << 20), 1 << 20), st.floats(-4, 7))
def test_lines_never_overflow_and_are_right_or_off_the_scale(gain, offset, centre, slope):
    counts = [centre + (sign << bits) for sign in (1, -1) for bits in range(27)]
    counts += [centre, READING_LIMIT - 1, 1 - READING_LIMIT]
    mean, step = (centre + 0.3) * gain + offset, abs(gain) / 10**slope
    assert_node_agrees(Channel("x", "", gain, offset), mean, step, counts)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.floats(1000, 6000), st.floats(0.1, 10), st.booleans(), st.integers(12, 20), st.floats(-6, -2)
)
def test_curves_never_overflow(beta, ratio, to_ground, bits, step):
    thermistor = Thermistor(1e4, beta, 1e4 * ratio, to_ground, 3.3, (-80, 300))
    curve = thermistor.curve(3.3 / 2**bits, (0, 3.3))
    ends = [curve.low - 1, curve.low, curve.low + curve.span, curve.low + curve.span + 1]
    counts = [*ends, *np.linspace(-5, 2**bits, 300).astype(int).tolist()]
    assert_node_agrees(Channel("x", "", curve.per_unit, 0, curve), 25, 10**step, counts)


def test_the_table_follows_the_beta_equation_to_better_than_a_count():
    channel = profile.load("pico-mux16").channels[0]
    celsius = np.linspace(-30, 100, 500)
    ohms = 1e4 * np.exp(3950 * (1 / (celsius + 273.15) - 1 / 298.15))
    counts = 4096 * ohms / (ohms + 1e4)
    error = (channel.readings(counts) - celsius) * np.gradient(counts, celsius)
    assert np.abs(error).max() < 0.6


@pytest.mark.parametrize(
    ("name", "volts"),
    [("pico-mux16", [0, 0.04, 3.27, 3.3]), ("esp32-mux16", [0, 0.142, 2.5, 3.13])],
)
def test_an_open_or_shorted_thermistor_is_missing(name, volts):
    wiring = profile.load(name)
    assert np.isnan(wiring.channels[0].readings(np.array(volts) / wiring.source.per_count)).all()


def test_the_node_takes_the_models_channels_by_name():
    channels = [Channel(name, "", 1.0) for name in ("a", "b", "c")]
    model = SimpleNamespace(CHANNELS=["c", "a"], MEAN=[0, 0], SCALE=[1, 1], GRID=1.0)
    assert calibrated(channels, model, [[1, 2, 3]]) == [[3, 1]]
    with pytest.raises(ValueError, match="channel 'c' is not in settings"):
        calibrated(channels[:2], model, [])
