"""Where the page's threads meet the receiver's: they read its state, and hand it their changes."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue

from pcanode.errors import UserError
from pcanode.monitor.inlets import Inlet
from pcanode.monitor.receiver import Receiver
from pcanode.monitor.receiver.summary import News, Summary
from pcanode.monitor.store import Store
from pcanode.monitor.web import states
from pcanode.monitor.web.envelopes import Summariser
from pcanode.monitor.web.logbook import Lately, Logbook

Change = Callable[[Store], list[str]]  # gives what to tell the user

_PATIENCE_S = 20


class Desk:
    def __init__(self, receiver: Receiver, inlet: Inlet, address: str, token: str) -> None:
        self.address, self._token = address, token
        self._receiver, self._inlet = receiver, inlet
        self._logbook, self._summariser = Logbook(receiver, inlet), Summariser(receiver)
        self._changes = SimpleQueue[tuple[Change, Future[list[str]]]]()

    @property
    def invitation(self) -> str:
        """What to tell the user at the start. A token of their own choice is not printed."""
        is_new = self._token and not os.environ.get("PCANODE_PAGE_TOKEN", "").strip()
        token = f"\nTo change anything there, it asks for this token: {self._token}" * bool(is_new)
        return f"The live page is at {self.address}{token}"

    def update(self, news: list[News]) -> None:
        """In the receiver's thread, which alone writes, so that a change never waits for a lock."""
        store = self._receiver.store
        while not self._changes.empty():
            change, done = self._changes.get()
            if done.set_running_or_notify_cancel():
                store.commit()
                try:
                    lines = change(store)
                    store.commit()
                    done.set_result(lines)
                except UserError as error:
                    done.set_exception(error)
        self._logbook.update(news)
        self._summariser.update()

    def change(self, change: Change) -> list[str]:
        self._changes.put((change, done := Future[list[str]]()))
        try:
            return done.result(_PATIENCE_S)
        except TimeoutError:
            if done.cancel():
                raise UserError(
                    "the monitor is too busy; nothing was changed, so try again"
                ) from None
            return done.result()

    def now(self) -> float:
        return self._receiver.clock.read().wall

    def summary(self, node: str) -> Summary | None:
        return self._receiver.summaries.get(node)

    def fleet(self) -> states.Json:
        now, inlet, lately = self.now(), self._inlet, self._logbook.lately
        trouble = inlet.trouble
        nodes = [
            states.overview(summary, lately.get(name, Lately()), bool(trouble), now)
            for name, summary in self._receiver.summaries.copy().items()
        ]
        link = {"source": inlet.name, "trouble": trouble, "warnings": self._receiver.warnings[:]}
        return {"now": now, **link, "needs_token": bool(self._token), "nodes": nodes}
