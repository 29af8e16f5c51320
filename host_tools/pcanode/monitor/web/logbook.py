"""Watches each node's link: it stores the outages, and knows how things have lately been."""

from collections import deque
from typing import NamedTuple

from pcanode.monitor.inlets import Inlet
from pcanode.monitor.receiver import Receiver
from pcanode.monitor.receiver.summary import News, Summary
from pcanode.monitor.store import Stream
from pcanode.monitor.store.outages import Outage

_ROUND_S = 2.0
_RECENT_FRAMES = 32
_RECENT_MS = 86_400_000  # a slow node's 32 frames would hold one outage against it for a week
_RECENT_OUTAGES = 100
_RECENT_SILENCES = 60  # so an hour, or longer for a node that is seldom heard


class Lately(NamedTuple):
    loss: float = 0.0  # the share of its latest samples that never came
    dropouts: int = 0
    within: float = 0.0  # the seconds in which those are counted


class Logbook:
    def __init__(self, receiver: Receiver, inlet: Inlet) -> None:
        self.lately: dict[str, Lately] = {}  # other threads may get a node from it
        self._receiver, self._store, self._inlet = receiver, receiver.store, inlet
        self._outages: dict[str, deque[Outage]] = {}
        self._lost: dict[str, int] = {}  # as of the last round
        self._listening_since, self._last_round = receiver.clock.now(), 0.0

    def update(self, news: list[News]) -> None:
        now = self._receiver.clock.now()
        if self._inlet.trouble:
            self._listening_since = now
        for item in news:  # a node may have been away for less than a round
            if item.details["event"] == "offline":
                self._begin(item.node, item.time, watched=True)
            elif item.details["event"] == "online":
                self._end(item.node, item.time)
        if abs(now - self._last_round) >= _ROUND_S:
            self._last_round = now
            for summary in self._receiver.summaries.values():
                self._look_at(summary, now)

    def _look_at(self, summary: Summary, now: float) -> None:
        name, boot = summary.name, summary.boot
        if not boot or not boot.period:  # nothing tells yet how long it may be silent
            return
        if summary.online(now):
            self._end(name, summary.heard)
        else:
            watched = summary.connected is False or summary.heard >= self._listening_since
            self._begin(name, summary.heard, watched)
        loss = self.lately.get(name, Lately()).loss
        if loss or self._lost.get(name, 0) != boot.lost:
            frames = self._store.last_frames(boot, Stream.DATA, _RECENT_FRAMES)
            frames = [p for p in frames if p.uptime >= frames[-1].uptime - _RECENT_MS]
            due = boot.due - (frames[0].seq if frames else boot.kept_from)
            loss = max(1 - sum(p.frame.samples for p in frames) / due, 0) if due > 0 else 0
            self._lost[name] = boot.lost
        within = _RECENT_SILENCES * boot.longest_silence
        dropouts = sum(o.watched and o.since > now - within for o in self._recent(name))
        self.lately[name] = Lately(loss, dropouts, within)

    def _recent(self, node: str) -> deque[Outage]:
        if node not in self._outages:
            stored = self._store.outages.of(node, last=_RECENT_OUTAGES)
            self._outages[node] = deque(stored, _RECENT_OUTAGES)
        return self._outages[node]

    def _begin(self, node: str, time: float, watched: bool) -> None:
        outages = self._recent(node)
        if not outages or outages[-1].until is not None:
            outages.append(Outage(node, time, None, watched))
            self._store.outages.save(outages[-1])

    def _end(self, node: str, time: float) -> None:
        outages = self._recent(node)
        if outages and outages[-1].until is None:
            outages[-1] = outages[-1]._replace(until=max(time, outages[-1].since))
            self._store.outages.save(outages[-1])
