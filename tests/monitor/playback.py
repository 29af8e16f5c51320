"""Hands frames to a receiver without a broker, by a clock that the test sets."""

import zlib

import polars as pl

from pcanode import wire
from pcanode.monitor import receiver as real
from pcanode.monitor.export import Export
from pcanode.monitor.receiver.host_clock import Reading
from pcanode.monitor.store import open_store

START = 1_800_000_000.0  # 2027-01-15 08:00 UTC
PERIOD = 0.1
HOUR = 3600
DAY = 24 * HOUR


class Computer:
    """Its clock is `error` seconds ahead of the true `time`."""

    def __init__(self, time=START, error=0.0, synchronised=None):
        self.time, self.error, self.synchronised = time, error, synchronised

    def __call__(self):
        return Reading(self.synchronised, self.time + self.error, self.time)


def open_receiver(path, computer=None):
    return real.open_receiver(path, computer or Computer())


def wait(receiver, until):
    """The monitor runs on until that true time."""
    computer = receiver.clock.read
    while computer.time < until:
        receiver.clock.now()
        computer.time = min(computer.time + 59, until)
    receiver.clock.now()


def deliver(receiver, frames, start=START, node="n1"):
    """Each frame arrives as its last sample is taken. Gives the news."""
    for frame in frames:
        sent = frame.uptime / 1000 + max(frame.samples - 1, 0) * PERIOD
        receiver.clock.read.time = start + sent
        receiver.take_message(node, frame.raw)
    return receiver.commit()


def sealed(body):
    return wire.parse(body + zlib.crc32(body).to_bytes(4, "little"))


def from_boot(frames, boot_id):
    return [sealed(f.raw[:5] + boot_id.to_bytes(2, "little") + f.raw[7:-4]) for f in frames]


class Life:
    """A boot that may last for months. Its frames are plain, and `mark` is in their first score."""

    def __init__(self, model, boot_id=1, start=START, period=600, batch=6, mark=0, drift=0.0):
        self.model, self.boot_id, self.start = model, boot_id, start
        self.period, self.batch, self.mark, self.drift = period, batch, mark, drift
        self.seq = 0

    def time(self, seq):
        return self.start + seq * self.period * (1 + self.drift)

    def until(self, time):
        """Its further frames up to then, each with the time at which it is sent."""
        while (sent := self.time(self.seq + self.batch - 1)) <= time:
            row = (
                (1000 * self.mark).to_bytes(4, "little").ljust(4 * len(self.model.basis) + 5, b"\0")
            )
            span = round((self.batch - 1) * self.period * 1000)
            frame = self._frame(wire.Kind.PLAIN, row * self.batch, 2 * self.batch - 1, 2 * span)
            self.seq += self.batch
            yield sent, frame

    def status(self, dropped=0):
        """It leaves after a sample, and has the next one's number."""
        return self._frame(wire.Kind.STATUS, bytes(4) + dropped.to_bytes(4, "little"), ahead=1)

    def _frame(self, kind, payload, *more, ahead=0):
        uptime = round(self.seq * self.period * 1000) % wire.WRAP
        ids = self.model.model_id.to_bytes(4, "little") + self.boot_id.to_bytes(2, "little")
        header = len(payload), self.seq + ahead, uptime, *more
        numbers = [(3 << 30 | n).to_bytes(4) for n in header]
        return sealed(bytes([kind]) + ids + b"".join(numbers) + payload).raw


def hear(receiver, frames, node="n1"):
    """Frames of a `Life` arrive when they are sent, or now if that is past. Gives the news."""
    for sent, raw in frames:
        wait(receiver, sent)
        receiver.take_message(node, raw)
    return receiver.commit()


def contents(path, node="n1"):
    """The readings and the events."""
    with open_store(path) as store:
        export = Export(store, node, 0, 1e12)
        return pl.concat(export.readings()), export.events()


def seconds(table):
    return table["time"].dt.epoch("ms").to_numpy() / 1000
