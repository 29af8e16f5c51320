"""The queries of frames, models, boots and times."""

import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import fields
from enum import IntEnum
from functools import lru_cache

from pcanode import model_file, wire
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.monitor.store.boot import Boot
from pcanode.monitor.store.clock import Anchor, Clock
from pcanode.monitor.store.envelopes import EnvelopeTable
from pcanode.monitor.store.eras import Era
from pcanode.monitor.store.outages import OutageTable
from pcanode.monitor.store.refits import RefitTables
from pcanode.monitor.store.verdicts import VerdictTables

FOREVER = 1 << 62


class Stream(IntEnum):
    DATA = 0
    EXACT = 1
    ALARMS = 2


def _replace(table: str, row: type, *others: str) -> str:
    names = [*others, *(field.name for field in fields(row))]
    return f"REPLACE INTO {table} ({', '.join(names)}) VALUES (:{', :'.join(names)})"


_SAVE_BOOT = _replace("boots", Boot)
_SAVE_ANCHOR = _replace("anchors", Anchor, "boot")
_SAVE_ERA = _replace("eras", Era)
_ANCHORS = "SELECT era, hour, start, first, last, prompt FROM anchors WHERE boot = ?"
_FRAMES = "FROM frames WHERE boot = ? AND stream = ?"
_parse_model = lru_cache(maxsize=2048)(model_file.loads)


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self.commit = connection.commit
        self.verdicts = VerdictTables(connection)
        self.envelopes = EnvelopeTable(connection)
        self.outages = OutageTable(connection)
        self.refits = RefitTables(connection)
        self.damaged: set[tuple[int, Stream, int]] = set()  # the boot, stream and seq of those met

    def begin(self) -> None:
        """Keep every other writer out until the commit."""
        self._sql("BEGIN IMMEDIATE")

    def setting(self, name: str) -> str:
        row = self._sql("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else ""

    def set_setting(self, name: str, value: str) -> None:
        self._sql("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def model(self, model_id: int) -> Model | None:
        row = self._sql("SELECT source FROM models WHERE id = ?", (model_id,)).fetchone()
        return _parse_model(row[0]) if row else None

    def model_ids(self) -> list[int]:
        return [model_id for (model_id,) in self._sql("SELECT id FROM models")]

    def add_model(self, model: Model) -> bool:
        """False if it was there already."""
        known = self.model(model.model_id)
        if not known:
            self._sql("INSERT INTO models VALUES (?, ?)", (model.model_id, model_file.dumps(model)))
        elif known.literals() != model.literals():
            raise UserError(
                f"another stored model has the id 0x{model.model_id:08X} by chance; "
                "fit this one again with a row less"
            )
        return not known

    def nodes(self, running: int | None = None) -> list[str]:
        """All, or those that have run a given model."""
        query = "SELECT DISTINCT node FROM boots WHERE model_id = coalesce(?, model_id) ORDER BY 1"
        return [name for (name,) in self._sql(query, (running,))]

    def boots(self, node: str) -> list[Boot]:
        """The oldest first."""
        rows = self._sql("SELECT * FROM boots WHERE node = ? ORDER BY id", (node,))
        return [Boot(*row) for row in rows]

    def add_boot(self, node: str, first: wire.Frame) -> Boot:
        (number,) = self._sql("SELECT coalesce(max(id), 0) + 1 FROM boots").fetchone()
        place = (first.seq, first.uptime)
        boot = Boot(number, node, first.boot, first.model_id, *place, *place, heard=0.0)
        self.save_boot(boot)
        return boot

    def save_boot(self, boot: Boot) -> None:
        self._sql(_SAVE_BOOT, vars(boot))

    def eras(self) -> list[Era]:
        rows = self._sql("SELECT * FROM eras ORDER BY id")
        return [Era(*row) for row in rows]

    def save_era(self, era: Era) -> None:
        self._sql(_SAVE_ERA, vars(era))

    def comparisons(self) -> dict[tuple[int, int], float]:
        return {(a, b): ahead for a, b, ahead in self._sql("SELECT * FROM comparisons")}

    def save_comparison(self, earlier: int, later: int, ahead: float) -> None:
        self._sql("REPLACE INTO comparisons VALUES (?, ?, ?)", (earlier, later, ahead))

    def anchor(self, boot: Boot, era: int, hour: int) -> Anchor | None:
        row = self._sql(f"{_ANCHORS} AND era = ? AND hour = ?", (boot.id, era, hour)).fetchone()
        return Anchor(*row) if row else None

    def last_anchor(self, boot: Boot, before: int = FOREVER, prompt: bool = False) -> Anchor | None:
        """The last of the eras `before` one; with `prompt`, the last prompt one."""
        query = f"{_ANCHORS} AND era < ? AND prompt >= ? ORDER BY era DESC, hour DESC LIMIT 1"
        row = self._sql(query, (boot.id, before, prompt)).fetchone()
        return Anchor(*row) if row else None

    def save_anchor(self, boot: Boot, anchor: Anchor) -> None:
        self._sql(_SAVE_ANCHOR, {"boot": boot.id, **vars(anchor)})

    def clock(self, boot: Boot) -> Clock:
        rows = self._sql(
            "SELECT first, last, start + correction, prompt, uncertain "
            "FROM anchors JOIN eras ON eras.id = era WHERE boot = ? ORDER BY first",
            (boot.id,),
        )
        return Clock(rows.fetchall())

    def add_frame(self, boot: Boot, stream: Stream, placed: wire.Placed) -> bool:
        """False if it was there already."""
        row = (*_key(boot, stream, placed), placed.frame.raw, placed.frame.samples)
        query = "INSERT OR IGNORE INTO frames VALUES (?, ?, ?, ?, ?, ?, ?)"
        return self._sql(query, row).rowcount > 0

    def has_frame(self, boot: Boot, stream: Stream, placed: wire.Placed) -> bool:
        query = f"SELECT 1 {_FRAMES} AND uptime = ? AND seq = ? AND checksum = ?"
        return bool(self._sql(query, _key(boot, stream, placed)).fetchone())

    def frames(
        self,
        boot: Boot,
        stream: Stream,
        first: int = -FOREVER,
        last: int = FOREVER,
        limit: int = -1,
        newest_first: bool = False,
    ) -> Iterator[wire.Placed]:
        """The frames that start between two uptimes. Those beyond repair go into `damaged`."""
        order = "uptime DESC, seq DESC" if newest_first else "uptime, seq"
        rows = self._sql(
            f"SELECT frame, seq, uptime {_FRAMES} "
            f"AND uptime BETWEEN ? AND ? ORDER BY {order} LIMIT ?",
            (boot.id, int(stream), first, last, limit),
        )
        for raw, seq, uptime in rows:
            frame = wire.parse(raw) or _repaired(raw)
            if frame and (frame.seq, frame.uptime) == (seq % wire.WRAP, uptime % wire.WRAP):
                yield wire.Placed(frame, boot.id, seq, uptime)
            else:
                self.damaged.add((boot.id, stream, seq))

    def last_frames(
        self, boot: Boot, stream: Stream, count: int, last: int = FOREVER
    ) -> list[wire.Placed]:
        """The `count` frames up to an uptime, the oldest first."""
        return [*self.frames(boot, stream, last=last, limit=count, newest_first=True)][::-1]

    def delete_frames(self, boot: Boot, stream: Stream, last: int, limit: int) -> bool:
        """Delete about `limit` of the frames up to an uptime. False if there was none."""
        own, old = (boot.id, int(stream)), f"{_FRAMES} AND uptime <= ?"
        query = f"SELECT max(uptime) FROM (SELECT uptime {old} ORDER BY uptime LIMIT ?)"
        (last,) = self._sql(query, (*own, last, limit)).fetchone()
        if last is None:
            return False
        if stream is Stream.DATA:
            query = f"SELECT sum(samples), sum(length(frame)), max(seq + samples) {old}"
            samples, size, boot.kept_from = self._sql(query, (*own, last)).fetchone()
            boot.samples -= samples
            boot.deleted += samples
            boot.size = max(boot.size - size, 0)
            self.save_boot(boot)
        self._sql(f"DELETE {old}", (*own, last))
        return True


def _key(boot: Boot, stream: Stream, placed: wire.Placed) -> tuple[int, int, int, int, bytes]:
    return boot.id, int(stream), placed.uptime, placed.seq, placed.frame.raw[-4:]


def _repaired(raw: bytes) -> wire.Frame | None:
    """The frame, if one bit has flipped. At a frame's length, CRC-32 cannot take two for one."""
    trial = bytearray(raw[: wire.MAX_FRAME])
    for at, byte in enumerate(trial):
        for bit in range(8):
            trial[at] = byte ^ 1 << bit
            if zlib.crc32(trial[:-4]).to_bytes(4, "little") == trial[-4:]:
                return wire.parse(bytes(trial))
        trial[at] = byte
    return None
