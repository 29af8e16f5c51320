"""Faults as episodes: each with its sensor, its beginning, its end and one size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from pcanode.alarms import ENDINGS, Event
from pcanode.health.findings import READING_CAUSES
from pcanode.model import Floats

_Slot = tuple[str | None, str | None]  # a channel or, for the array, a cause


@dataclass
class Episode:
    """Its size is the latest while it is active, and then the largest."""

    verdict: Event  # the last that was given
    event_index: int  # of that verdict
    since: float
    until: float = np.inf
    ack: str = ""  # the reason of the user's last acknowledgement
    note: str = ""
    largest: float | None = None

    @property
    def is_flagged(self) -> bool:
        """Whether it says that readings are wrong."""
        is_withdrawn = self.ack == "real" and self.verdict.cause not in READING_CAUSES
        return self.verdict.event != "stale" and not is_withdrawn

    def update_size(self, size: float | None) -> None:
        if size != self.verdict.size:
            self.verdict = replace(self.verdict, size=size)
        if self.verdict.cause in READING_CAUSES or abs(size or 0) > abs(self.largest or 0):
            self.largest = size


def build_episodes(events: Iterable[tuple[Event, float, str]]) -> list[Episode]:
    """The oldest first. Each event comes with its position, less its `backdate`, and a note.

    A position is any number that grows with the samples, such as a row or a time.
    """
    episodes: list[Episode] = []
    active: dict[_Slot, Episode] = {}
    ended: dict[tuple[_Slot, str], Episode] = {}  # the last of each kind, which may go on
    for index, (event, position, note) in enumerate(events):
        slot = event.channel, None if event.channel else event.cause
        kind = slot, event.cause if event.cause in READING_CAUSES else ""
        episode = active.get(slot)
        if event.event in ENDINGS:
            # A suspect that becomes an alarm is one fault, and so is drift that outlasts a dropout.
            episode = ended.pop(kind, None)
            is_downgrade = episode and (episode.verdict.event, event.event) == ("alarm", "suspect")
            if not episode or episode.until < position or is_downgrade:
                episodes.append(episode := Episode(event, index, position))
            episode.verdict, episode.event_index = event, index
            episode.since, episode.until = min(episode.since, position), np.inf
            episode.update_size(event.size)
            active[slot] = episode
        elif episode and event.event == "update":
            episode.update_size(event.size)
        elif episode and event.event == "ack":
            episode.ack, episode.note = event.cause, note or episode.note
            episode.until = np.inf if event.cause == "seen" else position
        elif episode and event.event == ENDINGS[episode.verdict.event]:
            del active[slot]
            episode.update_size(episode.largest)
            is_acknowledged = episode.until != np.inf
            if not is_acknowledged or episode.verdict.cause in READING_CAUSES:
                episode.until, ended[kind] = max(position, episode.since), episode
    for episode in active.values():  # no acknowledgement ends a dead sensor's episode
        episode.until, episode.ack = np.inf, episode.ack and "seen"
    return sorted(episodes, key=attrgetter("since"))


def get_backdate(event: Event) -> int:
    """In samples. A dropout ends when it does, though released versions stored an older start."""
    return 0 if event.event == "clear" and event.cause == "missing" else event.backdate


def find_covered(episodes: Sequence[Episode], first: Floats, last: Floats) -> NDArray[np.bool_]:
    """Return which of the rising intervals from `first` to `last` meet one of `episodes`."""
    changes = np.zeros(len(first) + 1, np.int64)
    begins = np.searchsorted(last, [episode.since for episode in episodes])
    ends = np.searchsorted(first, [episode.until for episode in episodes])
    np.add.at(changes, begins, 1)
    np.add.at(changes, np.maximum(begins, ends), -1)
    return changes.cumsum()[:-1] > 0


def find_faulty(
    positions: Floats, channels: Sequence[str], episodes: Sequence[Episode]
) -> NDArray[np.bool_]:
    """Return where, (n, d), a channel is in an episode, and so must not predict the others."""
    own: dict[str | None, list[Episode]] = {name: [] for name in channels}
    for episode in episodes:
        own.get(episode.verdict.channel, []).append(episode)
    return np.transpose([find_covered(own[name], positions, positions) for name in channels])
