"""Fit a model to a log of healthy readings, and say what it can and cannot see."""

import argparse
from fractions import Fraction
from pathlib import Path

from pcanode.cli.log_options import add_log_options, open_from


def configure(parser: argparse.ArgumentParser) -> None:
    add_log_options(parser)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("model.py"), help="default: model.py"
    )
    parser.add_argument(
        "--tolerance",
        type=_tolerances,
        action="extend",
        default=[],
        metavar="[GLOB=]E",
        help="the largest error of a decoded reading, in its unit: 0.5, or 'T*=0.1,RH*=1'",
    )
    parser.add_argument(
        "--false-alarms",
        type=_rate,
        metavar="RATE",
        help="the false alarms that you accept, a sample: 1/100000 or 1e-5",
    )
    add_range_option(parser)
    parser.add_argument(
        "--previous", type=Path, metavar="MODEL", help="say which sensors have moved since this one"
    )
    method = parser.add_argument_group("method", "The defaults are chosen from the log.")
    method.add_argument("--components", type=_components, default="auto", metavar="N|auto")
    method.add_argument("--scale", choices=("auto", "none", "standard"), default="auto")
    method.add_argument(
        "--limit",
        choices=("auto", "percentile", "jackson-mudholkar"),
        default="auto",
        help="how the Q limit is set; percentile also keeps wild rows, and fixes the baseline",
    )
    method.add_argument(
        "--baseline",
        choices=("auto", "fixed", "tracking"),
        default="auto",
        help="what Q is measured from: fixed suits a steady array, and tracking one that drifts",
    )
    method.add_argument("--keep-wild", action="store_true", help="use rows that look faulty")


def add_range_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--range",
        type=_ranges,
        action="extend",
        default=[],
        metavar="[GLOB=]LOW:HIGH",
        help="what the sensor can physically read: --range=-40:125",
    )


def run(args: argparse.Namespace) -> None:
    from pcanode import load, save
    from pcanode.files import atomic_path, refuse_overwrite
    from pcanode.fitting import Options, fit_log
    from pcanode.fitting.verdict import verdict
    from pcanode.model_file import require_replaceable, stated_id

    refuse_overwrite([args.output], args.logs, vetted=True)
    require_replaceable(args.output)
    previous = load(args.previous) if args.previous else None
    options = Options(
        components=args.components,
        scale=args.scale,
        limit=args.limit,
        tolerance=dict(args.tolerance),
        false_alarms=args.false_alarms,
        ranges=dict(args.range),
        keep_wild=args.keep_wild,
        baseline=args.baseline,
    )
    with atomic_path(args.output, stated_id) as partial:  # first, to fail before the long work
        log = open_from(args)
        fitted = fit_log(log, options)
        lines = list(verdict(fitted, log, args.output, previous))
        save(fitted.model, partial)
    print(*lines, sep="\n")


def _components(text: str) -> int | str:
    if text == "auto" or text.isdecimal():
        return text if text == "auto" else int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number or auto")


def _rate(text: str) -> float:
    try:
        return float(Fraction(text.replace(",", "")))
    except (ValueError, ZeroDivisionError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate such as 1/100000") from None


def _by_glob(text: str) -> list[tuple[str, str]]:
    items = [item.rpartition("=") for item in text.split(",")]
    if len(items) > 1 and not all(glob for glob, _, _ in items[1:]):
        raise ValueError(text)  # such as 0,5 with a decimal comma
    return [(glob.strip() or "*", value) for glob, _, value in items]


def _tolerances(text: str) -> list[tuple[str, float]]:
    try:
        return [(glob, float(value)) for glob, value in _by_glob(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 0.5 or 'T*=0.1,RH*=1'") from None


def _ranges(text: str) -> list[tuple[str, tuple[float, float]]]:
    try:
        ends = [(glob, value.partition(":")) for glob, value in _by_glob(text)]
        return [(glob, (float(low), float(high))) for glob, (low, _, high) in ends]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like -40:125 or 'RH*=0:100'") from None
