"""Reviews stored histories in a process of its own, which gives way to the receiver."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from pcanode import wire
from pcanode.learning.history import History
from pcanode.learning.review import Advice, review
from pcanode.monitor.judging import flags_of
from pcanode.monitor.store import Boot, Store, Stream, open_store
from pcanode.monitor.store.verdicts import Turn

_MODELS = 16  # the most that a history goes back through
_MOST_WORKERS = 4  # each takes some 100 MB
_NICENESS = 19


class Reviewer:
    def __init__(self, database: Path) -> None:
        self._database = database.resolve()
        self._pool = _new_pool()  # its process starts with the first review

    def submit(self, node: str, judged: Turn, recording_from: int | None) -> Future[Advice]:
        """Rows after `judged` are left out, since a fault in them would pass for healthy."""
        try:
            return self._pool.submit(_review_stored, self._database, node, judged, recording_from)
        except BrokenExecutor:  # it was killed, perhaps for lack of memory
            self._pool = _new_pool()
            return self.submit(node, judged, recording_from)

    def close(self) -> None:
        """Terminate the workers, which only read: on a busy host they may get no CPU time."""
        for worker in multiprocessing.active_children():  # the monitor starts no others
            worker.terminate()
        self._pool.shutdown()


@dataclass
class _Stored(History):
    store: Store
    boots: list[Boot]  # the newest first
    judged: Turn

    def newest_frames(self, exact: bool) -> Iterator[wire.Placed]:
        for boot in takewhile(lambda boot: boot.model_id in self.models, self.boots):
            is_apart = exact and not self.models[boot.model_id].is_blank
            stream = Stream.EXACT if is_apart else Stream.DATA
            for placed in self.store.frames(boot, stream, newest_first=True):
                if Turn.of(placed) <= self.judged:
                    yield placed

    def first_frames(self) -> Iterator[wire.Placed]:
        own = takewhile(lambda boot: boot.model_id == self.model.model_id, self.boots)
        for boot in reversed(list(own)):
            yield from self.store.frames(boot, Stream.DATA)


def _review_stored(database: Path, node: str, judged: Turn, recording_from: int | None) -> Advice:
    with open_store(database) as store:
        boots = [boot for boot in reversed(store.boots(node)) if boot.id <= judged.boot]
        ids = [*dict.fromkeys(boot.model_id for boot in boots)][:_MODELS]
        model, *earlier = map(store.model, ids)
        assert model
        alike = (m for m in earlier if m and (m.channels, m.units) == (model.channels, model.units))
        models = {each.model_id: each for each in (model, *alike)}
        flags = flags_of(store.verdicts.records(node), model.channels)
        samples = sum(boot.samples for boot in boots if boot.model_id == model.model_id)
        return review(_Stored(model, models, flags, samples, recording_from, store, boots, judged))


def _new_pool() -> ProcessPoolExecutor:
    workers = min(max((os.cpu_count() or 1) // 2, 1), _MOST_WORKERS)
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _become_worker)


def _become_worker() -> None:
    def end_with_the_monitor() -> None:
        if monitor := multiprocessing.parent_process():
            monitor.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_monitor, daemon=True).start()
    if os.name == "posix":
        os.nice(_NICENESS)
