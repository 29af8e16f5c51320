"""The MicroPython interpreters that run the firmware on the host."""

from pcanode.simulation.runtimes.cache import conda_program, npm_package
from pcanode.simulation.runtimes.interpreters import (
    NodeError,
    Runtime,
    fastest,
    unix,
    webassembly,
    with_ulab,
)

__all__ = [
    "NodeError",
    "Runtime",
    "conda_program",
    "fastest",
    "npm_package",
    "unix",
    "webassembly",
    "with_ulab",
]
