"""Say that a sensor's trouble is seen, that it was replaced, or that its change is real."""

import argparse
import time
from pathlib import Path

from pcanode.cli.monitor import DATABASE


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sensor", metavar="SENSOR", help="the channel's name")
    add(
        "reason",
        type=str.lower,
        choices=("seen", "replaced", "real"),
        help="seen: the verdict stands; replaced (or recalibrated): it ends; "
        "real: it ends, and its flags are withdrawn",
    )
    add("--note", default="", metavar="TEXT", help="kept, shown and exported with it")
    add("--node", metavar="NAME", help="needed if the database holds several")
    add("--db", type=Path, default=DATABASE, help="the monitor's database (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    from pcanode.monitor.acks import acknowledge
    from pcanode.monitor.export import choose_node
    from pcanode.monitor.store.database import open_for_acks
    from pcanode.text import printable

    with open_for_acks(args.db) as store:
        node = choose_node(store, args.node)
        lines = acknowledge(store, node, args.sensor, args.reason, args.note, time.time())
    print(*map(printable, lines), sep="\n")
