"""Any shape of array and any reading: 32-bit arithmetic, no allocation, no refusal."""

from dataclasses import replace

import numpy as np
import pytest

import pcanode
from alarms.scenes import Node, abused, drifting_array, steady_array
from overflow import importer, model_files
from pcanode import alarms
from pcanode.errors import UserError
from pcanode.reference import reference_array
from pcanode.simulation import runtimes

ARRAYS = [(kind, channels) for kind in (steady_array, drifting_array) for channels in (2, 7, 64)]


@pytest.fixture(scope="module", params=ARRAYS, ids=lambda p: f"{p[0].__name__}-{p[1]}")
def scene(request):
    kind, channels = request.param
    train, test = kind(3, 2000, 1500, channels=channels)
    node = Node(train)
    assert node.model.is_tracking == (kind is drifting_array)
    return node, test


def test_a_step_is_found_on_any_number_of_channels(scene):
    node, test = scene
    table = test[:600].copy()
    table[500:, 1] += 2
    (alarm,) = node.get_alarms(table)
    assert (alarm.cause, alarm.raised <= 510) == ("offset", True)
    assert alarm.channel == "c1" or table.shape[1] == 2  # of two, neither can be outvoted


def test_no_reading_overflows_32_bits(scene):
    node, test = scene
    load = importer(node.model).load
    pipeline, max_count = load("node.pipeline").Pipeline(load("model"), "fixed"), 0
    pipeline.frames.writer.connect(lambda *_: None, 0)
    for row in node.model.to_grid(abused(node.model, test[: 30_000 // test.shape[1]])):
        pipeline.block.load(memoryview(row), 1)
        pipeline.process()
        max_count = max(max_count, pipeline.detector.alarms.active_count)
    assert max_count >= 2


def test_the_detector_allocates_nothing(scene, tmp_path):
    node, test = scene
    node.model.to_grid(abused(node.model, test)).tofile(tmp_path / "rows")
    script = """
import micropython
import model
from node.pipeline import Pipeline

def main():
    pipeline, max_count = Pipeline(model, "fixed"), 0
    pipeline.frames.writer.connect(lambda frame, length, samples: None, 0)
    rows, readings = open("rows", "rb"), pipeline.block.get_row(0)[: len(model.MEAN)]
    while rows.readinto(readings):
        if pipeline.block.seq:
            micropython.heap_lock()
        pipeline.process()
        micropython.heap_unlock()
        max_count = max(max_count, pipeline.detector.alarms.active_count)
    micropython.heap_unlock()
    print(max_count)
main()
"""
    assert int(runtimes.unix().run(model_files(node.model), script, tmp_path)) >= 2


(PLAIN,) = reference_array(0, 600)
ODD_LOGS = {
    "forty rows": PLAIN[:40],
    "a constant channel": np.column_stack([PLAIN, np.full(600, 7.0)]),
    "a duplicate": np.column_stack([PLAIN, PLAIN[:, 0]]),
    "exact low rank": PLAIN[:, :2] @ PLAIN[:2],
    "a ramp": np.outer(np.arange(600), [1, 2, 3]) + (np.arange(600) ** 2)[:, None] * [0, 1e-3, 0],
    "mixed units": PLAIN * np.logspace(-6, 6, 16),
}


@pytest.mark.parametrize("name", ODD_LOGS)
@pytest.mark.parametrize("scale", ["auto", "none"])
def test_an_odd_log_raises_no_alarm_on_itself(name, scale):
    node = Node(ODD_LOGS[name], components=2, scale=scale, limit="percentile")
    assert node.get_alarms(ODD_LOGS[name]) == []
    assert (alarms.smallest_faults(node.model) > 0).all()


def test_the_shortest_log_gives_a_detector_that_asks_for_more():
    node = Node(PLAIN[:5], components=3, scale="none", limit="percentile")
    assert node.get_alarms(PLAIN[:5]) == []


def test_calibration_is_deterministic():
    (train,) = drifting_array(0, 1500)
    assert pcanode.fit(train).detector == pcanode.fit(train).detector


def test_settings_of_a_later_release_are_refused():
    model = pcanode.fit(PLAIN)
    model = replace(model, detector={**model.detector, "version": 3})
    with pytest.raises(UserError, match="upgrade pcanode"):
        alarms.integers(model)
