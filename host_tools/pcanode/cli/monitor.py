"""Receive from a serial node or a broker: store the frames, print alarms, serve a live page."""

import argparse
import re
from contextlib import ExitStack, closing
from pathlib import Path

from pcanode.cli.broker_options import add_broker_options, broker_from
from pcanode.errors import UserError

DATABASE = Path("pcanode.db")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        type=Path,
        metavar="MODEL",
        help="a model.py, or a folder of them; watched for changes, and kept in the database",
    )
    add("--port", help="the node's serial port (default, without --broker: the one board found)")
    add("--baud", type=int, default=115_200, help="of a UART link (default: %(default)s)")
    add(
        "--node",
        action="append",
        default=[],
        metavar="NAME",
        help="the name of the serial node; with a broker, follow only this node (repeatable)",
    )
    add("--db", type=Path, default=DATABASE, help="the database (default: %(default)s)")
    add(
        "--take-over",
        action="store_true",
        help="this database replaces the one that it was copied from, also at the broker",
    )
    add("--page", default="", metavar="[HOST:]PORT", help="serve there (default: 127.0.0.1:8722)")
    add("--no-page", action="store_true", help="serve no page")
    add("--quiet", action="store_true", help="print a serial node's alarms but not its readings")
    add("--duration", metavar="TIME", help="stop after this long, like 90s or 2h")
    add("--keep", metavar="TIME", help="delete readings older than this, like 30d (default: never)")
    add(
        "--refit",
        choices=("learnt", "all", "none"),
        default="learnt",
        help="which models to replace unasked; by default a better one for yours is only offered",
    )
    add(
        "--home-assistant",
        nargs="?",
        const="homeassistant",
        metavar="PREFIX",
        help="republish readings and alarms to the broker as JSON, with discovery under PREFIX",
    )
    add(
        "--lorawan",
        choices=("ttn", "chirpstack"),
        help="the broker is this LoRaWAN network server's (ttn: The Things Stack)",
    )
    add_broker_options(parser)


def run(args: argparse.Namespace) -> None:
    from pcanode import ports, quantities
    from pcanode.monitor import loop
    from pcanode.monitor.inlets.broker import BrokerInlet
    from pcanode.monitor.inlets.lorawan import LorawanInlet
    from pcanode.monitor.inlets.serial import SerialInlet
    from pcanode.monitor.model_watch import ModelWatch
    from pcanode.monitor.outlets import Outlet, console
    from pcanode.monitor.outlets.home_assistant import HomeAssistant
    from pcanode.monitor.receiver import open_receiver
    from pcanode.monitor.receiver.pruning import Pruner
    from pcanode.monitor.stopping import stop_request
    from pcanode.monitor.tutoring import Tutor
    from pcanode.monitor.web.server import serve
    from pcanode.mqtt import topics

    _check(args)
    duration = quantities.seconds_option("--duration", args.duration)
    keep = quantities.seconds_option("--keep", args.keep)
    broker, nodes = broker_from(args), [topics.node_name(name) for name in args.node]
    watch = ModelWatch(args.models)
    models = watch.first()
    port = ports.find(args.port) if args.port or not broker else ""
    with open_receiver(args.db, take_over=args.take_over) as receiver, ExitStack() as stack:
        for model in models:
            receiver.add_model(model)
        outlets: list[Outlet] = [Pruner(receiver, keep)] if args.keep else []
        inlet: BrokerInlet | LorawanInlet | SerialInlet
        if broker and args.lorawan:
            inlet = stack.enter_context(
                closing(LorawanInlet(broker, receiver, args.lorawan, nodes))
            )
        elif broker and not port:
            inlet = stack.enter_context(closing(BrokerInlet(broker, receiver, nodes)))
        else:
            node = nodes[0] if nodes else Path(port).name
            node = node if topics.is_node_name(node) else "serial"
            inlet = stack.enter_context(closing(SerialInlet(port, args.baud, node, receiver)))
            outlets += [] if args.quiet else [console.Readings(receiver, node)]
        if not isinstance(inlet, LorawanInlet):  # that has no way back to a node
            tutor = Tutor(receiver, inlet.send, args.db, args.refit, by_name=not port)
            outlets.append(stack.enter_context(closing(tutor)))
        if broker and args.home_assistant:
            assistant = HomeAssistant(broker, receiver, topics.prefix(args.home_assistant))
            outlets.append(stack.enter_context(closing(assistant)))
        stop = stack.enter_context(stop_request(duration))
        if not args.no_page:
            page = stack.enter_context(serve(receiver, inlet, args.db, args.page))
            outlets.append(page)
            print(page.invitation)
        print(f"Receiving from {inlet.name} into {args.db} (Ctrl-C ends it)", flush=True)
        loop.run(receiver, inlet, [console.Journal(receiver, inlet), *outlets], watch, stop)
        receiver.commit()  # what the pruner did last
    print(console.tally(list(receiver.summaries.values())))


def _check(args: argparse.Namespace) -> None:
    if args.keep and not re.search(r"\d\s*[dhw]", args.keep.lower()):
        raise UserError("--keep deletes readings, so give it in hours, days or weeks, like 30d")
    if args.lorawan and (args.port or not args.broker):
        raise UserError("--lorawan needs the network server's --broker, and no --port")
    if args.home_assistant and not args.broker:
        raise UserError("--home-assistant needs the --broker that Home Assistant listens to")
    if args.home_assistant and args.home_assistant.endswith(".py"):
        raise UserError(f"put {args.home_assistant} before --home-assistant")
    if args.port and args.broker and not args.home_assistant:
        raise UserError("give --port or --broker; both go together only with --home-assistant")
    if (args.port or not args.broker) and len(args.node) > 1:
        raise UserError("a serial port has one node: give one --node")
