"""One node as the receiver follows it, from boot to boot."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from pcanode import wire
from pcanode.alarms import Event, is_repeat
from pcanode.model import Model
from pcanode.monitor.judging import Docket, Judge
from pcanode.monitor.receiver import membership
from pcanode.monitor.receiver.boot_writer import BootWriter
from pcanode.monitor.receiver.host_clock import HostClock
from pcanode.monitor.receiver.summary import TOTALS, Learning, News, Summary, lacks_model
from pcanode.monitor.store import Boot, Store, Stream
from pcanode.monitor.store.refits import Note
from pcanode.monitor.store.verdicts import Turn

_RECENT_BOOTS = 4  # an older one's id on a frame beyond its end was more likely drawn again


class Node:
    def __init__(self, name: str, store: Store, clock: HostClock, docket: Docket) -> None:
        self.name = name
        self.boots = store.boots(name)  # the oldest first
        self.connected: bool | None = None
        self.rejected = 0  # messages and frames that could not be read
        self.learning: Learning | None = None
        self.judge = Judge(name, self.boots, store, self._tell)
        self._store, self._clock, self._docket = store, clock, docket
        self._by_ids = defaultdict[tuple[int, int], list[Boot]](list)  # the newest first
        for boot in reversed(self.boots):
            self._by_ids[boot.boot_id, boot.model_id].append(boot)
        self._writers: dict[int, BootWriter] = {}  # by the boot's row: those in use
        self._earlier: Counter[str] | None = None  # the totals of all boots but the current
        self._dropped_notices = self._unconfirmed = 0
        self._told_unknown: BootWriter | None = None
        self._news: list[News] = []
        self._current = next((self._writer(boot) for boot in self.boots if not boot.ended), None)
        self.heard = self._current.boot.heard if self._current else 0.0
        if self.boots:
            docket.add(self.judge)  # the last monitor may have stopped before it was through

    def take(self, frame: wire.Frame, now: float) -> None:
        self.heard = now
        if not (found := self._find(frame)):
            return
        writer, placed = found
        if writer is not self._current:
            self.recount()
            if not writer.boot.ended:
                self._begin(writer, now)
            elif placed.seq > writer.boot.seq and not self._was_succeeded(writer.boot):
                # It lives on, so what seemed a newer boot was a stray frame or a second board.
                self.tell(now, "sends as two boards: does another share its name?", "twin")
                self._follow(writer)
        try:
            writer.take(placed, now)
        except ValueError:
            self.rejected += 1
        if (stream := membership.STREAMS.get(frame.kind)) in (Stream.DATA, Stream.ALARMS):
            self.expect(Turn.of(placed), stream is Stream.ALARMS and not is_repeat(frame.payload))
        if self._unconfirmed:
            self._note_unconfirmed(writer.boot, now)

    def expect(self, turn: Turn, urgent: bool = True) -> None:
        """The store has something new to judge."""
        self.judge.expect(turn)
        self._docket.add(self.judge, urgent)

    def learn(self, model: Model) -> None:
        """A model has arrived, so the frames that waited for it can be judged."""
        for boot in self.boots:
            if boot.model_id == model.model_id:
                self._writer(boot).model = model
                self.expect(Turn(boot.id, 0))

    def read_unconfirmed(self, count: object) -> None:
        """The samples that it says it has left to the broker's care."""
        if isinstance(count, int):
            self._unconfirmed = count

    def read_dropped_notices(self, count: object) -> None:
        """Tell of alarm frames that overflowed, which no frame does."""
        if isinstance(count, int):
            if (more := count - self._dropped_notices) > 0:
                text = f"had no room for {more:,} alarm frames; its history has holes"
                self.tell(self._clock.now(), text, "dropped")
            self._dropped_notices = count

    def tell(self, time: float, text: str, event: str) -> None:
        """Add news of the link."""
        self._tell(time, text, Event(self._current.boot.seq if self._current else 0, event, "link"))

    def note(self, time: float, event: str, text: str) -> None:
        """Add news of its model, which is also kept."""
        if boot := self._current and self._current.boot:
            self._store.refits.add_note(Note(boot.id, boot.seq, boot.uptime, event, text))
            self._tell(time, text, Event(boot.seq, event, "model"))

    def tell_if_unknown(self) -> None:
        """Once a boot."""
        current = self._current
        if current and not current.model and self._told_unknown is not current:
            self._told_unknown = current
            self.tell(self._clock.now(), lacks_model(current.boot.model_id), "unknown")

    def recount(self) -> None:
        """The accounts of an earlier boot have changed."""
        self._earlier = None

    def save(self) -> None:
        for writer in self._writers.values():
            writer.save()
        self._writers = {n: writer for n, writer in self._writers.items() if not writer.boot.ended}

    def take_news(self) -> list[News]:
        news, self._news = self._news, []
        return news

    def summary(self) -> Summary:
        current = self._current
        if self._earlier is None:
            self._earlier = _totals(boot for boot in self.boots if boot.ended)
        own = _totals([current.boot] if current else [])
        totals = {name: self._earlier[name] + own[name] for name in TOTALS}
        known = (self.name, self.connected, self.heard, totals | {"rejected": self.rejected})
        if not current:
            return Summary(*known)
        health = tuple(self.judge.standing), self.judge.is_current
        return Summary(*known, replace(current.boot), current.model, *health, self.learning)

    def _find(self, frame: wire.Frame) -> tuple[BootWriter, wire.Placed] | None:
        """The boot that lacks this frame, if need be a new one. None if it came before."""
        store, namesakes = self._store, self._by_ids[frame.boot, frame.model_id]
        span = self._current.span(frame) if self._current else 0
        places = [(boot, membership.place(boot, frame, span)) for boot in namesakes]
        if any(membership.is_repeat(store, boot, placed) for boot, placed in places):
            return None
        for boot, placed in places:
            recent = not boot.ended or boot.id >= self.boots[-_RECENT_BOOTS:][0].id
            if recent and membership.was_deleted(boot, placed):
                return None
            if (recent or placed.seq <= boot.seq) and membership.has_room(store, boot, placed):
                return self._writer(boot), placed
        boot = store.add_boot(self.name, frame)
        self.boots.append(boot)
        namesakes.insert(0, boot)
        return self._writer(boot), wire.Placed(frame, boot.id, frame.seq, frame.uptime)

    def _writer(self, boot: Boot) -> BootWriter:
        if boot.id not in self._writers:
            self._writers[boot.id] = BootWriter(boot, self._store, self._clock, self._tell)
        return self._writers[boot.id]

    def _begin(self, writer: BootWriter, now: float) -> None:
        last, boot = self._current and self._current.boot, writer.boot
        is_in_place = last and self._was_succeeded(last)
        if last and not is_in_place:
            self._tell(now, "restarted", Event(boot.seq, "reboot", "link"))
        self._follow(writer)
        if last and last.model_id != boot.model_id:
            offer = self._store.refits.offer(self.name)
            self._store.refits.withdraw(self.name)
            why = "sent by deploy" if is_in_place else "it restarted with that one"
            why = offer.reason if offer and offer.model_id == boot.model_id else why
            self.note(now, "model", f"runs model 0x{boot.model_id:08X}: {why}")

    def _was_succeeded(self, boot: Boot) -> bool:
        """Whether it ended in a change of model, which leaves its last frames in the queue."""
        following = next((other for other in self.boots if other.id > boot.id), boot)
        return following.boot_id == (boot.boot_id + 1) & 0xFFFF and (
            following.model_id != boot.model_id or following.is_new_model
        )

    def _follow(self, writer: BootWriter) -> None:
        if self._current:
            self._current.end()
        self._current, writer.boot.ended = writer, False

    def _note_unconfirmed(self, boot: Boot, now: float) -> None:
        """A presence message names no boot: its count is of the first one to have come so far."""
        if boot.unconfirmed < self._unconfirmed <= boot.end_sample and not boot.ended:
            boot.unconfirmed, self._unconfirmed = self._unconfirmed, 0
            if (lost := min(boot.lost - boot.dropped, boot.unconfirmed)) > 0:
                text = (
                    f"has lost {lost:,} of the {boot.unconfirmed:,} samples that it left to the "
                    "broker: start the monitor first, and raise the broker's max_queued_messages"
                )
                self.tell(now, text, "dropped")

    def _tell(self, time: float, text: str, event: Event) -> None:
        self._news.append(News(self.name, time, text, event.as_json()))


def _totals(boots: Iterable[Boot]) -> Counter[str]:
    totals = Counter[str]()
    for boot in boots:
        for name in TOTALS:
            totals[name] += getattr(boot, name)
    return totals
