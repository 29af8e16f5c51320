"""Say what is on a board and what is wrong, and test the engines there."""

import argparse
from pathlib import Path

from pcanode.cli.board_options import add_port, add_profile, say
from pcanode.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, nargs="?", help="test with this model, and compare it with the node's"
    )
    add_profile(parser)
    add_port(parser)


def run(args: argparse.Namespace) -> None:
    import pcanode
    from pcanode import profile
    from pcanode.deploy import doctor
    from pcanode.deploy.session import Session

    model = pcanode.load(args.model) if args.model else None
    wiring = profile.load(args.board) if args.board else None
    problems = 0
    with Session(args.port) as session:
        for finding in doctor.examine(session, wiring, model, lambda step: say(f"{'...':8}{step}")):
            say(f"{'PROBLEM' if finding.is_problem else 'ok':8}{finding.text}")
            problems += finding.is_problem
    if problems:
        raise UserError("mend what is marked PROBLEM above")
