import pytest

from pcanode.logs import lines as text_lines
from pcanode.logs import open_log


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a short file go the way of a long one."""
    monkeypatch.setattr(text_lines, "CHUNK_SIZE", 3000)


@pytest.fixture(params=["whole", "in chunks"])
def either_reader(request):
    if request.param == "in chunks":
        request.getfixturevalue("small_chunks")


@pytest.fixture
def read(tmp_path):
    """Save text or bytes, and give the log with its rows as `.table` and its notes as `.said`."""

    def read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        log = open_log(path, **options)
        log.times, log.table = log.read_samples()
        log.said = "\n".join(log.notes())
        return log

    return read
