"""The options that the verbs for boards share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcanode.model import Model
    from pcanode.profile import Profile


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="the model.py that `fit` wrote")


def add_profile(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--board",
        metavar="PROFILE",
        required=required,
        help="your profile's .toml file, or one that `pcanode boards` lists",
    )


def add_port(parser: argparse.ArgumentParser, default: str = "the only USB serial port") -> None:
    parser.add_argument(
        "--port", help=f"a serial port, id:SERIAL or socket://HOST:PORT (default: {default})"
    )


def add_rate(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--rate", help=f"like 10Hz, or a period like 10min (default: {default})")


def add_rate_for_model(parser: argparse.ArgumentParser) -> None:
    add_rate(parser, "the profile's if it suits the model, else the model's")
    parser.add_argument(
        "--any-rate", action="store_true", help="keep the profile's rate, whatever the model's"
    )


def profile_for(model: "Model", args: argparse.Namespace) -> "Profile":
    """The profile of --board, at the rate at which it is to run this model."""
    from pcanode import alarms, profile
    from pcanode.quantities import period_option, rate

    wiring = profile.load(args.board, period_option(args.rate), otherwise=model.period)
    wiring.require_channels(model)
    if alarms.suits(model, wiring.period):
        return wiring
    assert model.period
    if args.rate or args.any_rate:
        say(f"Note: the model suits {rate(model.period)}, so expect more false alarms")
        return wiring
    say(f"Taking the model's rate, {rate(model.period)}, not the profile's; --rate overrides that")
    return profile.load(args.board, model.period)


def say(line: str) -> None:
    print(line, flush=True)
