"""The options of every command that talks to a broker."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from pcanode.errors import UserError

if TYPE_CHECKING:
    from pcanode.mqtt.broker import Broker


def add_broker_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "broker",
        "The login is PCANODE_MQTT_USERNAME and PCANODE_MQTT_PASSWORD, or ./secrets.toml.",
    )
    group.add_argument("--broker", metavar="URL", help="mqtts://HOST[:PORT] or mqtt://HOST[:PORT]")
    group.add_argument("--topic", help="the topic in the nodes' profile (default: pcanode)")
    group.add_argument(
        "--ca", type=Path, metavar="PEM", help="trust this authority instead of the system's"
    )


def broker_from(args: argparse.Namespace) -> "Broker | None":
    """The broker that the options name, if any."""
    if args.broker is None:
        if args.topic or args.ca:
            raise UserError("--topic and --ca go with --broker")
        return None
    from pcanode.mqtt.broker import Broker

    return Broker.parse(args.broker, args.ca, args.topic)
