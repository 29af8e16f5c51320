"""Time a model's engines and the whole loop, on a board or on the Unix port."""

import argparse
import json
import sys
from pathlib import Path

from pcanode.cli.board_options import add_model, add_port, add_profile, add_rate
from pcanode.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_port(parser, default="the Unix port on this computer; `auto` finds a board")
    add_profile(parser)
    add_rate(parser, "the profile's, or else a slow node; a fast one may take blocks of samples")
    parser.add_argument("--engine", choices=("fixed", "ulab"), help="(default: each one present)")
    parser.add_argument("--log", type=Path, help="time it on this log's rows, not made-up ones")
    parser.add_argument(
        "--no-accelerator",
        action="store_true",
        help="time the fixed engine without its unrolled kernel",
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(args: argparse.Namespace) -> None:
    import pcanode
    from pcanode import profile
    from pcanode.deploy import bench
    from pcanode.quantities import period_option

    model = pcanode.load(args.model)
    period = period_option(args.rate)
    wiring = profile.load(args.board, period, otherwise=model.period) if args.board else None
    if wiring and not args.port:
        raise UserError("--board times real sensors, so it needs --port too (try --port auto)")
    accelerate = not args.no_accelerator
    if args.port:
        where, results = bench.on_board(
            model, args.port, wiring, args.log, args.engine, accelerate, _progress, period
        )
    else:
        where, results = bench.on_unix(model, args.log, args.engine, accelerate)
    shape = f"{len(model.channels)} channels, {len(model.basis)} components, on {where}"
    print(json.dumps(results) if args.json else "\n".join([shape, "", *bench.report(results)]))
    if wiring and not args.json:
        for line in bench.power_report(wiring, model, results):
            print(line)


def _progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
