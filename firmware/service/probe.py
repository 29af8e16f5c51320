"""What the board is, and what is on it."""

import gc
import os
import sys

import machine


def _start_of(path: str, size: int = 6000) -> list[int] | None:
    try:
        with open(path, "rb") as file:
            return list(file.read(size))  # as numbers, since a stranger's file may not be UTF-8
    except OSError:
        return None


def _ulab_version() -> str | None:
    try:
        import ulab
    except ImportError:
        return None
    return str(ulab.__version__)


def _has_wifi() -> bool:
    try:
        import network
    except ImportError:
        return False
    return hasattr(network, "WLAN")


def _file_system() -> str:
    try:
        import vfs

        return next(type(system).__name__ for system, path in vfs.mount() if path == "/")
    except (ImportError, TypeError, StopIteration):  # before MicroPython 1.25
        return ""


def probe() -> dict[str, object]:
    if sys.platform in ("rp2", "esp32"):
        os.chdir("/")
    block_bytes, _, _, _, free_blocks = os.statvfs(".")[:5]
    return {
        "platform": sys.platform,
        "machine": sys.implementation._machine,
        "version": sys.implementation.version[:3],
        "mpy": getattr(sys.implementation, "_mpy", 0),
        "unique_id": machine.unique_id().hex() if hasattr(machine, "unique_id") else "",
        "ulab": _ulab_version(),
        "wifi": _has_wifi(),
        "heap_bytes": gc.mem_free() + gc.mem_alloc(),
        "free_bytes": block_bytes * free_blocks,
        "file_system": _file_system(),
        "names": os.listdir(),
        "main": _start_of("main.py"),
        "received": _start_of("pcanode-model.try", 70) or _start_of("pcanode-model.bin", 70),
        "last_error": _start_of("pcanode-error.new") or _start_of("pcanode-error.txt"),
        "link_problem": _start_of("pcanode-link.txt"),
    }
