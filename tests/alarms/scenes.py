"""Arrays to watch, and a node that watches them under MicroPython."""

from dataclasses import dataclass

import numpy as np

import pcanode
from pcanode import alarms, wire
from pcanode.simulation import Simulator

RARELY = 1e-5  # false alarms; so that a test of a fault meets none


def drifting_array(seed, *lengths, channels=10):
    """Probes with a shared daily swing, a slow wander of their own, and a little noise."""
    random = np.random.default_rng(seed)
    time = np.arange(sum(lengths))[:, None]
    weather = 4 * np.sin(time / 23) + np.cumsum(random.normal(0, 0.1, time.shape), axis=0)
    wander = np.zeros((len(time), channels))
    for t, push in enumerate(random.normal(0, 0.01, wander.shape)[1:], 1):
        wander[t] = 0.995 * wander[t - 1] + push
    table = 15 + weather * np.linspace(1, 0.5, channels) + wander
    return np.split(table + random.normal(0, 0.01, table.shape), np.cumsum(lengths)[:-1])


def steady_array(seed, *lengths, channels):
    random = np.random.default_rng(seed)
    mixing = random.uniform(0.5, 1.5, (max(1, channels // 6), channels))
    sources = random.normal(0, 3, (sum(lengths), len(mixing)))
    table = sources @ (mixing * random.choice([-1, 1], mixing.shape))
    return np.split(table + random.normal(0, 0.1, table.shape), np.cumsum(lengths)[:-1])


def abused(model, table):
    """Every kind of fault, up to the ends of the node's scale, with time to act on each."""
    random, table = np.random.default_rng(0), table.copy()
    edge = 0.999 * 2**27 * model.step
    for start in range(20, len(table) - 40, 45):
        picks = random.permutation(table.shape[1])[: random.choice([1, 1, 2, table.shape[1]])]
        span = np.ix_(range(start, start + random.choice([3, 12, 40])), picks)
        shape, size = table[span].shape, edge[picks] * random.choice([1, 1, 1e-2, 1e-4])
        table[span] = [
            model.mean[picks]
            + size * random.choice([-1, 1], shape) * random.uniform(0.99, 1, shape),
            table[span] + size * random.choice([-1, 1], len(picks)),
            np.nan,
            1e30,
        ][random.choice([0, 0, 1, 1, 1, 2, 3])]
    return table


@dataclass
class Alarm:
    """One alarm of the node, from its frames. The times are rows of the log."""

    cause: str
    channel: str | None
    size: float | None
    onset: int
    raised: int
    cleared: int | None = None


def get_names(found):
    return [(alarm.cause, alarm.channel) for alarm in found]


class Node:
    def __init__(self, train, **options):
        self.model = pcanode.fit(train, **options)

    def frames(self, table, engine="fixed", restart_at=None, **options):
        with Simulator(self.model, engine, **options).run([table], restart_at=restart_at) as run:
            return run.frames_path.read_bytes()

    def events(self, table, engine="fixed", **options):
        """What the receiver says, less the updates of sizes."""
        events = wire.Decoder(self.model).feed(self.frames(table, engine, **options)).events
        return [event for event in events if event.event != "update"]

    def get_alarms(self, table, engine="fixed", restart_at=None, **options):
        """Return the node's own alarms in the order raised, without the receiver's tests."""
        frames = wire.Splitter().feed(self.frames(table, engine, restart_at, **options))
        found, active = [], {}
        for frame in (frame for frame in frames if frame.kind is wire.Kind.ALARM):
            first_row = 0 if frame.boot == frames[0].boot else restart_at
            for slot, event in alarms.read_frame(self.model, frame.seq, frame.payload).items():
                if slot in active and (not event or event.cause != active[slot].cause):
                    active.pop(slot).cleared = first_row + frame.seq
                if event and slot not in active:
                    rows = first_row + event.seq, first_row + frame.seq
                    active[slot] = Alarm(event.cause, event.channel, event.size, *rows)
                    found.append(active[slot])
        return found

    def simulate(self, table, restart_at=None):
        with Simulator(self.model).run([table], True, restart_at) as run:
            return next(run.traces(-1))

    def pin(self, table, restart_at=None):
        return self.simulate(table, restart_at).alarms > 0


def story(events):
    lines = (event.as_json() for event in events)
    return [(line["event"], line["cause"], line["channel"]) for line in lines]
