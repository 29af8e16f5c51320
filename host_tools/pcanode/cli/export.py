"""Write a node's stored readings and events to CSV or Parquet."""

import argparse
import sys
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import chain
from pathlib import Path

from pcanode.cli.monitor import DATABASE
from pcanode.errors import UserError

_END_OF_TIME = 1e12


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        type=Path,
        metavar="MODEL",
        help="a model.py that the database lacks",
    )
    add("--db", type=Path, default=DATABASE, help="the monitor's database (default: %(default)s)")
    add("--node", metavar="NAME", help="needed if it holds several")
    add(
        "--from",
        dest="start",
        metavar="TIME",
        help="2027-03-01, '2027-03-01 14:00' (local unless it has a zone) or 2h (ago)",
    )
    add("--to", dest="end", metavar="TIME", help="likewise; a date alone includes that day")
    add("-o", "--output", type=Path, metavar="FILE", help="readings, as .csv or .parquet")
    add("--events", type=Path, metavar="FILE", help="events, as .csv, .parquet or .jsonl")
    add("--exact", action="store_true", help="the readings of `record --broker`, which fit takes")
    add("--flags", action="store_true", help="add each reading's QARTOD flag: 1, 3, 4 or 9")


def run(args: argparse.Namespace) -> None:
    from pcanode.files import TABLE_EXTENSIONS, refuse_overwrite, require_extension
    from pcanode.monitor.export import Export, choose_node
    from pcanode.monitor.model_watch import ModelWatch
    from pcanode.monitor.store import open_store
    from pcanode.tables import write_table

    _check(args)
    # Exact readings look like any recorded log, so an earlier file is kept instead of judged.
    refuse_overwrite([args.output, args.events], [args.db, *args.models], vetted=True)
    refuse_overwrite([None if args.exact else args.output, args.events], [])
    require_extension(TABLE_EXTENSIONS, args.output, args.events)
    start = _moment(args.start) if args.start else 0.0
    end = _moment(args.end, whole_day=True) if args.end else _END_OF_TIME
    if start >= end:
        raise UserError("--from must be earlier than --to")
    with open_store(args.db) as store:
        node = choose_node(store, args.node)
        export = Export(store, node, start, end, ModelWatch(args.models).first())
        ids = ", ".join(f"0x{model_id:08X}" for model_id in sorted(export.lacking))
        lacking = ids and f"frames of model {ids} cannot be read: name that model.py after `export`"
        if args.output:
            pieces = export.readings(args.exact, args.flags)
            if (first := next(pieces, None)) is None:
                kind = "exact readings" if args.exact else "readings"
                kind = f"undamaged {kind}" if store.damaged else kind
                raise UserError(lacking or f"no {kind} of {node} are stored for that time")
            rows = write_table(args.output, chain([first], pieces), keep_earlier=args.exact)
            _report(rows, "sample", node, args.output)
        if args.events:
            _report(write_table(args.events, [export.events()]), "event", node, args.events)
        if lacking:
            print(f"Left out: {lacking}", file=sys.stderr)
        if export.uncertain:
            marked = "" if args.exact else "; the column time_uncertain marks them"
            print(f"The times of {export.uncertain:,} are uncertain{marked}", file=sys.stderr)
        if store.damaged:
            raise UserError(
                f"{args.db} is damaged: {len(store.damaged):,} of its frames are left out, and "
                "--events lists the gaps; check the disk, and export that time from a backup"
            )


def _check(args: argparse.Namespace) -> None:
    for path in args.models:
        if path.suffix in (".db", ".sqlite", ".sqlite3"):
            raise UserError(f"name the database with --db {path}")
    if not (args.output or args.events):
        raise UserError("say what to write: -o readings.csv, --events events.csv or both")
    if args.flags and (args.exact or not args.output):
        raise UserError("--flags adds columns to decoded readings: give -o FILE, and no --exact")


def _report(rows: int, what: str, node: str, path: Path) -> None:
    print(f"Wrote {rows:,} {what}{'' if rows == 1 else 's'} of {node} to {path}", file=sys.stderr)


def _moment(text: str, whole_day: bool = False) -> float:
    from pcanode import quantities

    text = text.strip()
    with suppress(ValueError, OverflowError):
        day = date.fromisoformat(text) + timedelta(days=whole_day)
        return datetime(day.year, day.month, day.day).timestamp()
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text.upper()).timestamp()
    if text[-1:].isalpha():
        with suppress(UserError):
            ago = quantities.parse(text.lower().removesuffix("ago"), quantities.SECONDS)
            return max(time.time() - abs(ago), 0)
    raise UserError(f"cannot read the time {text!r}: write 2027-03-01, 2027-03-01T14:00 or 2h")
