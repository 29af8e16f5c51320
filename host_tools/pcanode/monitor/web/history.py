"""A node's history as episodes: its faults, and what befell its link and its model."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from pcanode import alarms
from pcanode.envelope import Envelope
from pcanode.health.episodes import Episode, build_episodes, get_backdate
from pcanode.monitor.receiver.summary import restarted
from pcanode.monitor.store import FOREVER, Boot, Store, Stream
from pcanode.monitor.store.history import Stretch
from pcanode.monitor.web.envelopes import Reader
from pcanode.monitor.web.states import Json

_ACKS = {"seen": "seen", "replaced": "replaced or recalibrated", "real": "a real change"}


class History:
    """Positions are Unix times."""

    def __init__(self, store: Store, node: str) -> None:
        self._store, self._node = store, node
        self._boots = {boot.id: boot for boot in store.boots(node)}
        self._clocks = {number: store.clock(boot) for number, boot in self._boots.items()}
        records = store.verdicts.read_episode_records(node)
        self._records = [record for record in records if record.turn.boot in self._boots]

    @cached_property
    def faults(self) -> list[Episode]:
        """The oldest first. Those that stand have the size that every other view gives."""
        found = build_episodes(
            (record.event, time, record.note)
            for record, time in zip(self._records, self._times, strict=True)
        )
        sizes = {verdict[:3]: verdict.size for verdict in self._store.verdicts.standing(self._node)}
        for fault in found:
            if fault.until == math.inf:
                said = fault.verdict
                fault.update_size(sizes.get((said.event, said.cause, said.channel), said.size))
        return found

    @property
    def life(self) -> tuple[float, float]:
        """The times of its first and last stored reading."""
        boots = [boot for boot in self._boots.values() if boot.samples]
        if not boots:
            heard = max((boot.heard for boot in self._boots.values()), default=1.0)
            return heard, heard
        first, last = boots[0], max(boots, key=lambda boot: (not boot.ended, boot.id))
        oldest = next(self._store.frames(first, Stream.DATA, limit=1), None)
        return (
            self._time(first, oldest.uptime if oldest else first.first_uptime),
            self._time(last, last.uptime_of(last.end_sample - 1)),
        )

    def entries(self, count: int, kind: str, sensor: str | None) -> Json:
        """All that stands, and the `count` that ended last: "faults", "link" or "" for both."""
        faults = [fault for fault in self.faults if fault.until < math.inf and kind != "link"]
        faults = [fault for fault in faults if sensor in (None, fault.verdict.channel)]
        others = [] if kind == "faults" else [*self._link()]
        others += [
            ack for ack in self._lone_acks() if kind != "link" and sensor in (None, ack["sensor"])
        ]
        faults.sort(key=lambda fault: -fault.since)
        past = sorted([*map(self._entry, faults[:count]), *others], key=lambda e: -e["since"])
        standing = [self._entry(fault) for fault in self.faults if fault.until == math.inf]
        return {
            "standing": sorted(standing, key=lambda entry: entry["state"]),
            "past": past[:count],
            "latest": self.life[1],
            "period": max((boot.period for boot in self._boots.values()), default=0),
            "more": max(len(faults) + len(others) - count, 0),
        }

    @cached_property
    def _times(self) -> list[float]:
        """When each event took effect. As with the flags, that is not before its boot began."""
        times: list[float] = []
        for number, records in groupby(self._records, lambda record: record.turn.boot):
            boot = self._boots[number]
            uptimes, backdates = np.transpose([(r.uptime, get_backdate(r.event)) for r in records])
            # Half a period early, so that the first faulty sample is within the episode.
            dated = np.maximum(uptimes - 1000 * boot.period * backdates, boot.started)
            times += self._clocks[number].time(dated - 500 * boot.period).tolist()
        return times

    def _time(self, boot: Boot, uptime: int) -> float:
        return float(self._clocks[boot.id].time(uptime))

    def _entry(self, fault: Episode) -> Json:
        record = self._records[fault.event_index]
        model = self._store.model(self._boots[record.turn.boot].model_id)
        assert model
        return _entry(
            fault.verdict.event,
            alarms.describe(fault.verdict, model),
            fault.since,
            None if fault.until == math.inf else fault.until,
            sensor=fault.verdict.channel,
            size=fault.verdict.size,
            ack=_ACKS.get(fault.ack),
            note=fault.note,
            uncertain=bool(self._clocks[record.turn.boot].uncertain(record.uptime)),
        )

    def _lone_acks(self) -> Iterator[Json]:
        """The user's word on a sensor against which nothing stood."""
        for number, (turn, _, event, note) in enumerate(self._records):
            if event.event == "ack" and event.cause != "seen":
                time = self._times[number]
                own = (fault for fault in self.faults if fault.verdict.channel == event.channel)
                ends = any(r.turn == turn for r in self._records[number + 1 : number + 2])
                if not (ends or any(fault.since <= time <= fault.until for fault in own)):
                    words = {"sensor": event.channel, "ack": _ACKS[event.cause], "note": note}
                    yield _entry("ack", event.channel or "", time, time, **words)

    def _link(self) -> Iterator[Json]:
        outages, gaps = self._store.outages.of(self._node), [*self._gaps()]
        starts, ends = np.reshape(gaps, (-1, 2)).T
        told = np.zeros(len(gaps), bool)
        for _, since, until, watched in outages:
            meets = (starts < (until or math.inf)) & (ends > since)
            told |= meets
            text = "offline" if watched else "not heard: the monitor was stopped or cut off"
            yield _entry(
                "offline", text + "; readings are missing" * bool(meets.any()), since, until
            )
        for since, until in zip(starts[~told], ends[~told], strict=True):
            yield _entry("offline", "no readings: the node was off, or they are lost", since, until)
        notes = self._store.refits.notes(self._node)
        for note in notes:
            time = self._time(self._boots[note.boot], note.uptime)
            yield _entry("model", note.text, time, time)
        for last, boot in pairwise([None, *self._boots.values()]):
            if not boot or (last and boot.is_new_model and notes):
                continue
            time = self._time(boot, boot.started if last else boot.first_uptime)
            text = restarted(boot) if last else "first heard"
            if last and last.model_id != boot.model_id:
                text += f", with model 0x{boot.model_id:08X}"
            yield _entry("start", text, time, time)

    def _gaps(self) -> Iterator[tuple[float, float]]:
        """The silences in the stored readings, within a boot and between two."""
        for last, boot in pairwise(self._boots.values()):
            since = self._time(last, last.uptime_of(last.end_sample))
            until = self._time(boot, boot.first_uptime)
            if until - since > last.longest_silence:
                yield since, until
        for boot in self._boots.values():
            if boot.lost and (model := self._store.model(boot.model_id)):
                reader, whole = (
                    Reader(self._store),
                    Stretch(boot, self._clocks[boot.id], 0, FOREVER),
                )
                pieces = reader.read([whole], model, math.inf)
                for bins in (
                    pieces if reader.is_partial or not pieces else [Envelope.joined(pieces)]
                ):
                    silent = bins.pauses > boot.longest_silence
                    yield from zip(
                        (bins.first - bins.pauses)[silent], bins.first[silent], strict=True
                    )


def _entry(state: str, text: str, since: float, until: float | None, **more: object) -> Json:
    return {"state": state, "text": text, "since": since, "until": until, **more}
