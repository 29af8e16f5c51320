"""A long read: in bounded memory, with a bar for people only, and easy to give up."""

import io
import threading
import tracemalloc

import pytest

from log_forms import lines
from pcanode.logs import lines as text_lines
from pcanode.logs import loading, open_log


@pytest.fixture
def long_log(tmp_path, monkeypatch):
    monkeypatch.setattr(text_lines, "CHUNK_SIZE", 1 << 16)
    header, *rows = lines()
    (tmp_path / "log.csv").write_text(header + "".join(rows) * 1000, encoding="utf-8")
    return open_log(tmp_path / "log.csv")


def test_only_a_few_blocks_are_held(long_log):
    tracemalloc.start()
    try:
        total = sum(block.nbytes for block in long_log.blocks())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total == 400_000 * 4 * 8
    assert peak < total / 5


def test_a_pass_given_up_leaves_no_thread(long_log):
    before = set(threading.enumerate())
    blocks = long_log.blocks()
    next(blocks)
    blocks.close()
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_sees_progress(long_log, monkeypatch, terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stderr)
    monkeypatch.setattr(loading, "_PROGRESS_DELAY", 0)
    list(long_log.blocks())
    assert ("Reading" in stderr.getvalue()) == terminal
