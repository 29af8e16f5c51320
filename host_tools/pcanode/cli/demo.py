"""Show the whole path on a simulated array, with no hardware."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument(
        "--page", action="store_true", help="show the live page, with simulated nodes"
    )
    shown.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="keep its logs, to try other commands"
    )


def run(args: argparse.Namespace) -> None:
    if args.page:
        from pcanode.monitor.demo import show_page

        show_page()
        return

    from pcanode import demo

    if args.output:
        demo.write_logs(args.output)
    for line in demo.tour():
        print(line, flush=True)
    if args.output:
        print(f"\nTry it yourself: cd {args.output}; pcanode fit log.csv -o model.py")
    else:
        print("\nNext: `pcanode demo --page` for the live page, or `pcanode fit LOG` for your log.")
