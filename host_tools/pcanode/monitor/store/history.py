"""Stored frames as readings, by the receiver's clock."""

from collections.abc import Iterator
from dataclasses import dataclass

from pcanode import wire
from pcanode.model import Model
from pcanode.monitor.store.boot import Boot
from pcanode.monitor.store.clock import Clock
from pcanode.monitor.store.queries import Store, Stream


@dataclass(frozen=True)
class Stretch:
    """The part of a boot that lies in a range of time."""

    boot: Boot
    clock: Clock
    first: int  # uptimes, in milliseconds
    last: int

    def frames(self, store: Store, stream: Stream, limit: int = -1) -> Iterator[wire.Placed]:
        """Every frame that may hold samples of the stretch."""
        yield from store.last_frames(self.boot, stream, 1, last=self.first - 1)
        yield from store.frames(self.boot, stream, self.first, self.last, limit)


def stretches(store: Store, node: str, start: float, end: float) -> list[Stretch]:
    """The node's boots between two Unix times, the oldest first."""
    found = []
    for boot in store.boots(node):
        clock = store.clock(boot)
        first, last = clock.uptime(start), clock.uptime(end)
        if last >= boot.started and (first <= boot.uptime_of(boot.due + 1) or not boot.period):
            found.append(Stretch(boot, clock, first, last))
    return found


def latest(
    store: Store, boot: Boot | None, model: Model | None, frames: int = 1
) -> wire.Block | None:
    """The samples of a boot's last frames, if any can be read."""
    if not boot or not model:
        return None
    block = wire.read_samples(model, store.last_frames(boot, Stream.DATA, frames))
    return block if len(block) else None
