import itertools

import pytest

from learning.boards import Board
from monitor.conftest import rig  # noqa: F401


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_board(tmp_path):
    boards, numbers = [], itertools.count()

    def make(*arguments, **options):
        boards.append(Board(tmp_path / f"board{next(numbers)}", *arguments, **options))
        return boards[-1]

    yield make
    for board in boards:
        board.close()
