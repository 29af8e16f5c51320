"""The table `outages`."""

import sqlite3
from typing import NamedTuple


class Outage(NamedTuple):
    """A row, which the migration explains."""

    node: str
    since: float
    until: float | None
    watched: bool


class OutageTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute

    def of(self, node: str, last: int = -1) -> list[Outage]:
        """All, or the `last` few; the oldest first."""
        query = "SELECT * FROM outages WHERE node = ? ORDER BY since DESC LIMIT ?"
        return [Outage(*row) for row in self._sql(query, (node, last))][::-1]

    def save(self, outage: Outage) -> None:
        self._sql("REPLACE INTO outages VALUES (?, ?, ?, ?)", outage)
