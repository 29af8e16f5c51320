"""The live page with simulated nodes: the firmware's own frames, played at their own pace."""

import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pcanode
from pcanode import wire
from pcanode.learning.blank import Description
from pcanode.model import Floats
from pcanode.monitor import loop
from pcanode.monitor.model_watch import ModelWatch
from pcanode.monitor.outlets.console import Journal
from pcanode.monitor.receiver import Receiver, open_receiver
from pcanode.monitor.receiver.host_clock import Reading
from pcanode.monitor.receiver.summary import Learning
from pcanode.monitor.stopping import stop_request
from pcanode.monitor.store.refits import Offer
from pcanode.monitor.web.server import serve
from pcanode.simulation import Simulator
from pcanode.simulation.refitting import Change, Refitting
from pcanode.simulation.stepwise import SimulatedNode

_PERIOD_S = 0.2
_PAST = 3000  # samples that are stored before the page opens
_ROWS = _PAST + 9000  # then the nodes restart
_TRAINING_ROWS = 6000
_PROBES = 12


def _healthy(table: Floats) -> None:
    pass


def _offset(table: Floats) -> None:
    for start in range(_PAST - 2200, _ROWS, 1000):
        table[start : start + 500, 4] += 0.8


def _loose_wire(table: Floats) -> None:
    for start in range(_PAST - 2450, _ROWS, 1300):
        table[start : start + 300, 8] = np.nan


def _moved(table: Floats) -> None:
    table[_PAST - 2500 :] += 1.5 * np.sin(2.4 * np.arange(_PROBES))


_STORIES: dict[str, Callable[[Floats], None]] = {
    "boiler-room": _healthy,
    "cellar": _loose_wire,
    "cold-store": _offset,
    "compost": _healthy,
    "greenhouse-north": _healthy,
    "greenhouse-south": _moved,
    "pond": _healthy,
    "silo": _healthy,
}
_UNPLUGGED = "pond"
_NOVICE = "new-tank"
_NOVICE_ROWS = 150  # that it has sent when the page opens
_CHANNELS = [f"probe {n}" for n in range(1, _PROBES + 1)]


def show_page(seconds: float = float("inf"), listen: str = "") -> None:
    """Serve the page until Ctrl-C, or for `seconds`."""
    print(f"Running the firmware of {len(_STORIES) + 1} simulated nodes...", flush=True)
    with TemporaryDirectory(prefix="pcanode-") as scratch:
        database = Path(scratch, "demo.db")
        clock = _Clock()
        with open_receiver(database, clock.read) as receiver:
            inlet = _Playback(receiver, clock)
            with serve(receiver, inlet, database, listen) as page, stop_request(seconds) as stop:
                print(f"{page.invitation}  (Ctrl-C ends it)", flush=True)
                loop.run(receiver, inlet, [Journal(receiver, inlet), page], ModelWatch([]), stop)


class _Clock:
    """Stands at the time of the frame that is being played."""

    def __init__(self) -> None:
        self.time = time.time() - _PAST * _PERIOD_S

    def read(self) -> Reading:
        return Reading(None, self.time, self.time)


class _Playback:
    name = "simulated nodes"
    trouble = ""

    def __init__(self, receiver: Receiver, clock: _Clock) -> None:
        self._receiver, self._clock = receiver, clock
        model = pcanode.fit(_probes(0, _TRAINING_ROWS), channels=_CHANNELS, units=["°C"] * _PROBES)
        receiver.add_model(model)
        simulator = Simulator(model, period=_PERIOD_S, batch=10)
        self._frames: list[tuple[float, str, wire.Frame]] = []
        for seed, (name, story) in enumerate(_STORIES.items(), 1):
            table = _probes(seed, _PAST - 900 if name == _UNPLUGGED else _ROWS)
            story(table)
            self._frames += [(_sent(frame), name, frame) for frame in _run_node(simulator, table)]
        self._lesson = self._add_novice()
        self._frames.sort(key=lambda sent: sent[0])
        self._boot = 0
        self._started = time.time() - _PAST * _PERIOD_S
        self._waiting = deque(self._frames)
        self._deliver()
        receiver.set_connected(_UNPLUGGED, False)
        receiver.commit()

    def read(self) -> None:
        time.sleep(_PERIOD_S)
        if not self._waiting:
            self._boot, self._started = (self._boot + 256) & 0xFFFF, time.time()
            self._waiting = deque(sent for sent in self._frames if sent[1] != _UNPLUGGED)
        self._deliver()

    def confirm(self) -> None:
        """Nobody waits for a receipt."""

    def _add_novice(self) -> Change:
        """A node without a model, as `simulate --refit` would run it. Gives its first model."""
        blank = Description("", _PERIOD_S, [(n, "°C", 1e-3, 0.0) for n in _CHANNELS]).blank_model()
        refitting, late = Refitting(SimulatedNode.of(blank, batch=10)), _PAST - _NOVICE_ROWS
        brisk = _probes(0, 4 * (_ROWS - late))[::4]  # so that a short log shows all of its weather
        for frame, _ in refitting.run([brisk]):
            self._frames.append((_sent(frame) + late * _PERIOD_S, _NOVICE, frame))
        changes = [event for event in refitting.events if isinstance(event, Change)]
        for model in (blank, *(change.model for change in changes)):
            self._receiver.add_model(model)
        return changes[0]

    def _show_progress(self, frame: wire.Frame) -> None:
        """What the monitor's tutor would say."""
        receiver, (rows, model, reason) = self._receiver, self._lesson
        receiver.nodes[_NOVICE].learning = None
        if not frame.boot:
            taken = min(frame.seq + frame.samples, rows)
            receiver.nodes[_NOVICE].learning = Learning.so_far("learning", taken, rows)
            offer = Offer(_NOVICE, frame.model_id, model.model_id, reason, accepted=True)
            if taken == rows:
                receiver.store.refits.make_offer(offer, model)

    def _deliver(self) -> None:
        while self._waiting and self._started + self._waiting[0][0] <= time.time():
            sent, name, frame = self._waiting.popleft()
            self._clock.time = self._started + sent
            self._receiver.take_frames(name, [frame._replace(boot=self._boot + frame.boot)])
            if name == _NOVICE:
                self._show_progress(frame)


def _sent(frame: wire.Frame) -> float:
    return frame.uptime / 1000 + frame.samples * _PERIOD_S


def _run_node(simulator: Simulator, table: Floats) -> list[wire.Frame]:
    with simulator.run([table]) as run:
        return wire.Splitter().feed(run.frames_path.read_bytes())


def _probes(seed: int, rows: int) -> Floats:
    """A string of thermometers that share three slow swings, each with its own noise."""
    random = np.random.default_rng(seed)
    depth = np.linspace(0, 1, _PROBES)
    shapes = np.array([2.0 - depth, 1.2 * np.cos(np.pi * depth), 0.7 * np.cos(2 * np.pi * depth)])
    cycles = np.array([1500, 610, 230, 90]) * random.uniform(0.8, 1.2, (3, 4))
    phases = 2 * np.pi * (np.arange(rows)[:, None, None] / cycles + random.random((3, 4)))
    swings = np.sin(phases) @ [0.8, 0.5, 0.25, 0.1]
    return np.asarray(21 - 6 * depth + swings @ shapes + random.normal(0, 0.08, (rows, _PROBES)))
