"""A database of each released version must open in every later release. Never rewrite these."""

import os
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pytest

from monitor.playback import DAY, START, Computer, Life, contents, hear, open_receiver, seconds
from pcanode.cli import main
from pcanode.errors import UserError
from pcanode.monitor.store import database as versions
from pcanode.monitor.store import open_store

GOLDEN = Path(__file__).with_name("golden")
DATABASE = Path("pcanode.db")
NOBODY = 65534


def assert_exports_the_same():
    assert main(["export", "-o", "readings.csv", "--events", "events.csv"]) == 0
    for name in ("readings.csv", "events.csv"):
        expected = pl.read_csv(GOLDEN / name).drop("text", strict=False)
        assert pl.read_csv(name).select(expected.columns).equals(expected)


def test_version_1_exports_the_same_before_and_after_the_monitor_upgrades_it():
    shutil.copy(GOLDEN / "version-1.db", DATABASE)
    assert_exports_the_same()
    assert DATABASE.read_bytes() == (GOLDEN / "version-1.db").read_bytes()
    with open_receiver(DATABASE) as receiver:
        totals = receiver.summaries["n1"].totals
        assert receiver.store.setting("identity") == "72526bfc42a9"
    assert (totals["samples"], totals["lost"]) == (128, 16)
    assert_exports_the_same()


def test_version_1_gets_its_times_and_counts_back_and_its_boot_goes_on():
    """Its last frame came by a clock a day slow. --keep then took 108 of its 252 samples."""
    shutil.copy(GOLDEN / "version-1-pruned.db", DATABASE)
    with open_receiver(DATABASE, Computer(START + 2 * DAY)) as receiver:
        summary = receiver.summaries["n1"]
        assert [summary.totals[name] for name in ("samples", "deleted", "lost")] == [144, 108, 36]
        life = Life(summary.model, batch=18)
        hear(receiver, list(life.until(START + 3 * DAY))[12:])
    readings, events = contents(DATABASE)
    assert readings["seq"].to_list() == [*range(126, 198), *range(216, 432)]
    assert seconds(readings).tolist() == list(map(life.time, readings["seq"]))
    assert not readings["time_uncertain"].sum()
    assert events.select("event", "seq", "size").rows() == [("gap", 198, 18)]


def test_a_migration_that_fails_leaves_the_version_before_it(monkeypatch):
    shutil.copy(GOLDEN / "version-1.db", DATABASE)
    with monkeypatch.context() as patch, pytest.raises(UserError):
        patch.setattr(versions, "_samples_in", lambda _: 1 / 0)
        open_store(DATABASE, write=True).__enter__()
    assert DATABASE.read_bytes() == (GOLDEN / "version-1.db").read_bytes()


@contextmanager
def read_only(folder):
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)  # root may write anywhere
    try:
        assert not os.access(folder, os.W_OK, effective_ids=True)
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("killed", [False, True])
def test_a_database_in_a_read_only_folder_is_read_whole(version, killed):
    shutil.copy(GOLDEN / "version-1.db", DATABASE)
    contents(DATABASE)  # imports what the other user might not be let to
    if version == 2:
        with open_store(DATABASE, write=True):
            pass
    with TemporaryDirectory() as folder:
        with closing(sqlite3.connect(DATABASE)) as connection:
            connection.executescript("PRAGMA journal_mode = WAL; UPDATE boots SET node = 'n2';")
            if not killed:
                connection.close()
            for path in Path().glob("pcanode.db*"):
                if path.suffix != ".db-shm":
                    shutil.copy(path, folder)
        with read_only(Path(folder)):
            readings, _ = contents(Path(folder, DATABASE), "n2")
    assert len(readings) == 128
