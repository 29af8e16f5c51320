"""Write a node as source files, to copy to a board yourself or to freeze into an image."""

import argparse
import shlex
from pathlib import Path

from pcanode.cli.board_options import add_model, add_profile, add_rate_for_model, profile_for


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_profile(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    add_rate_for_model(parser)


def run(args: argparse.Namespace) -> None:
    import pcanode
    from pcanode.deploy import build

    model = pcanode.load(args.model)
    build.write_build(model, profile_for(model, args), args.output)
    place = shlex.quote(str(args.output))
    print(f"Wrote the node to {place}. To run it as it is: mpremote cp -r {place}/* : + reset")
    print(
        f"To freeze it, build MicroPython with FROZEN_MANIFEST={args.output.resolve()}/manifest.py,"
    )
    print(f"flash that, and then: mpremote cp {place}/main.py : + reset")
