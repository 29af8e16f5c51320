"""A node's saved state is all that it remembers."""

import pytest

import pcanode
from alarms.scenes import abused, drifting_array, steady_array
from overflow import model_files
from pcanode.simulation import runtimes

REBORN_BEFORE_EACH_SAMPLE = """
import model
from node import state
from node.pipeline import Pipeline

FRAMING = %r

def frames_of(reborn):
    frames, saved, pipeline = bytearray(), None, None
    with open("rows", "rb") as rows:
        for seq in range(600):
            if reborn or not pipeline:
                pipeline = Pipeline(model, "fixed", **FRAMING)
                pipeline.frames.writer.connect(lambda frame, n, _: frames.extend(frame[:n]), 0)
            if reborn and saved:
                state.restore(pipeline, saved)
            if seq == 100 and "recordable" in FRAMING:
                pipeline.frames.record(50)
            rows.readinto(pipeline.block.get_row(0)[: len(model.MEAN)])
            pipeline.block.uptimes[0] = 1000 * seq + seq %% 3
            pipeline.process()
            saved = state.save(pipeline)
    return frames

frames = frames_of(False)
print(frames == frames_of(True), frames.count(b"\\xf8" + frames[1:5]) > 4)
"""


@pytest.mark.parametrize("kind", [steady_array, drifting_array])
@pytest.mark.parametrize("framing", [{"recordable": True}, {"max_frame": 51}, {"plain": True}])
def test_a_node_restored_before_each_sample_sends_the_same_frames(kind, framing, tmp_path):
    train, test = kind(3, 2000, 600, channels=7)
    model = pcanode.fit(train)
    model.to_grid(abused(model, test)).tofile(tmp_path / "rows")
    printed = runtimes.unix().run(model_files(model), REBORN_BEFORE_EACH_SAMPLE % framing, tmp_path)
    assert printed.split() == ["True", "True"]
