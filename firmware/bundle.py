"""Speeds up imports, for a board that repeats them at every wake from deep sleep.

Most of an import's time goes on searching the flash. So `deploy` adds one file with all of the
node's modules: the length of an index, that index in JSON, and the modules end to end. Importing
this module puts that file first on the search path.
"""

import sys

# For these, MicroPython searches the whole path at each import statement, unless they are loaded.
_BUILT_IN = "array binascii hashlib io json machine os random select struct time"
_search_path, sys.path = sys.path, []
for _name in _BUILT_IN.split():
    sys.modules[_name] = sys.modules.get(_name) or __import__(_name)
sys.path = _search_path

import io  # noqa: E402
import json  # noqa: E402

import vfs  # noqa: E402

_MOUNT_POINT = "/pcanode-bundle"
_FILE, _DIRECTORY = 0x8000, 0x4000


class _BundleFileSystem:
    """The part of a file system that `import` uses."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "rb")
        self._index = json.loads(self._file.read(int(self._file.readline())))
        self._start = self._file.tell()

    def mount(self, readonly: bool, mkfs: bool) -> None:
        pass

    def umount(self) -> None:
        self._file.close()

    def stat(self, path: str) -> tuple[int, ...]:
        is_directory = path + "/__init__.mpy" in self._index
        if not (is_directory or path in self._index):
            raise OSError(2)
        return (_DIRECTORY if is_directory else _FILE,) * 10

    def open(self, path: str, mode: str) -> io.BytesIO:
        offset, size = self._index[path]
        self._file.seek(self._start + offset)
        return io.BytesIO(self._file.read(size))


vfs.mount(_BundleFileSystem(__file__[: -len("mpy")] + "bin"), _MOUNT_POINT)
sys.path.insert(0, _MOUNT_POINT)
