"""The node's native code on each processor sends what `simulate` sends, byte for byte."""

import subprocess
from functools import cache

import numpy as np
import pytest

import pcanode
from alarms.scenes import abused, drifting_array
from arrays import mixed_array
from overflow import model_files
from pcanode import firmware, wire
from pcanode.deploy import synthetic
from pcanode.deploy.image import compiled, node_image
from pcanode.deploy.selftest import SelfTest
from pcanode.profile.chips import BOARDS
from pcanode.simulation import simulate

ROWS = 500
CASES = [
    ("steady", 2, 1, {}),
    ("steady", 16, 3, {}),
    ("steady", 16, 3, {"accelerate": False, "max_frame": 51}),
    ("steady", 16, 3, {"plain": True}),
    ("steady", 40, 6, {}),
    ("steady", 64, 5, {}),
    ("steady", 64, 40, {}),
    ("drifting", 2, 1, {}),
    ("drifting", 24, 4, {}),
    ("drifting", 64, 40, {}),
]


@cache
def scene(kind, channels, components):
    """A model, and rows with offsets, noise, and missing, stuck and off-scale readings."""
    if kind == "steady":
        train, test = np.split(mixed_array(1, 3000 + ROWS, channels, components), [3000])
    else:
        train, test = drifting_array(1, 2000, ROWS, channels=channels)
    model = pcanode.fit(train, components=components)
    assert model.is_tracking == (kind == "drifting")
    test[300:, 0] = test[300, 0]
    return model, abused(model, test)


def run(processor, files, script, folder):
    for path, content in compiled(files, processor.architecture).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    (folder / "script.py").write_text(script)
    done = subprocess.run(
        [*processor.command, "script.py"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(("kind", "channels", "components", "options"), CASES)
def test_the_frames_equal_those_of_simulate(
    processor, kind, channels, components, options, tmp_path
):
    model, table = scene(kind, channels, components)
    framing = {key: value for key, value in options.items() if key != "accelerate"}
    files = firmware.sources("sim.replay") | model_files(model)
    if framing != options:
        del files["node/engines/accelerated.py"]
    model.to_grid(table).tofile(tmp_path / "readings")
    (1000 * np.arange(ROWS)).astype("<i4").tofile(tmp_path / "uptimes")
    block_size = 1 if channels == 2 else 32
    replay = f"Replay('fixed', {wire.framing(model, block_size=block_size, **framing)}, False)"
    replay += f".run({ROWS})"
    run(processor, files, f"from sim.replay import Replay\nfor _ in {replay}: pass", tmp_path)

    expected, trace = simulate(model, table, **options)
    assert (tmp_path / "frames").read_bytes() == expected
    assert trace.alarms.any()


def test_the_self_test_passes_in_single_precision(processor, tmp_path):
    model, _ = scene("steady", 16, 3)
    profile = synthetic.multiplexed(BOARDS["unix"], model)
    test, image = SelfTest(profile, model, "fixed"), node_image(profile, model, "fixed")
    # There is no `machine` or `time` here, so no source, link or clock.
    image["settings.py"] = image["settings.py"].replace("from node.", "# ")
    module, call = test.call
    script = (
        f"from {module} import *\nprint({call.replace('''__import__('time').ticks_us''', 'int')})"
    )
    test.check(eval(run(processor, image | firmware.sources(module), script, tmp_path)))
