"""Boards for the tests: the Unix port's REPL on a socket, and the emulated Pico."""

import json
import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path

import numpy as np

from pcanode import wire
from pcanode.simulation import runtimes

EMULATOR = Path(__file__).parents[2] / "tools" / "emulator"


class UnixBoard:
    """A MicroPython REPL in `folder`, which mpremote reaches at `port`."""

    def __init__(self, folder):
        self.folder = folder
        self.received = 0
        self.deaf_until = 0  # like a board that is still booting, it drops its input till then
        self.cut_at = None  # the power fails when `received` gets here
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        self._client = None
        self._running = True
        self._power_on()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self):
        self._running = False
        self._thread.join()
        self._power_off()
        self._server.close()

    def boot(self):
        """Run the deployed node as its own process."""
        command = [*runtimes.unix().command, "main.py"]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, bufsize=0)

    def type(self, line):
        os.write(self._terminal, line.encode() + b"\r")

    def _power_on(self):
        self._terminal, theirs = pty.openpty()
        tty.setraw(theirs)
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        self._process = subprocess.Popen(runtimes.unix().command, cwd=self.folder, **streams)
        os.close(theirs)
        self._last_output = b""
        while not self._last_output.endswith(b">>> "):
            self._last_output += os.read(self._terminal, 256)

    def _power_off(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)
        self._hang_up()

    def _hang_up(self):
        if self._client:
            self._client.close()
        self._client = None

    def _serve(self):
        while self._running:
            watched = [self._client or self._server, self._terminal]
            ready = select.select(watched, [], [], 0.05)[0]
            if self.cut_at is not None and self.received >= self.cut_at:
                self.cut_at = None
                self._power_off()
                self._power_on()
            elif self._terminal in ready:
                output = os.read(self._terminal, 65536)
                self._last_output = (self._last_output + output)[-4:]
                with suppress(OSError, AttributeError):
                    self._client.sendall(output)
            elif self._server in ready:
                self._client = self._server.accept()[0]
                self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            elif ready:
                self._forward()

    def _forward(self):
        data = b""
        with suppress(OSError):
            data = self._client.recv(4096)
        if not data:
            self._hang_up()
        if time.monotonic() < self.deaf_until:
            return
        if data.startswith(b"\r\x03") and not self._last_output.endswith((b">>> ", b"\x04>")):
            # Unlike a board, the Unix port does not watch its input while a script runs.
            self._process.send_signal(signal.SIGINT)
        self.received += len(data)
        os.write(self._terminal, data)


class EmulatedPico:
    def __init__(self, image, bootrom, folder, *options):
        packages = runtimes.npm_package("rp2040js", self._pinned_version()).parent
        for script in EMULATOR.glob("*.mjs"):
            shutil.copy(script, folder)
        (folder / "node_modules").symlink_to(packages)
        self._process = subprocess.Popen(
            [runtimes.conda_program("node"), folder / "pico.mjs", image, bootrom, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.port = self._process.stdout.readline().strip()

    def ask(self, *words):
        print(*words, file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        assert not isinstance(answer, dict), answer
        return answer

    def run_for(self, seconds):
        """Wait for so much of the board's own time."""
        until = self.ask("time") + seconds
        while self.ask("time") < until:
            time.sleep(0.05)

    def close(self):
        self._process.kill()
        self._process.communicate()

    @staticmethod
    def _pinned_version():
        return json.loads((EMULATOR / "package.json").read_text())["dependencies"]["rp2040js"]


def readable(levels):
    """The nearest counts that the RP2040 reads exactly: none is near one of its wide codes."""
    counts = np.rint(levels)
    for gap in (498, 1531, 2563, 3596):
        counts = np.where(abs(counts - gap - 1) <= 6, gap + np.where(counts > gap, 8, -6), counts)
    return counts


def frames_until(read, is_enough, seconds=60):
    """The frames that `read(size)` gives, until `is_enough(frames)`."""
    splitter, frames = wire.Splitter(), []
    deadline = time.monotonic() + seconds
    while not is_enough(frames):
        assert time.monotonic() < deadline, f"only {len(frames)} frames came"
        frames += splitter.feed(read(512))
    return frames


def samples_in(frames):
    return sum(frame.samples for frame in frames)


def statuses_in(frames):
    return [wire.read_status(frame) for frame in frames if frame.kind == wire.Kind.STATUS]
