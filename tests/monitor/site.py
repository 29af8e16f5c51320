"""A receiver and its page in this process, by a clock that the test sets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

from monitor.playback import START, Computer, open_receiver, wait
from pcanode import wire
from pcanode.monitor.web.server import serve
from pcanode.simulation import simulate


def sent(model, table, period=1.0, start=START, **options):
    """What the firmware sends for a table, each frame with the time at which it does."""
    frames = wire.Splitter().feed(simulate(model, table, period=period, **options)[0])
    return [(start + (f.seq + max(f.samples - 1, 0)) * period, f) for f in frames]


class Site(ExitStack):
    """The receiver has a thread of its own, as the browser's calls block the test's."""

    def __init__(self, database, *models, listen="0", time=START, judging_s=None):
        super().__init__()
        self.computer, self.judging_s = Computer(time), judging_s
        self.inlet = SimpleNamespace(name="a test", trouble="")
        self._thread = self.enter_context(ThreadPoolExecutor(1))
        self._parts = ExitStack()
        self.callback(self.run, self._parts.close)
        self.run(self._open, database, models, listen)
        self._ended = threading.Event()
        looping = threading.Thread(target=self._loop)
        looping.start()
        self.callback(looping.join)
        self.callback(self._ended.set)

    def run(self, function, *arguments):
        return self._thread.submit(function, *arguments).result()

    def hear(self, frames, node="tank"):
        """Frames from `sent` arrive in their time, or now if that is past."""

        def arrive():
            for time, frame in frames:
                wait(self.receiver, time)
                self.receiver.take_frames(node, [frame])
            self._turn()

        self.run(arrive)

    def pass_time(self, seconds):
        self.run(lambda: (wait(self.receiver, self.computer.time + seconds), self._turn()))

    def set_connected(self, node, connected):
        self.run(lambda: (self.receiver.set_connected(node, connected), self._turn()))

    def _open(self, database, models, listen):
        self.receiver = self._parts.enter_context(open_receiver(database, self.computer))
        for model in models:
            self.receiver.add_model(model)
        self.desk = self._parts.enter_context(serve(self.receiver, self.inlet, database, listen))
        self.address = self.desk.address

    def _loop(self):
        while not self._ended.wait(0.05):
            self.run(self._turn)

    def _turn(self):
        self.desk.update(self.receiver.commit(self.judging_s))
