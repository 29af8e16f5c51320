import numpy as np
import pytest

import pcanode
from monitor.playback import deliver, open_receiver
from monitor.rig import Rig
from pcanode import wire
from pcanode.mqtt import secrets
from pcanode.reference import reference_array
from pcanode.simulation import simulate


@pytest.fixture(autouse=True)
def no_secrets(monkeypatch, tmp_path):
    """The developer's own login must not reach a test."""
    monkeypatch.chdir(tmp_path)
    for name in secrets.NAMES:
        monkeypatch.delenv(f"PCANODE_{name.upper()}", raising=False)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as parts:
        yield parts


@pytest.fixture(scope="session")
def healthy():
    return reference_array(0, 2000, 3000)[1]


@pytest.fixture(scope="session")
def model():
    names = ["<b>c0</b>", "=c1", "time", *(f"c{c}" for c in range(3, 16))]
    return pcanode.fit(reference_array(0, 2000)[0], channels=names, units=["degC"] * 16)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.py"
    pcanode.save(model, path)
    return path


@pytest.fixture(scope="session")
def faulty(healthy):
    """c5 reads high from 500 to 1000, and the first channel is dead from 2500 on."""
    table = healthy.copy()
    table[500:1000, 5] += 3
    table[2500:, 0] = np.nan
    return table


@pytest.fixture(scope="session")
def frames(model, faulty):
    """What the firmware sends for `faulty`, at ten samples a second."""
    return wire.Splitter().feed(simulate(model, faulty, period=0.1)[0])


@pytest.fixture
def database(tmp_path, model, frames):
    """pcanode.db in the working folder, with `frames` from the node n1, which started at START."""
    path = tmp_path / "pcanode.db"
    with open_receiver(path) as receiver:
        receiver.add_model(model)
        deliver(receiver, frames)
    return path
