"""The whole firmware on the Unix port, on a terminal or a broker, reading rows from a file."""

import base64
import os
import pty
import select
import subprocess
import time
import tty

import numpy as np

from pcanode import firmware, ports, profile, wire
from pcanode.deploy.image import node_image
from pcanode.learning import blank
from pcanode.simulation import runtimes
from pcanode.updates import keys, talks
from pcanode.updates.exchange import Answer, Exchange

SOURCE = """\
from array import array

class Rows:
    def __init__(self):
        self.row, self.file = array("d", [0] * {width}), open("rows", "rb")

    def read(self):
        if not self.file.readinto(self.row):
            self.file.seek(0)
            self.file.readinto(self.row)
        with open("offsets") as file:
            return [x + float(offset) for x, offset in zip(self.row, file.read().split())]
"""


class Board:
    def __init__(self, folder, table, link='kind = "serial"', rate=250):
        folder.mkdir(exist_ok=True)
        self.folder, self.names = folder, [f"c{c}" for c in range(table.shape[1])]
        np.ascontiguousarray(table).tofile(folder / "rows")
        self.offset(np.zeros(len(self.names)))
        (folder / "rows.py").write_text(SOURCE.format(width=len(self.names)))
        self.profile_path = folder / "board.toml"
        self.profile_path.write_text(
            f'board = "unix"\nrate = {rate}\n[source]\nkind = "custom"\nfile = "rows.py"\n'
            f'[channels]\nnames = {self.names}\nunit = "degC"\n[link]\n{link}\n'
        )
        self._ours, self._theirs = pty.openpty()
        tty.setraw(self._theirs)
        self.port, self.process = os.ttyname(self._theirs), None
        self.frames, self._splitter = [], wire.Splitter()

    def install(self, model=None):
        wiring, runtime = profile.load(self.profile_path), runtimes.unix()
        self.model = model or blank.for_profile(wiring)
        files = node_image(wiring, self.model, "fixed", updates=keys.for_deploy(wiring))
        for path, text in (firmware.for_x64(files) if runtime.is_x64 else files).items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text, encoding="utf-8")
        return self

    def start(self, prelude=""):
        self.kill()
        while select.select([self._theirs], [], [], 0)[0]:  # what the last one had left to say
            self.frames += self._splitter.feed(os.read(self._theirs, 4096))
        command = [*runtimes.unix().command, "-c", f"{prelude}\nexec(open('main.py').read())"]
        streams = {"stdin": self._ours, "stdout": self._ours, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, cwd=self.folder, **streams)
        return self

    def offset(self, offsets):
        (self.folder / "offsets.new").write_text(" ".join(map(str, offsets)))
        (self.folder / "offsets.new").replace(self.folder / "offsets")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        os.close(self._ours)
        os.close(self._theirs)

    # The rest stands in for a monitor on the terminal.

    def write(self, data):
        os.write(self._theirs, data)

    def send(self, message):
        self.write(ports.MESSAGE + base64.b64encode(message) + b"\n")

    def listen(self, is_enough, seconds=60):
        """The frames from now until `is_enough(frames)`. EOFError if the node ends first."""
        start, deadline = len(self.frames), time.monotonic() + seconds
        while not is_enough(self.frames[start:]):
            assert time.monotonic() < deadline, "it did not happen"
            if select.select([self._theirs], [], [], 0.02)[0]:
                self.frames += self._splitter.feed(os.read(self._theirs, 4096))
            elif self.process.poll() is not None:
                raise EOFError
        return self.frames[start:]

    def ask(self, message):
        self.send(message)
        return answers_in(self.listen(answers_in))[0]

    def talk(self, talk):
        exchange = Exchange(talk, lambda message: message and self.send(message))
        while not exchange.results:
            for answer in answers_in(self.listen(answers_in)):
                exchange.hear(answer)
        return exchange.results[0]

    def update(self, model, learns=False):
        self.talk(talks.install(keys.require(), "", self.talk(talks.greet()), model, learns))

    def running(self):
        """The id of the model that answers, once a sample of it has come too."""
        self.talk(talks.greet())
        found = [frame for frame in self.frames if frame.kind is wire.Kind.ANSWER][-1].model_id
        self.listen(lambda frames: any(f.samples and f.model_id == found for f in frames))
        return found


def answers_in(frames):
    return [Answer.of(frame) for frame in frames if frame.kind is wire.Kind.ANSWER]
