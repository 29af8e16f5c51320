import os
from pathlib import Path

import pytest

import pcanode
from board.rigs import EmulatedPico, UnixBoard
from pcanode.cli import main
from pcanode.reference import reference_array


@pytest.fixture(scope="session")
def model():
    return pcanode.fit(reference_array(0, 1000)[0], channels=[f"c{i}" for i in range(16)])


@pytest.fixture
def command(capsys):
    """Runs the command line, and gives its status and everything that it printed."""

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def unix_board(tmp_path):
    (tmp_path / "flash").mkdir()
    board = UnixBoard(tmp_path / "flash")
    yield board
    board.close()


@pytest.fixture
def start_pico(tmp_path, monkeypatch):
    image, bootrom = (os.environ.get(f"PCANODE_PICO_{name}") for name in ("IMAGE", "BOOTROM"))
    if not (image and bootrom):
        pytest.skip("needs PCANODE_PICO_IMAGE and PCANODE_PICO_BOOTROM; see docs/emulator.md")
    # On a busy computer the emulator needs a minute for the two seconds in which a node boots.
    monkeypatch.setattr("pcanode.deploy.link_check._FIRST_FRAME_SECONDS", 300)
    started = []

    def start(*options):
        started.append(EmulatedPico(Path(image), Path(bootrom), tmp_path, *options))
        return started[0]

    yield start
    for pico in started:
        pico.close()


@pytest.fixture
def port(request):
    """Any board: the one at PCANODE_PORT, or else the emulated Pico."""
    if os.environ.get("PCANODE_PORT"):
        return os.environ["PCANODE_PORT"]
    if not os.environ.get("PCANODE_PICO_IMAGE"):
        pytest.skip("needs a board at PCANODE_PORT, or the emulator; see docs/emulator.md")
    return request.getfixturevalue("start_pico")().port
