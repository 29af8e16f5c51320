"""Keeps one node's events, verdicts and checkpoints in the store, and tells what is new."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from pcanode import wire
from pcanode.alarms import ENDINGS, Event
from pcanode.monitor.judging.follower import CHECKPOINTS, Follower
from pcanode.monitor.store import Boot, Store
from pcanode.monitor.store.verdicts import START, Record, Turn, Verdict

Tell = Callable[[float, str, Event], None]  # news: its time, its words, its details


class Judge:
    def __init__(self, node: str, boots: Sequence[Boot], store: Store, tell: Tell) -> None:
        """`boots` is the node's own list, which grows."""
        self.node, self.boots = node, boots
        self.standing = store.verdicts.standing(node)
        self.concluded = START.turn  # up to which `standing` is known to be right
        self._store, self._tables, self._tell = store, store.verdicts, tell
        self._checkpoints = self._tables.checkpoints(node)
        self._follower: Follower | None = None
        self._go_back(self._checkpoints)
        self._redone_from: Turn | None = None  # the stored events after it may be wrong
        self._told_from = boots[-1].id if boots else 0  # the events of earlier boots are no news

    @property
    def follower(self) -> Follower:
        if not self._follower:
            follower = Follower(self._store, self.boots, self._checkpoints, self._store.model)
            self._go_back([kept for kept in self._checkpoints if kept <= follower.turn])
            self._follower, self._redone_from = follower, follower.turn
        return self._follower

    @property
    def is_current(self) -> bool:
        """Whether `standing` is of the present boot, and of nearly all its samples."""
        boot = next((boot for boot in reversed(self.boots) if not boot.ended), None)
        return bool(boot and self.concluded >= (boot.id, boot.end_sample - wire.REORDER))

    def expect(self, turn: Turn) -> None:
        """The store has a new step. One from before the oldest checkpoint is never judged."""
        reached = self._follower.turn if self._follower else self._checkpoints[-1]
        if self._checkpoints[0] < turn <= reached:
            self._go_back([kept for kept in self._checkpoints if kept < turn])

    def release(self, turn: Turn) -> None:
        """The frames up to this turn are about to be deleted, so nothing may depend on them."""
        if self._checkpoints[-1] < turn:
            # A checkpoint halfway to the present will last, and leaves room for late frames.
            end = self._boot(turn.boot).end_sample
            self._follower = None
            self.follower.catch_up(until=turn._replace(seq=(turn.seq + end) // 2))
            self.follower.checkpoint()
            self.follower.catch_up()
            self.conclude()
        later = [kept for kept in self._checkpoints if kept >= turn]
        self._keep_checkpoints(later or self._checkpoints[-1:])

    def conclude(self) -> None:
        """Store and tell what the follower has found, now that it has caught up."""
        follower, known = self.follower, list[Record]()
        records, follower.records = follower.records, []
        if redone := self._redone_from:
            known = self._tables.records(self.node, after=redone)
            self._tables.delete_records(self.node, after=redone)
            self._redone_from = None
        self._tables.add_records(records)
        if follower.checkpoints:
            self._store_checkpoints(follower)
        stood, self.standing, self.concluded = self.standing, follower.standing(), follower.turn
        if stood != self.standing:
            self._tables.set_standing(self.node, self.standing)
        since, self._told_from = min(self._told_from, follower.turn.boot), follower.turn.boot
        self._announce(stood, [r for r in _beyond(known, records) if r.turn.boot >= since])

    def _boot(self, number: int) -> Boot:
        return next(boot for boot in reversed(self.boots) if boot.id == number)

    def _go_back(self, checkpoints: list[Turn]) -> None:
        """To the last of these or, with none, to the node's first frame."""
        self._keep_checkpoints(checkpoints or [START.turn])
        self._follower = None
        if not checkpoints:
            self._tables.add_checkpoint(self.node, START)

    def _store_checkpoints(self, follower: Follower) -> None:
        while follower.checkpoints:
            self._tables.add_checkpoint(self.node, follower.checkpoints.popleft())
        turns = self._checkpoints = self._tables.checkpoints(self.node)
        # One stays before each boot that waits for its model.
        lacking = {
            key for key in {b.model_id for b in self.boots} - {0} if not self._store.model(key)
        }
        waiting = [boot.id for boot in self.boots if boot.model_id in lacking]
        kept = {max((t for t in turns if t.boot < boot), default=turns[-1]) for boot in waiting}
        self._keep_checkpoints(sorted(kept.union(turns[-CHECKPOINTS:])))

    def _keep_checkpoints(self, turns: list[Turn]) -> None:
        for turn in set(self._checkpoints) - set(turns):
            self._tables.delete_checkpoint(self.node, turn)
        self._checkpoints = turns

    def _announce(self, stood: list[Verdict], records: list[Record]) -> None:
        """Whoever hears all the news knows what stands, also where the past has been redone."""
        told = {(v.event, v.cause, v.channel): v.text for v in stood}
        for record in records:
            if record.event.event == "outlier":  # it is flagged, and is no news
                continue
            boot = self._boot(record.turn.boot)
            model, event = self._store.model(boot.model_id), record.event
            assert model
            text = record.describe(model)
            self._tell(float(self._store.clock(boot).time(record.uptime)), text, event)
            if event.event in ENDINGS:
                told[event.event, event.cause, event.channel] = text
            for start, end in ENDINGS.items():
                if event.event == end:
                    told.pop((start, event.cause, event.channel), None)
        standing = {(v.event, v.cause, v.channel): v for v in self.standing}
        boot = self.boots[-1]
        for (start, cause, channel), text in told.items():
            if (start, cause, channel) not in standing:
                event = Event(boot.seq, ENDINGS[start], cause, channel)
                self._tell(boot.heard, f"it no longer holds that {text}", event)
        for key, verdict in standing.items():
            if key not in told:
                self._tell(boot.heard, verdict.text, Event(boot.seq, *key, verdict.size))


def _beyond(known: list[Record], records: list[Record]) -> Iterator[Record]:
    """The records that are not known, whether or not a late frame has moved those."""

    def gist(record: Record) -> tuple[object, ...]:
        return record.turn.boot, record.event.event, record.event.cause, record.event.channel

    unmatched = Counter(map(gist, known))
    for record in records:
        unmatched[gist(record)] -= 1
        if unmatched[gist(record)] < 0:
            yield record
