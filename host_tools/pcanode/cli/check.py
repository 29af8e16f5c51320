"""Flag each reading of a log, and say which sensors were wrong. It needs no model."""

import argparse
from pathlib import Path

from pcanode.cli.fit import add_range_option
from pcanode.cli.log_options import add_log_options, open_from


def configure(parser: argparse.ArgumentParser) -> None:
    add_log_options(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the log with a flag and a reason for each reading, as .csv, .parquet or .nc",
    )
    parser.add_argument("--model", type=Path, help="a model.py of the healthy array")
    add_range_option(parser)
    parser.add_argument(
        "--fill", action="store_true", help="add estimates of the missing and failed readings"
    )
    parser.add_argument("--report", type=Path, metavar="HTML", help="plot the faults")


def run(args: argparse.Namespace) -> None:
    import sys

    from pcanode import load
    from pcanode.checking.output import (
        require_output_format,
        write_checked,
        write_report,
    )
    from pcanode.checking.result import assess_log
    from pcanode.checking.summary import format_summary
    from pcanode.errors import UserError
    from pcanode.files import REPORT_EXTENSIONS, refuse_overwrite, require_extension

    if args.fill and not args.output:
        raise UserError("--fill adds columns to the output; give -o FILE")
    refuse_overwrite([args.output, args.report], [*args.logs, *filter(None, [args.model])])
    require_output_format(args.output)
    require_extension(REPORT_EXTENSIONS, args.report)
    model = load(args.model) if args.model else None
    channels, units, period = (model.channels, model.units, model.period) if model else (None,) * 3
    log = open_from(args, channels, units, period, keep_cells=True)
    result = assess_log(log, model, dict(args.range), args.fill)
    if args.output:
        write_checked(result, args.output)
    if args.report:
        write_report(result, args.report)
    print(*log.notes(), sep="\n", file=sys.stderr)
    is_table_on_stdout = args.output == Path("/dev/stdout")
    print(*format_summary(result), sep="\n", file=sys.stderr if is_table_on_stdout else sys.stdout)
    if not args.output:
        print("Add -o checked.csv to keep the flags.", file=sys.stderr)
