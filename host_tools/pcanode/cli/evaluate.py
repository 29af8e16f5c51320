"""Try a model on a later log: false alarms, delays and the smallest faults that it sees."""

import argparse
from pathlib import Path

from pcanode.cli.log_options import add_log_options, open_from


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="model.py from `pcanode fit`")
    add_log_options(parser)
    parser.add_argument("--engine", choices=("fixed", "ulab"), default="fixed")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="HTML", help="default: MODEL-report.html by the model"
    )


def run(args: argparse.Namespace) -> None:
    import sys

    from pcanode import load
    from pcanode.evaluation import evaluate, report, wording
    from pcanode.files import REPORT_EXTENSIONS, atomic_path, refuse_overwrite, require_extension

    model = load(args.model)
    output = args.output or args.model.with_name(f"{args.model.stem}-report.html")
    refuse_overwrite([output], [args.model, *args.logs])
    require_extension(REPORT_EXTENSIONS, output)
    log = open_from(args, model.channels, model.units, model.period)
    with atomic_path(output) as partial:
        dates = log.dates() if log.is_dated else None
        evaluation = evaluate(model, log.blocks(), args.engine, log.period, dates, log.read_times())
        title = f"{args.model.name} on {', '.join(path.name for path in args.logs)}"
        partial.write_text(report.render(evaluation, title), encoding="utf-8")
    print(*log.notes(), sep="\n", file=sys.stderr)
    print(*wording.terminal_lines(evaluation), f"\nThe report, with plots, is {output}", sep="\n")
