"""Log readings to a CSV for `fit`, from a board with no model or through the broker."""

import argparse
from contextlib import closing
from pathlib import Path

from pcanode.cli.board_options import add_port, add_profile, add_rate, say
from pcanode.cli.broker_options import add_broker_options, broker_from
from pcanode.errors import UserError
from pcanode.files import refuse_overwrite, require_extension


def configure(parser: argparse.ArgumentParser) -> None:
    add_profile(parser)
    add_port(parser)
    add_rate(parser, "the profile's")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="CSV")
    parser.add_argument("--duration", help="like 90s, 20min or 2d (default: until Ctrl-C)")
    parser.add_argument("--force", action="store_true", help="replace an existing log")
    add_broker_options(parser)
    parser.add_argument("--node", help="with --broker: the running node to ask for exact readings")
    parser.add_argument("--model", type=Path, help="with --broker: the model.py that it runs")


def run(args: argparse.Namespace) -> None:
    from pcanode.quantities import seconds_option

    seconds = seconds_option("--duration", args.duration)
    require_extension([".csv"], args.output)
    if args.output.is_dir() or not args.output.parent.is_dir():
        raise UserError(f"cannot write {args.output}: name a file in a folder that exists")
    if args.output.is_file() and args.output.stat().st_size and not args.force:
        raise UserError(f"{args.output} exists; choose another name, or replace it with --force")
    refuse_overwrite([args.output], [Path(p) for p in (args.model, args.board) if p], vetted=True)
    if args.broker or args.node or args.model:
        _from_broker(args, seconds)
    elif args.board:
        _from_board(args, seconds)
    else:
        raise UserError("say how the board is wired with --board; `pcanode boards` lists profiles")


def _from_board(args: argparse.Namespace, seconds: float) -> None:
    from pcanode import profile
    from pcanode.deploy.session import Session
    from pcanode.quantities import period_option, rate
    from pcanode.recording import from_board as recording
    from pcanode.recording import session as record

    wiring = profile.load(args.board, period_option(args.rate))
    wiring.require_finished()
    with Session(args.port) as session:
        session.facts.require_supported(wiring.board)
        say(f"Recording at {rate(wiring.period)}. Ctrl-C stops and keeps the log.")
        say(record.advice(len(wiring.channels), wiring.period))
        blocks = recording.board_readings(session, wiring, seconds)
        record.record(
            blocks, args.output, recording.columns_of(wiring), seconds, wiring.period, say
        )


def _from_broker(args: argparse.Namespace, seconds: float) -> None:
    import pcanode
    from pcanode.recording import from_board as recording
    from pcanode.recording import session as record
    from pcanode.recording.from_broker import exact_readings

    broker = broker_from(args)
    if not (broker and args.node and args.model) or args.board or args.port or args.rate:
        raise UserError("give either --board, or all of --broker, --node and --model")
    model = pcanode.load(args.model)
    columns = list(map(recording.Column, model.channels, model.units, model.step))
    say("Recording; the node's alarms go on. Ctrl-C stops and keeps the log.")
    if model.period:
        say(record.advice(len(columns), model.period))
    with closing(exact_readings(broker, args.node, model, seconds)) as stream:  # type: ignore[type-var]
        blocks = ((times, readings) for _, times, readings in stream)
        record.record(blocks, args.output, columns, seconds, None, say)
