"""Put a node on a board and test it there, or give a running node a model over the air."""

import argparse
from pathlib import Path

from pcanode.cli.board_options import (
    add_port,
    add_profile,
    add_rate_for_model,
    profile_for,
    say,
)
from pcanode.cli.broker_options import add_broker_options, broker_from
from pcanode.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, nargs="?", help="the model.py that `fit` wrote (default: it learns one)"
    )
    add_profile(parser)
    add_port(parser)
    parser.add_argument(
        "--force", action="store_true", help="replace another program's main.py, keeping a copy"
    )
    add_rate_for_model(parser)
    parser.add_argument(
        "--offline", action="store_true", help="do not try the link, as its network is elsewhere"
    )
    parser.add_argument("--node", metavar="NAME", help="with --broker: the node to give it to")
    add_broker_options(parser)


def run(args: argparse.Namespace) -> None:
    import pcanode
    from pcanode import profile, quantities
    from pcanode.deploy import deploy, over_the_air
    from pcanode.learning import blank
    from pcanode.updates import keys

    if broker := broker_from(args):
        if not (args.model and args.node) or args.board or args.port or args.rate:
            raise UserError("--broker takes a model and --node; --board and --rate need the cable")
        over_the_air.deploy(pcanode.load(args.model), broker, args.node, args.any_rate, say)
        return
    if args.node or not args.board:
        raise UserError("give --board PROFILE for a board on USB, or --broker and --node")
    if args.model:
        model = pcanode.load(args.model)
        wiring = profile_for(model, args)
    else:
        wiring = profile.load(args.board, quantities.period_option(args.rate))
        model = blank.for_profile(wiring)
    had_key = keys.find()
    deploy.deploy(model, wiring, args.port, say, args.force, args.offline)
    if not had_key and keys.find():
        say("The key for new models is in ./secrets.toml: run the monitor here, or copy that file.")
