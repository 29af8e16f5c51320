"""firmware/ with no build step: in a user's own program, and as a whole node."""

import json
import shutil
import subprocess

import numpy as np
import pytest

import pcanode
from arrays import mixed_array
from pcanode import firmware
from pcanode.deploy.image import compiled
from pcanode.files import FIRMWARE
from pcanode.reference import reference_array
from pcanode.simulation import runtimes, simulate

OWN_PROGRAM = """
import json
import model
from node.pca import PCA

pca = PCA(model)
for readings in %s:
    scores, q, alarm = pca.project([float(text) for text in readings])
    print(json.dumps([[str(score) for score in scores], str(q), alarm]))
"""


@pytest.fixture(params=["the Unix port", "WebAssembly, with ulab"])
def run_beside_firmware(request, tmp_path):
    runtime = runtimes.unix() if "Unix" in request.param else runtimes.webassembly()
    shutil.copytree(FIRMWARE / "node", tmp_path / "node")

    def run(model, script):
        pcanode.save(model, tmp_path / "model.py")
        (tmp_path / "own.py").write_text(f"{script}\nsteps = iter(())")
        return subprocess.run(
            [*runtime.command, "own.py"], cwd=tmp_path, capture_output=True, text=True
        )

    return run


def projected(run, model, table):
    done = run(model, OWN_PROGRAM % table.astype(str).tolist())
    assert done.returncode == 0, done.stdout + done.stderr
    scores, q, alarm = zip(*map(json.loads, done.stdout.splitlines()), strict=True)
    return np.array(scores, float), np.array(q, float), np.array(alarm)


@pytest.mark.parametrize("table", [reference_array(0, 1100)[0], 1000 + mixed_array(0, 1100, 7, 2)])
def test_pca_agrees_with_numpy(run_beside_firmware, table):
    model, later = pcanode.fit(table[:1000]), table[1000:].copy()
    later[50:, 1] += 3
    scores, q, alarm = projected(run_beside_firmware, model, later)
    np.testing.assert_allclose(scores, model.transform(later), atol=0.02)
    assert (abs(q - model.q(later)) <= 0.003 * np.maximum(q, model.q_limit)).all()
    assert alarm.tolist() == (model.q(later) > model.q_limit).tolist()
    assert alarm[50:].all() and alarm[:50].sum() < 5


@pytest.mark.parametrize("reading", [np.nan, np.inf, 1e30])
def test_a_reading_that_is_no_measurement_raises_the_alarm(run_beside_firmware, reading):
    (table,) = reference_array(0, 1000)
    model, row = pcanode.fit(table), table[:1].copy()
    row[0, 3] = reading
    assert projected(run_beside_firmware, model, row)[2].tolist() == [True]


@pytest.mark.parametrize("count", [1, 15])
def test_too_few_readings_are_refused(run_beside_firmware, count):
    done = run_beside_firmware(
        pcanode.fit(reference_array(0, 1000)[0]), OWN_PROGRAM % [[1] * count]
    )
    assert "ValueError: the model takes 16 readings" in done.stdout + done.stderr


def test_without_viper_the_frames_are_those_of_native_code():
    train, table = reference_array(0, 1000, 200)
    table[50:, 3] += 2
    table[100:150, 8] = np.nan
    model = pcanode.fit(train)
    assert simulate(model, table, runtime=runtimes.webassembly())[0] == simulate(model, table)[0]


@pytest.mark.parametrize("architecture", ["armv6m", "armv7emsp", "xtensawin", "rv32imc"])
def test_mpy_cross_accepts_every_file(architecture):
    paths = [path.relative_to(FIRMWARE).as_posix() for path in FIRMWARE.rglob("*.py")]
    files = {path: (FIRMWARE / path).read_text() for path in paths}
    assert len(compiled(files, architecture)) == len(paths) > 40


def test_a_node_gets_only_the_files_that_it_can_import():
    files = firmware.sources("main", "node.links.uart")
    assert {"main.py", "node/__init__.py", "node/block.py", "node/links/stream.py"} <= set(files)
    assert not [path for path in files if "mqtt" in path or "ads1115" in path or "sim/" in path]
