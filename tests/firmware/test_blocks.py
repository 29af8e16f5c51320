"""The frames do not depend on how the samples are divided into blocks."""

import numpy as np
import pytest

import pcanode
from alarms.scenes import drifting_array, steady_array
from overflow import model_files
from pcanode import wire
from pcanode.simulation import Simulator, runtimes

FRAMES_FOR_EACH_DIVISION = """
import random
import model
from array import array
from node.pipeline import Pipeline

def print_frames(block_size, get_count):
    frames, pipeline = bytearray(), Pipeline(model, "fixed", block_size, **%r)
    pipeline.frames.writer.connect(lambda frame, length, _: frames.extend(frame[:length]), 0)
    block = pipeline.block
    with open("readings", "rb") as readings, open("uptimes", "rb") as uptimes:
        while times := array("i", uptimes.read(4 * get_count())):
            count = len(times)
            block.uptimes[:count] = times
            block.load(array("i", readings.read(4 * count * block.channel_count)), count)
            pipeline.process()
    pipeline.frames.flush()
    print(frames.hex())

random.seed(1)
for size in (1, 2, 5, 32):
    print_frames(size, lambda: size)
print_frames(32, lambda: random.randint(1, 32))
"""


def make_faulty_log(make_array, seed):
    """A model, and rows and times with faults and pauses that start at random rows."""
    random = np.random.default_rng(seed)
    train, table = make_array(seed, 1500, 1200, channels=int(random.integers(5, 17)))
    model = pcanode.fit(train)
    for start in range(50, 1000, 120):
        first = start + random.integers(40)
        rows, channel = slice(first, first + random.integers(10, 70)), random.integers(len(train.T))
        offset = table[rows, channel] + 30 * model.noise[channel]
        table[rows, channel] = [offset, np.nan, table[first, channel], 1e3 * offset][
            start // 120 % 4
        ]
    table[random.random(table.shape) < 0.003] = np.nan
    table[random.integers(len(table), size=5)] *= 500
    intervals = np.where(random.random(len(table)) < 0.01, random.uniform(2, 500, len(table)), 1)
    return model, table, np.cumsum(intervals)


@pytest.mark.parametrize("make_array", [steady_array, drifting_array])
@pytest.mark.parametrize(
    ("seed", "framing"),
    [(0, {}), (1, {"max_frame": 64}), (2, {"batch": 7}), (3, {"batch": 200}), (4, {"plain": True})],
)
def test_frames_are_the_same_for_any_block_size(make_array, seed, framing, tmp_path):
    model, table, times = make_faulty_log(make_array, seed)
    model.to_grid(table).tofile(tmp_path / "readings")
    (1000 * times).astype("<i4").tofile(tmp_path / "uptimes")
    script = FRAMES_FOR_EACH_DIVISION % framing
    expected, *others = runtimes.unix().run(model_files(model), script, tmp_path).split()
    assert others == [expected] * 4
    frames = wire.Splitter().feed(bytes.fromhex(expected))
    assert sum(frame.samples for frame in frames) == len(table)
    assert len({frame.seq % 32 for frame in frames if frame.kind is wire.Kind.ALARM}) > 5


def test_a_new_alarm_follows_the_frame_that_ends_with_its_sample():
    train, table = steady_array(0, 1500, 400, channels=8)
    table[205:, 3] = np.nan
    with Simulator(pcanode.fit(train), block_size=32).run([table]) as run:
        frames = wire.Splitter().feed(run.frames_path.read_bytes())
    index = next(index for index, frame in enumerate(frames) if frame.kind is wire.Kind.ALARM)
    data, alarm = frames[index - 1 : index + 1]
    assert 205 <= alarm.seq < 215
    assert data.seq + data.samples - 1 == alarm.seq
