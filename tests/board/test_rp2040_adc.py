"""The RP2040's driver and all that follows it, against a model of the chip's registers."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import pcanode
from pcanode import alarms, firmware, model_file, profile, wire
from pcanode.deploy.settings import node_settings
from pcanode.profile import calibration

WIRING = profile.load("pico-mux16")
WEEK = 1008  # samples, ten minutes apart
MEASURED = {511: 9.5, 1535: 7.5, 2559: 7.5, 3583: 9.0}  # how much too wide each code is
DATASHEET = dict.fromkeys((512, 1536, 2560, 3584), 8.5)


def codes(levels, wide):
    """What the converter makes of these inputs, which are in ideal counts."""
    levels = levels + 17.0
    for code, extra in wide.items():
        levels = np.where(levels > code, np.maximum(code, levels - extra), levels)
    return np.rint(levels).clip(0, 4095).astype(int)


class Registers(dict):
    """The ADC's, the SIO's and the timer's: a conversion reads the input that has settled."""

    microseconds, switched = 0, -10

    def __missing__(self, word):
        assert word == 10  # the timer
        self.microseconds += 4
        return self.microseconds

    def __setitem__(self, word, value):
        if word == 7:
            self.switched = self.microseconds if value else self.switched
            value, word = self[4] ^ value, 4
        elif word == 0 and value & 4:
            assert self.microseconds - self.switched >= 10
            super().__setitem__(1, int(self.inputs[self[4] >> 2 & 15]))
        super().__setitem__(word, value | (1 << 8 if word == 0 else 0))


@pytest.fixture(autouse=True)
def board(monkeypatch):
    pin = type("Pin", (), {"OUT": 1, "__init__": lambda *_, **__: None})
    monkeypatch.setitem(sys.modules, "machine", SimpleNamespace(ADC=pin, Pin=pin))


def source_of(rows, load):
    """The driver, whose scans take the rows of codes in turn."""
    driver, registers, rows = load("node.sources.analog_rp2040"), Registers({4: 0}), iter(rows)
    cast = load("node.hosted").CASTS["ptr32"]
    driver.ptr32 = lambda address: registers if isinstance(address, int) else cast(address)
    source = driver.Source(**WIRING.source.settings)

    def scan(counts):
        registers.inputs = next(rows)
        registers.microseconds += 400  # the rest of the pipeline, while the first input settles
        source.scan(counts)

    return SimpleNamespace(scan=scan, error_bounds=source.error_bounds)


def scanned(rows):
    source, counts = source_of(rows, firmware.Importer({}).load), np.zeros(rows.shape, np.int32)
    for row in counts:
        source.scan(memoryview(row))
    return counts


def events_of(model, rows, allowing=True):
    load = firmware.Importer({"model.py": model_file.dumps(model)}).load
    settings, node_model, frames = node_settings(WIRING, model, "fixed"), load("model"), bytearray()
    source = source_of(rows, load)
    make_calibration = load("node.sources.calibration").Calibration
    if allowing:
        block = load("node.block").Block(len(model.channels), 0)
        stage = make_calibration(node_model, settings["CHANNELS"], block)
        load("node.alarms.error_bounds").raise_thresholds(node_model, stage, source.error_bounds)
    pipeline = load("node.pipeline").Pipeline(node_model, "fixed", **settings["FRAMES"])
    pipeline.frames.writer.connect(lambda frame, length, _: frames.extend(frame[:length]), 1)
    stage = make_calibration(node_model, settings["CHANNELS"], pipeline.block)
    for _ in rows:
        source.scan(stage.counts)
        stage.convert()
        pipeline.process()
    pipeline.frames.flush()
    events = wire.Decoder(model).feed(bytes(frames)).events
    return [event for event in events if event.event in alarms.ENDINGS]


def string(seed, celsius, rows=WEEK, wandering=0.0):
    """Ideal counts of sixteen probes in a room that swings daily, with half a count of noise."""
    random, day = np.random.default_rng(seed), np.arange(rows)[:, None] / 144 * 2 * np.pi
    probes = np.random.default_rng(0).uniform(-1, 1, (2, 16))
    degrees = celsius + 3 * np.sin(day) + np.sin(day / 5.3) * probes[0] + 0.5 * probes[1]
    degrees += wandering * np.sin(day * random.uniform(0.05, 0.3, 16) + random.uniform(0, 6, 16))
    ohms = 1e4 * np.exp(3950 * (1 / (degrees + 273.15) - 1 / 298.15))
    return 4096 * ohms / (ohms + 1e4) + 0.5 * random.standard_normal(degrees.shape)


def fitted(rows):
    table = calibration.readings(WIRING.channels, scanned(rows).astype(float))
    return pcanode.fit(table, channels=[channel.name for channel in WIRING.channels])


@pytest.mark.parametrize("wide", [MEASURED, DATASHEET])
def test_counts_are_right_but_for_the_width_of_the_wide_codes(wide):
    levels = np.arange(0, 4096, 0.25).reshape(-1, 16)
    errors = np.abs(scanned(codes(levels, wide)) - levels)
    error_bounds = np.array(source_of([], firmware.Importer({}).load).error_bounds)
    is_near = np.abs(levels[..., None] - error_bounds[:, 0]).min(axis=2) < 8
    assert errors[~is_near].max() <= 2
    assert errors[is_near].max() <= 6


@pytest.mark.parametrize("wide", [MEASURED, DATASHEET])
def test_probes_that_cross_a_wide_code_raise_no_alarm_but_a_fault_there_does(wide):
    model, later = fitted(codes(string(1, 20), wide)), string(2, 16)
    assert not model.is_tracking
    assert len(events_of(model, codes(later, wide), allowing=False)) >= 5
    assert not events_of(model, codes(later, wide))
    later[500:, 5] -= 13  # 0.3 degC
    [event] = events_of(model, codes(later, wide))
    assert (event.channel, event.cause) == ("probe 5", "offset") and 500 < event.seq < 530


def test_probes_that_wander_against_each_other_raise_no_alarm_at_a_wide_code():
    """The receiver may suspect drift while it learns how far they wander."""
    levels = string(1, 20, 3 * WEEK, wandering=0.1)
    model = fitted(codes(levels[: 2 * WEEK], MEASURED))
    assert model.is_tracking
    events = events_of(model, codes(string(1, 16, 3 * WEEK, 0.1)[2 * WEEK :], MEASURED))
    assert {event.cause for event in events} <= {"drift"}


def test_an_open_and_a_shorted_probe_are_named_as_such():
    model, later = fitted(codes(string(1, 20), MEASURED)), string(2, 20, 50)
    later[20:, 3], later[30:, 9] = 4096, 0
    events = events_of(model, codes(later, MEASURED))
    assert [event.as_json()["why"] for event in events] == ["open", "shorted"]
    assert alarms.describe(events[0], model).startswith("probe 3 gives no reading: an open circuit")
