"""Where the receiver's news goes."""

from typing import Protocol

from pcanode.monitor.receiver.summary import News


class Outlet(Protocol):
    def update(self, news: list[News]) -> None:
        """Called after every commit."""
