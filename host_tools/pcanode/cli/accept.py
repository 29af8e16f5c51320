"""Let the monitor install the better model that it offers for a node."""

import argparse
from pathlib import Path

from pcanode.cli.monitor import DATABASE
from pcanode.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--node", metavar="NAME", help="needed if the database holds several")
    add("--db", type=Path, default=DATABASE, help="the monitor's database (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    from pcanode.monitor.export import choose_node
    from pcanode.monitor.store.database import open_for_acks

    with open_for_acks(args.db) as store:
        node = choose_node(store, args.node)
        if not store.refits.accept(node):
            raise UserError(f"no model is on offer for {node}; the monitor says when one is")
        store.commit()
    print(f"The monitor installs the new model as soon as it reaches {node}.")
