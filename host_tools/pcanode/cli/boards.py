"""List the board profiles that come with pcanode, or print one to copy and edit."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="the profile to print")


def run(args: argparse.Namespace) -> None:
    from pcanode import profile

    if args.name:
        print(profile.locate(args.name).read_text(encoding="utf-8"), end="")
        return
    for name, path in profile.shipped().items():
        summary = path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        print(f"{name:14}{summary}")
    print("\nTo edit one: pcanode boards NAME > my-board.toml")
