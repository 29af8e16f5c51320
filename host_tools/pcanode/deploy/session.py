"""A conversation with a board, through mpremote's command line.

It stops what the board was running, and always ends with a reset. Should the cable be pulled, the
board resets itself a minute later (node.standby).
"""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any, Self

import serial

from pcanode import firmware, ports
from pcanode.deploy.facts import Facts
from pcanode.errors import UserError

_ANSWER = "@pcanode "
_TRACEBACK = "Traceback (most recent call last):"
_QUICK_SECONDS, _LONG_SECONDS = 60, 300
_RETURN_SECONDS = 10  # for a USB port to come back after a reset
_LONGEST_ANSWER = 1 << 16
_GO = "!"
# As MicroPython prints them. An ESP32 raises the last two without an error number.
_OUT_OF_RAM_ERRORS = (
    "MemoryError",
    "OSError: [Errno 12] ENOMEM",
    "OSError: WiFi Out of Memory",
    "OSError: can't create thread",
)
# What a board writes while the port is closed is lost.
_AWAIT_HOST = f"""
import select, sys
poller = select.poll()
poller.register(sys.stdin, select.POLLIN)
while poller.poll({2000 * _RETURN_SECONDS}) and sys.stdin.read(1) != {_GO!r}:
    pass
"""
_PRELUDE = f"""
import json
sys.modules.clear()  # the Unix port has no soft reset to do it
def answer(value):
    print("\\n{_ANSWER}" + json.dumps(value))
"""


class BoardError(UserError):
    """Code on the board raised an exception."""


class OutOfRamError(BoardError):
    """An allocation failed: in Python's heap, or in the port's for Wi-Fi, a thread or TLS."""


class _SilentBoardError(UserError):
    pass


def get_slot_directory(slot: int) -> str:
    return f"pcanode/{slot}"


