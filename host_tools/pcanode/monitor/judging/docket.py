"""Decides which nodes are judged next.

Readings are judged in rounds, since a few frames of a node cost nearly as much as one. A receiver
that is short of time has longer rounds, which are cheaper for each sample, and so it keeps up.
"""

import time
from collections.abc import Iterator

from pcanode.monitor.judging.follower import READINGS_AT_ONCE, Page, follow
from pcanode.monitor.judging.judge import Judge

_ROUND_S = 3.0


class Docket:
    def __init__(self) -> None:
        # Dictionaries, as sets that keep their order:
        self._urgent: dict[Judge, None] = {}
        self._queue: dict[Judge, None] = {}
        self._waiting: dict[Judge, None] = {}  # for the next round
        self._next_round = 0.0

    def add(self, judge: Judge, urgent: bool = False) -> None:
        (self._urgent if urgent else self._waiting)[judge] = None

    def work(self, seconds: float | None) -> Iterator[Judge]:
        """Yields each judge that has concluded, in about that time; with None, all of them."""
        start = time.monotonic()
        if seconds is None or start >= self._next_round:
            self._queue |= dict.fromkeys(sorted(self._waiting, key=_model_id))
            self._waiting, self._next_round = {}, start + _ROUND_S
        urgent, self._urgent = self._urgent, {}
        self._queue = urgent | self._queue
        while self._queue and (seconds is None or time.monotonic() - start < seconds):
            for judge in self._follow_some():
                if judge.follower.is_behind:
                    self._queue[judge] = None
                    self._urgent |= {judge: None} if judge in urgent else {}
                else:
                    judge.conclude()
                    yield judge

    def _follow_some(self) -> list[Judge]:
        """Take the next few that run one model, each by a page."""
        judges, pages, readings = list[Judge](), list[Page](), 0
        for judge in self._queue:
            if judges and (
                readings >= READINGS_AT_ONCE or _model_id(judge) != _model_id(judges[0])
            ):
                break
            judges.append(judge)
            if page := judge.follower.next_page():
                pages.append(page)
                readings += len(page.steps) * page.boot.batch * len(page.model.channels)
        for judge in judges:
            del self._queue[judge]
        follow(pages)
        return judges


def _model_id(judge: Judge) -> int:
    return judge.boots[-1].model_id
