"""Run the node's firmware on a log, under MicroPython."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from pcanode.cli.log_options import add_log_options, open_from
from pcanode.errors import UserError

if TYPE_CHECKING:
    from pcanode.logs import Log
    from pcanode.model import Model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="model.py from `pcanode fit`")
    add_log_options(parser)
    parser.add_argument("--engine", choices=("fixed", "ulab"), default="fixed")
    parser.add_argument("--batch", type=int, metavar="N", help="samples a frame (default: 32)")
    parser.add_argument("--max-frame", type=int, metavar="BYTES", help="the longest frame")
    parser.add_argument("--plain", action="store_true", help="send only the scores and Q")
    parser.add_argument(
        "--restart-at", type=int, metavar="ROW", help="cut the node's power before this row, from 0"
    )
    parser.add_argument(
        "--refit", action="store_true", help="let the receiver keep the node's model current"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the decoded readings, as .csv or .parquet",
    )
    parser.add_argument(
        "--flags", action="store_true", help="add each reading's QARTOD flag to -o: 1, 3, 4 or 9"
    )
    parser.add_argument("--trace", type=Path, metavar="FILE", help="scores and Q of each sample")
    parser.add_argument("--events", type=Path, metavar="JSONL", help="alarms and notices")
    parser.add_argument("--frames", type=Path, metavar="FILE", help="the bytes that the node sent")
    parser.add_argument(
        "--uplinks",
        type=Path,
        metavar="JSONL",
        help="put the node on LoRaWAN, with --max-frame as the payload limit (default: 51) and "
        "full frames unless --batch is given, and write its uplinks as The Things Stack would",
    )


def run(args: argparse.Namespace) -> None:
    import sys
    from contextlib import ExitStack

    from pcanode import load, wire
    from pcanode.files import (
        EVENT_EXTENSIONS,
        TABLE_EXTENSIONS,
        atomic_path,
        refuse_overwrite,
        require_extension,
    )
    from pcanode.simulation import Simulator, lorawan
    from pcanode.wire.lorawan import UplinkFile

    outputs = [args.output, args.trace, args.events, args.frames, args.uplinks]
    refuse_overwrite(outputs, [args.model, *args.logs])
    require_extension(TABLE_EXTENSIONS, args.output, args.trace)
    require_extension(EVENT_EXTENSIONS, args.events, args.uplinks)
    model = load(args.model)
    log = open_from(args, model.channels, model.units, model.period)
    if args.refit:
        _run_refitting(args, model, log)
        return
    max_frame = 51 if args.uplinks and args.max_frame is None else args.max_frame
    simulator = Simulator(
        model,
        args.engine,
        period=log.period,
        lorawan=bool(args.uplinks),
        batch=args.batch,
        max_frame=max_frame,
        plain=args.plain,
    )
    with ExitStack() as stack:
        csv, trace, events, frames, jsonl = (
            path and stack.enter_context(atomic_path(path)) for path in outputs
        )
        node = stack.enter_context(simulator.run(log.blocks(), bool(trace), args.restart_at))
        if trace:
            node.write_trace(trace)
        if jsonl:
            uplinks = [
                *lorawan.read_uplinks(node.frames_path.read_bytes(), model, simulator.period)
            ]
            lorawan.write_uplinks(uplinks, jsonl)
            received = UplinkFile(model, uplinks)
            node.frames_path.write_bytes(b"".join(received.frames))
            cost = lorawan.describe_cost(uplinks, max_frame, node.samples, simulator.period)
        if frames:
            node.write_frames(frames)
        dates = log.dates if log.is_dated else None
        chunks, starts = node.frame_chunks(), []
        if args.restart_at is not None:  # a node that was cut off early may have sent nothing
            first = wire.Splitter().feed(next(node.frame_chunks()))[0]
            starts = [0, args.restart_at][first.boot :]
        summary = wire.write_decoded(
            model,
            chunks,
            csv,
            events,
            flags=args.flags,
            dates=dates,
            starts=starts,
            times=log.read_times(),
        )
    ran = f"Ran the {args.engine} engine under MicroPython ({simulator.runtime.name})."
    lines = [*received.amended(summary).lines(), cost] if args.uplinks else summary.lines()
    print(*log.notes(), ran, *lines, sep="\n", file=sys.stderr)


def _run_refitting(args: argparse.Namespace, model: "Model", log: "Log") -> None:
    import sys
    from contextlib import ExitStack

    from pcanode.files import atomic_path
    from pcanode.simulation.refitting import write_refitted
    from pcanode.simulation.stepwise import SimulatedNode

    if args.trace or args.plain or args.uplinks:
        raise UserError("--refit does not go with --trace, --plain or --uplinks; leave one out")
    framing = {"batch": args.batch, "max_frame": args.max_frame}
    node = SimulatedNode.of(model, args.engine, log.period, **framing)
    with ExitStack() as stack:
        outputs = args.output, args.events, args.frames
        csv, events, frames = (path and stack.enter_context(atomic_path(path)) for path in outputs)
        lines = write_refitted(node, log, csv, events, frames, args.flags, args.restart_at)
    ran = f"Ran the {args.engine} engine under MicroPython ({node.runtime.name})."
    print(*log.notes(), ran, *lines, sep="\n", file=sys.stderr)