class Session:
    """Scripts can call answer(value) and the functions of service.files."""

    facts: Facts
    stored: dict[str, str]  # the digest of each of our files on the board, by path

    def __init__(self, port: str | None) -> None:
        self.device = ports.find(port)
        self.leftovers: list[str] = []  # directories to remove at the end

    def __enter__(self) -> Self:
        probe = [script_of("service.probe") + "answer(probe())\nanswer(digests('pcanode'))"]
        try:
            answers = self._run(probe, ["resume"], _QUICK_SECONDS)
        except _SilentBoardError:  # a board that was still booting misses the first Ctrl-C
            answers = self._run(probe, ["resume"], _QUICK_SECONDS)
        self.facts, self.stored = Facts.from_probe(answers[0]), answers[1]
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        tidy = "\n".join(f"remove_tree({directory!r})" for directory in self.leftovers)
        if "pcanode" not in self.facts.names:
            tidy += "\nif walk('pcanode') == ['pcanode/']:\n    remove_tree('pcanode')"
        with suppress(UserError):  # it is gone, and will reset itself
            self._run([tidy], self._opening(), _QUICK_SECONDS, self._closing())
            if not self.facts.is_unix:
                time.sleep(0.5)
                self.reopen().close()

    def has_files_in(self, slot: int, suffix: str = "") -> bool:
        return any(
            p.startswith(get_slot_directory(slot)) and p.endswith(suffix) for p in self.stored
        )

    @property
    def spare_slot(self) -> int:
        """The one that main.py does not start, even if the user has edited that."""
        node = self.facts.node
        return int(node.slot == 0 if node else self.has_files_in(0))

    def run(self, *scripts: str) -> list[Any]:
        """Run these in one fresh interpreter, and return what they answered."""
        return self._run(scripts, self._opening(), _LONG_SECONDS)

    def launch(self, script: str) -> serial.Serial:
        """Start a script, which runs until the next one. Gives the port, with all of its output."""
        command = ["exec", "--no-follow", f"{_AWAIT_HOST}{_PRELUDE}{script}"]
        self._mpremote([*self._opening(), *command], _QUICK_SECONDS)
        port = self.reopen()
        port.write(_GO.encode())
        return port

    def follow(self, script: str, seconds: float) -> Any:
        """Like `run` with one answer, for a script that may print anything."""
        output, deadline = b"", time.monotonic() + seconds
        with self.launch(f"{script}\nimport time\ntime.sleep({_QUICK_SECONDS})") as port:
            while time.monotonic() < deadline:
                output = (output + read_from(port, self.device))[-_LONGEST_ANSWER:]
                text = output.decode(errors="replace")
                if answers := _answers(text.rpartition("\n")[0]):
                    return answers[0]
                if error := board_error(text):
                    raise error
        raise UserError(f"{self.device} stopped answering; reset it and try again")

    def reopen(self) -> serial.Serial:
        """Open the port, which after a reset may take a while to return."""
        deadline = time.monotonic() + _RETURN_SECONDS
        while time.monotonic() < deadline:
            with suppress(UserError):
                return ports.open_port(self.device)
            time.sleep(0.2)
        return ports.open_port(self.device)

    def _opening(self) -> list[str]:
        return ["resume"] if self.facts.is_unix else []

    def _closing(self) -> list[str]:
        return [] if self.facts.is_unix else ["reset"]

    def _run(
        self, scripts: Sequence[str], opening: list[str], seconds: int, closing: Sequence[str] = ()
    ) -> list[Any]:
        prelude = script_of("node.standby") + script_of("service.files") + _PRELUDE
        # In files of a private directory, since they may hold the node's passwords.
        with TemporaryDirectory() as directory:
            commands = []
            for number, script in enumerate(scripts):
                path = Path(directory, f"{number}.py")
                path.write_text(f"{'' if number else prelude}stand_by()\n{script}\n", "utf-8")
                commands += ["run", str(path)]
            output = self._mpremote([*opening, *commands, *closing], seconds)
        return _answers(output)

    def _mpremote(self, commands: Sequence[str], seconds: int) -> str:
        try:
            done = subprocess.run(
                [sys.executable, "-m", "mpremote", "connect", f"port:{self.device}", *commands],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise UserError(f"{self.device} stopped answering; reset it and try again") from None
        if not done.returncode:
            return done.stdout
        if "failed to access" in done.stderr or "invalid URL" in done.stderr:
            ports.open_port(self.device).close()  # raises with the reason
        if "could not enter raw repl" in done.stderr:
            raise _SilentBoardError(
                f"no MicroPython answers on {self.device}; press its reset button and try again "
                "at once, as a node may be asleep, or flash MicroPython"
            )
        raise board_error(done.stdout) or UserError(
            f"lost the connection to {self.device}; check the cable and try again"
        )


def read_from(port: serial.Serial, device: str) -> bytes:
    try:
        return port.read(4096)
    except OSError:
        raise UserError(f"lost the connection to {device}; check the cable") from None


def _answers(output: str) -> list[Any]:
    lines = [line for line in output.splitlines() if line.startswith(_ANSWER)]
    return [json.loads(line.removeprefix(_ANSWER)) for line in lines]


def board_error(output: str) -> BoardError | None:
    """The exception in a board's output, if it holds a whole traceback."""
    lines = output.partition(_TRACEBACK)[2].split("\n")[1:-1]
    frames = [line.strip() for line in lines if line.startswith("  File")]
    if len(lines) <= len(frames):
        return None
    message = lines[len(frames)].strip()
    if message.startswith(_OUT_OF_RAM_ERRORS):
        return OutOfRamError(
            "the board ran out of RAM; use fewer channels or components, or lower queue_bytes"
        )
    if message in ("OSError: 28", "OSError: [Errno 28] ENOSPC"):
        return BoardError("the board's flash is full; remove some of your files from it")
    return BoardError(f"the board stopped with {message} ({frames[-1] if frames else 'no file'})")


def script_of(module: str) -> str:
    """A module of the firmware, to run on a board without storing it there."""
    return firmware.sources(module)[module.replace(".", "/") + ".py"]
