"""A quality flag for every reading, in the codes of QARTOD."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcanode.alarms import Event
from pcanode.health.episodes import build_episodes
from pcanode.model import Floats

PASS, SUSPECT, FAIL, MISSING = 1, 3, 4, 9


class Span(NamedTuple):
    """The positions from `start` to before `end` get `flag`; with no channel, on all channels."""

    event: Event
    start: float
    end: float
    flag: int


class Flags:
    """Collects a node's events, and then flags any of its readings.

    A position is a whole number that grows with the samples, such as a row.
    """

    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = list(channels)
        self._events: list[tuple[Event, float, str]] = []
        self._spans: list[Span] | None = None

    def add(self, event: Event, position: float) -> None:
        """`position` is where the event took effect: `event.backdate` samples before its own."""
        self._events.append((event, position, ""))
        self._spans = None

    def get_spans(self) -> list[Span]:
        """Return the episodes and outliers that say that readings are wrong."""
        if self._spans is None:
            self._spans = [
                Span(episode.verdict, episode.since, episode.until, _get_flag(episode.verdict))
                for episode in build_episodes(self._events)
                if episode.is_flagged and episode.verdict.cause != "missing"
            ]
            outliers = ((e, position) for e, position, _ in self._events if e.event == "outlier")
            self._spans += (Span(e, start, start + 1, _get_flag(e)) for e, start in outliers)
        return self._spans

    def compute_codes(self, positions: NDArray[np.integer], readings: Floats) -> NDArray[np.uint8]:
        """Return the worst flag of each of `readings`, (n, d), at `positions`, (n,)."""
        flags, spans = np.full(readings.shape, PASS, np.uint8), self.get_spans()
        order = positions.argsort(kind="stable")
        bounds = np.searchsorted(positions[order], np.reshape([s[1:3] for s in spans], (-1, 2)))
        for index in np.flatnonzero(bounds[:, 0] < bounds[:, 1]).tolist():
            (event, _, _, flag), rows = spans[index], order[slice(*bounds[index])]
            columns = self._channels.index(event.channel) if event.channel else slice(None)
            flags[rows, columns] = np.maximum(flags[rows, columns], flag)
        flags[np.isnan(readings)] = MISSING
        return flags


def _get_flag(event: Event) -> int:
    is_certain = event.event == "alarm" or event.cause == "range"
    return FAIL if is_certain and event.channel else SUSPECT
