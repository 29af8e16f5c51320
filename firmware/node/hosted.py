"""Runs the node on a computer, where viper is absent or reads 32-bit words as unsigned.

The kernels are imported as plain Python there, with the results that they give on a board.
"""

import builtins
import io
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Address:
    """Lets `ptr32(uint(record) + size)` step to the next record, and so for other widths."""

    def __init__(self, buffer: Any) -> None:
        self.buffer, self.offset = buffer, 0

    def __add__(self, size: int) -> "_Address":
        self.offset += size
        return self


def _make_cast(item_bytes: int) -> Callable[[Any], object]:
    """The buffer's items must have the pointer's width."""

    def cast(target: Any) -> object:
        if isinstance(target, _Address):
            return memoryview(target.buffer)[target.offset // item_bytes :]
        return target

    return cast


CASTS = {"ptr8": _make_cast(1), "ptr16": _make_cast(2), "ptr32": _make_cast(4), "uint": _Address}


class _Undecorated:
    """A file system that shows a folder's modules without their decorators."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def mount(self, readonly: bool, mkfs: bool) -> None:
        pass

    def stat(self, path: str) -> object:
        return tuple(os.stat(self._folder + path))

    def open(self, path: str, mode: str) -> io.BytesIO:
        with open(self._folder + path, "rb") as file:
            return io.BytesIO(file.read().replace(b"@micropython.", b"# "))


def without_viper(folder: str) -> str:
    """The path from which to import the modules in `folder`."""
    import vfs

    for name, cast in CASTS.items():
        setattr(builtins, name, cast)
    path = "/node-%x" % id(CASTS)  # new with each import of this package
    vfs.mount(_Undecorated(folder), path)  # type: ignore[call-overload]
    return path
