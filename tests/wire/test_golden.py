"""Frames that users have stored must decode the same for ever. Never regenerate golden/."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pcanode
from pcanode import wire

GOLDEN = Path(__file__).with_name("golden")
SPECIFICATION = Path(__file__).parents[2] / "docs" / "wire-format.md"


@pytest.fixture(scope="module")
def model():
    return pcanode.load(GOLDEN / "model.txt")


@pytest.fixture(scope="module")
def frames():
    lines = (GOLDEN / "frames.hex").read_text().splitlines()
    return [wire.parse(bytes.fromhex(line)) for line in lines]


def test_the_envelope(frames):
    assert {frame.kind for frame in frames} == set(wire.Kind) - {wire.Kind.ALARM, wire.Kind.ANSWER}
    assert frames[0][:7] == (wire.Kind.STATUS, 0xD7996F77, 0xBEEF, 0, 0, 0, 0)
    assert wire.read_status(frames[0]) == wire.Status(3, 70_000, "watchdog")


def test_the_readings(model, frames, tmp_path):
    wire.write_decoded(model, [frame.raw for frame in frames], tmp_path / "decoded.csv")
    expected = pd.read_csv(GOLDEN / "decoded.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "decoded.csv"), expected, rtol=1e-12)


def test_the_exact_readings(model, frames):
    exact = wire.Decoder(model).decode(frames).exact
    np.testing.assert_array_equal(
        exact.readings,
        [
            [44610, -23766, 45246, np.nan, 4362, 196728],
            [42206, -23766, 41240, np.nan, 4096, 193505],
        ],
    )


def test_the_decoder_in_the_specification_agrees(model, frames):
    [source] = re.findall(r"```python\n(.*?)```", SPECIFICATION.read_text(), re.DOTALL)
    specified = {}
    exec(source, specified)
    for frame in (frame for frame in frames if frame.kind is wire.Kind.CODED):
        samples = specified["decode"](model.coding, frame.payload, frame.samples)
        flags, steps = zip(*samples, strict=True)
        block = wire.Decoder(model).decode([frame]).block
        readings = model.mean + model.step * np.array(steps, float)
        np.testing.assert_array_equal(readings, block.readings)
        assert list(flags) == block.q_alarm.tolist()
