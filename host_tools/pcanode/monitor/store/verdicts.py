"""The tables of the sensors' health: events, what stands, checkpoints and acknowledgements."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple
from typing import NamedTuple

from pcanode import wire
from pcanode.alarms import Event, describe
from pcanode.health import Reason
from pcanode.model import Model
from pcanode.monitor.store.boot import Boot

_ACK_WORDS = {
    "seen": "the trouble with {} has been seen",
    "replaced": "{} was replaced or recalibrated",
    "real": "the change in {} is real",
}


class Turn(NamedTuple):
    """The order in which a node's frames and acknowledgements are judged."""

    boot: int
    seq: int
    rank: int = 0

    @classmethod
    def of(cls, placed: wire.Placed) -> "Turn":
        return cls(placed.boot, *placed.turn)


class Checkpoint(NamedTuple):
    turn: Turn
    uptime: int  # of the last data frame up to that turn
    state: bytes  # from Health.save


START = Checkpoint(Turn(0, 0), 0, b"")


class Record(NamedTuple):
    """An event of a node's history."""

    turn: Turn  # by which it was known
    uptime: int
    event: Event
    note: str = ""  # the user's, of an acknowledgement

    def describe(self, model: Model) -> str:
        if self.event.event != "ack":
            return describe(self.event, model)
        words = _ACK_WORDS[self.event.cause].format(self.event.channel)
        return f"{words}: {self.note}" if self.note else words


class Verdict(NamedTuple):
    """What stands against a sensor or, with no channel, against the array."""

    event: str
    cause: str
    channel: str | None
    size: float | None
    text: str


class Ack(NamedTuple):
    """A row of the table `acks`."""

    id: int
    node: str
    boot: int
    seq: int
    uptime: int
    channel: str
    reason: Reason
    note: str
    token: str | None
    request: str

    @property
    def turn(self) -> Turn:
        return Turn(self.boot, self.seq, 1 + self.id)  # after the frames of that seq


_AFTER = "boot IN (SELECT id FROM boots WHERE node = ?) AND (boot, turn_seq, turn_rank) > (?, ?, ?)"
_RECORDS = (
    "SELECT boot, turn_seq, turn_rank, uptime, note, seq, event, cause, channel, size, backdate "
    "FROM events"
)
_OUTLIER_RANGES = """
    SELECT min(taken), max(taken), cause, channel FROM (
        SELECT uptime - backdate * :period_ms AS taken, cause, channel FROM events
        WHERE boot = :boot AND event = 'outlier'
    )
    WHERE taken BETWEEN :first AND :last GROUP BY CAST(taken / :bin_ms AS INTEGER), cause, channel
"""
_AT_TURN = "node = ? AND boot = ? AND seq = ? AND rank = ?"


