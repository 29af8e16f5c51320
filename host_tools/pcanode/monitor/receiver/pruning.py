"""Deletes old frames a little at a time, so that the receiver never stalls.

The computer's clock alone deletes nothing. A reading's age must also have been counted: by the
node's uptime, by that of its later boots, or by the monitor while it ran.
"""

import time
from collections.abc import Iterator

from pcanode.monitor.receiver.node import Node
from pcanode.monitor.receiver.receiver import Receiver
from pcanode.monitor.receiver.summary import News
from pcanode.monitor.store import Boot, Stream
from pcanode.monitor.store.clock import DRIFT
from pcanode.monitor.store.verdicts import Turn

_ROUNDS = 100  # in the time to keep, so that a hundredth more than that is stored
_BUDGET_S = 0.25  # as long as the inlet reads, so each has half of the time
_FRAMES_AT_ONCE = 10_000
_STREAMS = (Stream.DATA, Stream.EXACT)


class Pruner:
    """Deletes readings with their outliers. Alarm frames, other events and counts are kept."""

    def __init__(self, receiver: Receiver, keep_seconds: float) -> None:
        self._receiver, self._store, self._keep = receiver, receiver.store, keep_seconds
        self._work: Iterator[None] = iter(())
        self._next_round = 0.0

    def update(self, news: list[News]) -> None:
        start = time.monotonic()
        if start >= self._next_round:
            self._work, self._next_round = self.steps(), start + self._keep / _ROUNDS
        for _ in self._work:
            if time.monotonic() - start >= _BUDGET_S:
                return

    def steps(self) -> Iterator[None]:
        """Delete what is old, pausing often. The receiver's next commit makes it so."""
        for node in [*self._receiver.nodes.values()]:
            lived_since = 0.0
            for boot in node.boots[::-1]:
                yield from self._prune(node, boot, lived_since)
                lived_since += (boot.uptime - boot.first_uptime) / 1000
                yield

    def _prune(self, node: Node, boot: Boot, lived_since: float) -> Iterator[None]:
        store, clock = self._store, self._receiver.clock
        if not (anchor := store.last_anchor(boot)):
            return
        silent = max(lived_since, clock.watched_since(anchor.era, boot.heard))
        counted = boot.uptime - round((self._keep * (1 + DRIFT) - silent) * 1000)
        if counted < boot.first_uptime:
            return
        dated = store.clock(boot).uptime(clock.now() + clock.era.correction - self._keep)
        last = min(counted, dated) - round(boot.batch * boot.period * 1000)  # a frame's length
        for placed in store.last_frames(boot, Stream.DATA, 1, last):
            self._receiver.touch(node).judge.release(Turn.of(placed))
        store.envelopes.delete(boot, last)
        store.verdicts.delete_outliers(boot, last)
        for stream in _STREAMS:
            while store.delete_frames(boot, stream, last, _FRAMES_AT_ONCE):
                self._receiver.touch(node).recount()
                yield
