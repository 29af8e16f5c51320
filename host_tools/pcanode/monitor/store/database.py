"""Opens the database, and brings one of an earlier version up to date."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from pcanode import wire
from pcanode.errors import UserError
from pcanode.monitor.store.queries import Store

# Script n leads from version n - 1 to n, and a new database goes through them all. To change the
# schema, add one: those that were released stay as they are.
MIGRATIONS = ("1_frames.sql", "2_times_and_accounts.sql", "3_history_and_refits.sql")
VERSION = len(MIGRATIONS)

_APPLICATION_ID = 0x5043414E
_CACHE_KIB = 8_000
_CHECKPOINT_PAGES = 16_000  # each commit writes a page a node, so the default is every commit
_NO_ROOM_FOR_INDEX = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


def open_store(path: Path, write: bool = False) -> AbstractContextManager[Store]:
    """Open the database, or create it for writing. What is not committed is discarded."""
    return _opened(path, _writable if write else _readable)


def open_for_acks(path: Path) -> AbstractContextManager[Store]:
    """Open it for writing, whether or not a monitor runs on it."""
    return _opened(path, _shared)


@contextmanager
def sole_use(path: Path) -> Iterator[None]:
    """Keep every other monitor from the database."""
    if not path.parent.is_dir():
        raise UserError(f"cannot write {path}: create the folder {path.parent} first")
    try:
        held = FileLock(f"{path.resolve()}-lock", blocking=False).acquire()
    except Timeout:
        raise UserError(
            f"another monitor is using {path}; stop it, or give a second one its own --db"
        ) from None
    with held:
        yield


@contextmanager
def _opened(
    path: Path, connect: Callable[[Path, ExitStack], sqlite3.Connection]
) -> Iterator[Store]:
    if connect is not _writable and not path.is_file():
        raise UserError(f"there is no database {path}; name the one that `pcanode monitor` wrote")
    try:
        with ExitStack() as stack:
            yield Store(connect(path, stack))
    except sqlite3.DatabaseError as error:
        raise UserError(f"cannot use the database {path}: {error}") from error


def _writable(path: Path, stack: ExitStack) -> sqlite3.Connection:
    connection = _connect(path, "mode=rwc", stack)
    is_new = not connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    _migrate(connection, 0 if is_new else _version(connection, path))
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        f"PRAGMA cache_size = -{_CACHE_KIB}; PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES};"
    )
    return connection


def _shared(path: Path, stack: ExitStack) -> sqlite3.Connection:
    connection = _connect(path, "mode=rw", stack)
    if _version(connection, path) < VERSION:
        with sole_use(path):  # an earlier pcanode's monitor could not go on
            _migrate(connection, _version(connection, path))
    return connection


def _readable(path: Path, stack: ExitStack) -> sqlite3.Connection:
    """A reader changes nothing, so it migrates a copy."""
    connection = _connect(path, "mode=ro", stack)
    try:
        version = _version(connection, path)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in _NO_ROOM_FOR_INDEX:
            raise
        connection = _in_read_only_folder(path.resolve(), stack)
        version = _version(connection, path)
    if version == VERSION:
        return connection
    copy = stack.enter_context(closing(sqlite3.connect("")))  # on the disk, until it is closed
    connection.backup(copy)
    _migrate(copy, version)
    return copy


def _in_read_only_folder(path: Path, stack: ExitStack) -> sqlite3.Connection:
    """SQLite wants to index its write-ahead log in a file beside it. No monitor is running."""
    log = Path(f"{path}-wal")
    if not log.exists():
        return _connect(path, "immutable=1", stack)
    scratch = Path(stack.enter_context(TemporaryDirectory(prefix="pcanode-")))
    for file in (path, log):
        shutil.copyfile(file, scratch / file.name)
    return _connect(scratch / path.name, "mode=ro", stack)


def _connect(path: Path, options: str, stack: ExitStack) -> sqlite3.Connection:
    address = f"{path.resolve().as_uri()}?{options}"
    return stack.enter_context(closing(sqlite3.connect(address, uri=True, timeout=30)))


def _version(connection: sqlite3.Connection, path: Path) -> int:
    if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise UserError(f"{path} is not a pcanode database; name another file")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise UserError(f"{path} was written by a newer pcanode; upgrade pcanode")
    return int(version)


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    """Each step is one transaction, so a power cut leaves a whole database of some version."""
    connection.create_function("samples_in", 1, _samples_in)
    for number, name in enumerate(MIGRATIONS[version:], version + 1):
        script = (resources.files(__package__) / "migrations" / name).read_text("utf-8")
        connection.executescript(f"BEGIN; {script}\nPRAGMA user_version = {number}; COMMIT;")


def _samples_in(raw: bytes) -> int:
    frame = wire.parse(raw)
    return frame.samples if frame else 0
