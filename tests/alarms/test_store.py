"""What a node keeps in flash, and the acknowledgement of a channel."""

from pathlib import Path

import numpy as np
import pytest

import pcanode
from alarms.scenes import drifting_array, steady_array
from overflow import model_files
from pcanode.simulation import runtimes

NODE = """
import os
import model
from node.alarms.store import AlarmStore
from node.pipeline import Pipeline

rows = open("rows", "rb")

def boot(model_id=model.MODEL_ID):
    pipeline = Pipeline(model, "fixed")
    pipeline.frames.writer.connect(lambda *_: None, 0)
    pipeline.alarm_store = AlarmStore(pipeline.detector, model_id)
    return pipeline

def count_alarms_after(pipeline, count):
    for _ in range(count):
        rows.readinto(pipeline.block.get_row(0)[: len(model.MEAN)])
        pipeline.process()
    return pipeline.detector.alarms.active_count
"""


@pytest.fixture(scope="module", params=[steady_array, drifting_array])
def scene(request):
    train, table = request.param(3, 2000, 1000, channels=7)
    table[100:, 2] += 8
    table[800:, 2] += 8
    return pcanode.fit(train), table


@pytest.fixture
def run(scene, tmp_path):
    model, table = scene
    model.to_grid(table).tofile(tmp_path / "rows")
    return lambda script: runtimes.unix().run(model_files(model), NODE + script, tmp_path).split()


def test_a_damaged_file_or_another_models_is_not_taken_up(run):
    assert run("""
count_alarms_after(boot(), 200)
print(count_alarms_after(boot(), 0), count_alarms_after(boot(model.MODEL_ID ^ 1), 0))
with open("pcanode-state.bin", "r+b") as file:
    file.seek(6)
    file.write(b"?")
print(count_alarms_after(boot(), 0))
""") == ["1", "0", "0"]


def test_writes_come_in_a_burst_of_eight_and_then_every_ten_minutes(run):
    assert run("""
store = boot().alarm_store
print(sum(store.save(0) for _ in range(20)), store.save(599_000), store.save(600_000))
""") == ["8", "False", "True"]


def test_an_acknowledged_channel_leaves_the_pin_for_good(run, scene):
    *printed, after_another_step = run("""
pipeline = boot()
print(count_alarms_after(pipeline, 200))
pipeline.detector.acknowledge(2)
print(count_alarms_after(pipeline, 200))
pipeline = boot()
print(count_alarms_after(pipeline, 300), count_alarms_after(pipeline, 200))
""")
    assert printed == ["1", "0", "0"]
    # A steady array's model cannot hold the new level, so there only the receiver sees more.
    assert int(after_another_step) == scene[0].is_tracking


@pytest.mark.parametrize("make_array", [steady_array, drifting_array])
def test_model_and_flash_state_of_an_earlier_release_continue(make_array, tmp_path):
    """Users keep these files, so they never change. They hold an offset and a missing channel."""
    golden = Path(__file__).with_name("golden") / make_array.__name__.removesuffix("_array")
    model = pcanode.load(f"{golden}-format-2.txt")
    assert f"MODEL_ID = 0x{model.model_id:08X}" in Path(f"{golden}-format-2.txt").read_text()
    state = bytes.fromhex(Path(f"{golden}-state-format-1.hex").read_text())
    (tmp_path / "pcanode-state.bin").write_bytes(state)
    table = make_array(3, 2000, 1000, channels=7)[1][200:]
    table[:200, 2] += 8
    table[:400, 5] = np.nan
    model.to_grid(table).tofile(tmp_path / "rows")
    script = """
pipeline = boot()
print(*pipeline.detector.alarms.causes[:7])
print(*[count_alarms_after(pipeline, 150) for _ in range(4)])
"""
    printed = runtimes.unix().run(model_files(model), NODE + script, tmp_path)
    assert printed.splitlines() == ["0 0 1 0 0 6 0", "2 1 0 0"]