class VerdictTables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute

    def records(self, node: str, after: Turn = START.turn) -> list[Record]:
        """The oldest first."""
        return _records(
            self._sql(f"{_RECORDS} WHERE {_AFTER} ORDER BY boot, rowid", (node, *after))
        )

    def read_episode_records(self, node: str) -> list[Record]:
        """Return `records` without the outliers, which may be far more numerous than the rest."""
        query = f"{_RECORDS} WHERE {_AFTER} AND event != 'outlier' ORDER BY boot, rowid"
        return _records(self._sql(query, (node, *START.turn)))

    def read_outliers(
        self, boot: Boot, first: int, last: int, bin_ms: float
    ) -> dict[tuple[str, str], list[float]]:
        """Return, by channel and cause, the uptimes of the first and last outlier in each bin.

        Uptimes are those of the readings, in milliseconds, from `first` to `last`.
        """
        bounds = {"boot": boot.id, "first": first, "last": last}
        rows = self._sql(
            _OUTLIER_RANGES, bounds | {"period_ms": 1000 * boot.period, "bin_ms": bin_ms}
        )
        uptimes = defaultdict[tuple[str, str], list[float]](list)
        for earliest, latest, cause, channel in rows:
            uptimes[channel, cause] += earliest, latest
        return uptimes

    def delete_outliers(self, boot: Boot, last: int) -> None:
        """Delete the outliers that were reported up to the uptime `last`, in milliseconds."""
        query = "DELETE FROM events WHERE boot = ? AND uptime <= ? AND event = 'outlier'"
        self._sql(query, (boot.id, last))

    def add_records(self, records: Iterable[Record]) -> None:
        for (boot, *turn), uptime, event, note in records:
            row = (boot, uptime, *astuple(event), note, *turn)
            self._sql("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def delete_records(self, node: str, after: Turn) -> None:
        self._sql(f"DELETE FROM events WHERE {_AFTER}", (node, *after))

    def standing(self, node: str) -> list[Verdict]:
        rows = self._sql("SELECT * FROM standing WHERE node = ? ORDER BY rowid", (node,))
        return [Verdict(*row) for _, *row in rows]

    def set_standing(self, node: str, verdicts: Iterable[Verdict]) -> None:
        self._sql("DELETE FROM standing WHERE node = ?", (node,))
        for verdict in verdicts:
            self._sql("INSERT INTO standing VALUES (?, ?, ?, ?, ?, ?)", (node, *verdict))

    def checkpoints(self, node: str) -> list[Turn]:
        rows = self._sql("SELECT boot, seq, rank FROM checkpoints WHERE node = ?", (node,))
        return sorted(Turn(*row) for row in rows)

    def checkpoint(self, node: str, turn: Turn) -> Checkpoint:
        query = f"SELECT uptime, state FROM checkpoints WHERE {_AT_TURN}"
        row = self._sql(query, (node, *turn)).fetchone()
        return Checkpoint(turn, *row) if row else START

    def add_checkpoint(self, node: str, checkpoint: Checkpoint) -> None:
        row = (node, *checkpoint.turn, checkpoint.uptime, checkpoint.state)
        self._sql("REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)", row)

    def delete_checkpoint(self, node: str, turn: Turn) -> None:
        self._sql(f"DELETE FROM checkpoints WHERE {_AT_TURN}", (node, *turn))

    def add_ack(self, ack: Ack) -> None:
        """It gets the next id, whatever its own."""
        self._sql("INSERT INTO acks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ack[1:])

    def acks(self, boot: Boot) -> list[Ack]:
        return self._acks("boot = ? ORDER BY seq, id", boot.id)

    def acks_after(self, number: int) -> list[Ack]:
        return self._acks("id > ? ORDER BY id", number)

    def undelivered(self, after: int) -> list[Ack]:
        return self._acks("id > ? AND token IS NOT NULL ORDER BY id", after)

    def deliver(self, node: str, token: str) -> Ack | None:
        """The node has this acknowledgement. Gives it, unless that was known."""
        acks = self._acks("node = ? AND token = ?", node, token)
        for ack in acks:
            self._sql("UPDATE acks SET token = NULL WHERE id = ?", (ack.id,))
        return acks[0] if acks else None

    def last_note(self, node: str, channel: str | None) -> str:
        acks = self._acks("node = ? AND channel = ? ORDER BY id DESC LIMIT 1", node, channel)
        return acks[0].note if acks else ""

    def listens(self, node: str) -> bool:
        """Whether acknowledgements can reach the node."""
        return bool(self._sql("SELECT 1 FROM listeners WHERE node = ?", (node,)).fetchone())

    def set_listens(self, node: str, listens: bool) -> None:
        change = "REPLACE INTO listeners VALUES (?)", "DELETE FROM listeners WHERE node = ?"
        self._sql(change[not listens], (node,))

    def _acks(self, condition: str, *values: object) -> list[Ack]:
        return [Ack(*row) for row in self._sql(f"SELECT * FROM acks WHERE {condition}", values)]


def _records(rows: sqlite3.Cursor) -> list[Record]:
    return [Record(Turn(*row[:3]), row[3], Event(*row[5:]), row[4]) for row in rows]
