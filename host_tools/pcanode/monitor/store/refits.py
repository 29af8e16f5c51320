"""The tables `offers` and `notes`: the models that wait for nodes, and what became of them."""

import sqlite3
from typing import NamedTuple

from pcanode import model_file
from pcanode.model import Model


class Offer(NamedTuple):
    node: str
    replaces: int
    model_id: int
    reason: str
    accepted: bool


class Note(NamedTuple):
    boot: int
    seq: int
    uptime: int
    event: str  # model, offer or refused
    text: str


_OFFERS = f"SELECT {', '.join(Offer._fields)} FROM offers"


class RefitTables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute

    def offer(self, node: str) -> Offer | None:
        row = self._sql(f"{_OFFERS} WHERE node = ?", (node,)).fetchone()
        return Offer(*row) if row else None

    def offered_model(self, node: str) -> Model:
        (source,) = self._sql("SELECT source FROM offers WHERE node = ?", (node,)).fetchone()
        return model_file.loads(source)

    def make_offer(self, offer: Offer, model: Model) -> None:
        self._sql(
            "REPLACE INTO offers VALUES (?, ?, ?, ?, ?, ?)", (*offer, model_file.dumps(model))
        )

    def accept(self, node: str) -> bool:
        """False if nothing is offered."""
        return self._sql("UPDATE offers SET accepted = 1 WHERE node = ?", (node,)).rowcount > 0

    def withdraw(self, node: str) -> None:
        self._sql("DELETE FROM offers WHERE node = ?", (node,))

    def notes(self, node: str) -> list[Note]:
        """The oldest first."""
        query = (
            "SELECT notes.* FROM notes JOIN boots ON id = boot WHERE node = ? ORDER BY notes.rowid"
        )
        return [Note(*row) for row in self._sql(query, (node,))]

    def add_note(self, note: Note) -> None:
        self._sql("INSERT INTO notes VALUES (?, ?, ?, ?, ?)", note)
