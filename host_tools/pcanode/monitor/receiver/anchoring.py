"""Ties one boot's uptime to the computer's clock, as its frames arrive."""

from pcanode.monitor.receiver.host_clock import HostClock
from pcanode.monitor.store import Boot, Store
from pcanode.monitor.store.clock import HOUR_MS, Anchor


class Anchoring:
    def __init__(self, boot: Boot, store: Store, clock: HostClock) -> None:
        self._boot, self._store, self._clock = boot, store, clock
        self._anchor = store.last_anchor(boot)
        self._previous: Anchor | None = None
        self._unsaved = False

    def observe(self, uptime: int, now: float) -> None:
        """A frame that left the node no sooner than `uptime` has arrived."""
        era, hour, start = self._clock.era.id, uptime // HOUR_MS, now - uptime / 1000
        anchor = self._anchor
        if not anchor or (anchor.era, anchor.hour) != (era, hour):
            self.save()
            stored = self._store.anchor(self._boot, era, hour)
            self._previous, anchor = anchor, stored or Anchor(era, hour, start, uptime, uptime)
        anchor.observe(start, uptime)
        self._anchor, self._unsaved = anchor, True

    def save(self) -> None:
        anchor, previous = self._anchor, self._previous
        if not anchor or not self._unsaved:
            return
        self._unsaved = False
        agreed = bool(previous and anchor.agrees(previous))
        if previous and agreed and not previous.prompt:
            self._save(previous, prompt=True)
        elif previous and previous.prompt and previous.was_delayed(anchor):
            previous.prompt = False  # by as much as the clock is slow, so it agreed by chance
            self._store.save_anchor(self._boot, previous)
        self._save(anchor, prompt=agreed or anchor.steady)

    def _save(self, anchor: Anchor, prompt: bool) -> None:
        earlier = self._store.last_anchor(self._boot, before=anchor.era, prompt=True)
        anchor.prompt = prompt or bool(earlier and anchor.agrees(earlier))
        self._store.save_anchor(self._boot, anchor)
        if earlier:
            self._clock.compare(earlier, anchor)
