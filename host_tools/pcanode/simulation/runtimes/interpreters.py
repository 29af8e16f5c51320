"""Finds a MicroPython, and runs programs under it."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from pcanode import firmware
from pcanode.errors import UserError
from pcanode.simulation.runtimes.cache import conda_program, npm_package

_WEBASSEMBLY = ("@micropython/micropython-webassembly-pyscript", "1.29.0-6")
_X64 = 2  # among the architectures of .mpy files
_PROBE = """\
import sys
try:
    import ulab
except ImportError:
    ulab = None
print(sys.implementation.name, getattr(sys.implementation, "_mpy", 0) >> 10 & 15, int(bool(ulab)))
"""


class NodeError(UserError):
    """The firmware raised an exception, whose traceback is attached as a note."""

    def __init__(self, output: str) -> None:
        last_line = output.strip().rpartition("\n")[2]
        super().__init__(f"MicroPython stopped with {last_line or 'no message'}")
        self.add_note(output)


@dataclass(frozen=True)
class Runtime:
    """An interpreter. `command` takes the name of a script in the working directory."""

    name: str
    command: tuple[str, ...]
    is_x64: bool
    has_ulab: bool
    finish: str = "for _ in steps: pass"

    def run(self, files: Mapping[str, str], script: str, folder: Path | None = None) -> str:
        """Run `script` beside `files` and the firmware that they import. Gives what it printed.

        With `folder`, it runs there and can read and write the files at the top of it. A long
        script should leave its work in an iterator named `steps`, which is then run to its end:
        WebAssembly collects garbage only between those.
        """
        files = firmware.with_imports(
            {**files, "script.py": f"steps = ()\n{script}\n{self.finish}"}
        )
        if self.is_x64:
            files = firmware.for_x64(files)
        with TemporaryDirectory() as scratch:
            folder = folder or Path(scratch)
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
            done = subprocess.run(
                [*self.command, "script.py"],
                cwd=folder,
                env={**os.environ, "MICROPYPATH": ".frozen"},  # none of the user's own modules
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        if done.returncode:
            raise NodeError(done.stdout + done.stderr)
        return done.stdout


def unix() -> Runtime:
    """The Unix port that MICROPYTHON names, or else the pinned one."""
    program = _unix_program()
    if program is None:
        raise UserError("this needs MicroPython's Unix port: install it, or set MICROPYTHON to it")
    return _probe(program)


def fastest() -> Runtime:
    """The Unix port if there is one, or else the WebAssembly build."""
    return unix() if _unix_program() else webassembly()


def _unix_program() -> str | None:
    if named := os.environ.get("MICROPYTHON"):
        return named
    if sysconfig.get_platform() == "linux-x86_64":  # where the pinned package is known to exist
        return str(conda_program("micropython"))
    return shutil.which("micropython")


def webassembly() -> Runtime:
    """The pinned WebAssembly build, which has ulab and 32-bit words but no viper."""
    launcher = Path(__file__).with_name("webassembly.mjs")
    command = (conda_program("node"), launcher, npm_package(*_WEBASSEMBLY))
    finish = "steps = iter(steps)"  # the launcher takes them
    return Runtime("WebAssembly", tuple(map(str, command)), False, True, finish)


def with_ulab() -> Runtime:
    """The Unix port if it has ulab, or else the WebAssembly build."""
    return unix() if os.environ.get("MICROPYTHON") and unix().has_ulab else webassembly()


@cache
def _probe(program: str) -> Runtime:
    if os.sep in program:
        program = str(Path(program).expanduser().resolve())
    try:
        answer = subprocess.run(
            [program, "-c", _PROBE], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        ).stdout.split()
    except (OSError, subprocess.TimeoutExpired):
        answer = []
    if len(answer) != 3 or answer[0] != b"micropython":
        raise UserError(f"{program} is not a MicroPython Unix port; correct or unset MICROPYTHON")
    architecture, ulab = map(int, answer[1:])
    return Runtime("Unix port", (program, "-X", "heapsize=16M"), architecture == _X64, bool(ulab))
