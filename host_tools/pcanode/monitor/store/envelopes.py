"""The table `envelopes`. A bin's positions are uptimes, and its values are whole grid steps."""

import sqlite3
import zlib

import numpy as np

from pcanode.envelope import Envelope
from pcanode.monitor.store.boot import Boot

_END = "SELECT coalesce(max(last), -1) FROM envelopes WHERE boot = ?"


class EnvelopeTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute

    def end(self, boot: Boot) -> int:
        """The uptime of the last frame that they cover, or -1."""
        return int(self._sql(_END, (boot.id,)).fetchone()[0])

    def add(self, boot: Boot, last: int, scale: int, bins: Envelope) -> None:
        row = (boot.id, last, scale, zlib.compress(np.column_stack(bins).tobytes(), 1))
        self._sql("INSERT INTO envelopes VALUES (?, ?, ?, ?)", row)

    def read(self, boot: Boot, scale: int, first: int, last: int, columns: int) -> Envelope:
        """The bins of the chunks that reach between two uptimes."""
        rows = self._sql(
            "SELECT bins FROM envelopes WHERE boot = ?1 AND scale = ?2 AND last BETWEEN ?3 AND "
            "coalesce((SELECT min(last) FROM envelopes WHERE boot = ?1 AND last >= ?4), ?4) "
            "ORDER BY last",
            (boot.id, scale, first, last),
        )
        packed = b"".join(zlib.decompress(bins) for (bins,) in rows)
        table = np.frombuffer(packed).reshape(-1, 2 + 4 * columns)
        return Envelope(table[:, 0], table[:, 1], *np.hsplit(table[:, 2:], 4))

    def delete(self, boot: Boot, last: int) -> None:
        """The chunks that end by an uptime."""
        self._sql("DELETE FROM envelopes WHERE boot = ? AND last <= ?", (boot.id, last))
