"""Turn a file of frames back into readings and events."""

import argparse
import signal
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from pcanode.files import EVENT_EXTENSIONS, TABLE_EXTENSIONS, refuse_overwrite, require_extension

_CHUNK = 1 << 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="the model.py that the node ran")
    parser.add_argument(
        "frames",
        type=Path,
        help="the bytes that the node sent, or a LoRaWAN server's JSON; - for stdin",
    )
    parser.add_argument("--device", help="whose uplinks to decode, if the JSON has several nodes'")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the readings, as .csv or .parquet"
    )
    parser.add_argument("--events", type=Path, metavar="JSONL", help="write alarms and gaps")
    parser.add_argument(
        "--estimate",
        action="store_true",
        help="estimate each missing reading, and name it in a last column",
    )
    parser.add_argument(
        "--scores", action="store_true", help="add the columns t1..tk, and q from plain frames"
    )
    parser.add_argument(
        "--flags", action="store_true", help="add each reading's QARTOD flag: 1, 3, 4 or 9"
    )


def run(args: argparse.Namespace) -> None:
    from pcanode.model_file import load
    from pcanode.wire import write_decoded
    from pcanode.wire.lorawan import UplinkFile, holds_uplinks

    refuse_overwrite([args.output, args.events], [args.model, args.frames])
    require_extension(TABLE_EXTENSIONS, args.output)
    require_extension(EVENT_EXTENSIONS, args.events)
    model = load(args.model)
    uplinks: UplinkFile | None = None

    def frames(chunks: Iterator[bytes]) -> Iterator[bytes]:
        nonlocal uplinks
        start = next(chunks, b"")
        if holds_uplinks(start):
            uplinks = UplinkFile.parse(model, start + b"".join(chunks), args.device)
        yield from uplinks.frames if uplinks else chain([start], chunks)

    options = args.output, args.events, args.estimate, args.scores, args.flags
    with sys.stdin.buffer if str(args.frames) == "-" else args.frames.open("rb") as file:
        summary = write_decoded(model, frames(_chunks(file)), *options)
    summary = uplinks.amended(summary) if uplinks else summary
    # On stderr, so that `-o /dev/stdout` gives nothing but the table.
    print(*summary.lines(), sep="\n", file=sys.stderr)
    if not args.output and not args.events:
        print("Add -o readings.csv or --events events.jsonl to keep them.", file=sys.stderr)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    # Importing polars installs a handler under which Ctrl-C cannot end the wait on a silent pipe.
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
    yield from iter(lambda: file.read(_CHUNK), b"")
