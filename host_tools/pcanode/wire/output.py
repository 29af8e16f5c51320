"""Writes the readings and events of a stream of frames to files, in flat memory."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from pcanode.alarms import Event
from pcanode.dates import Dates
from pcanode.errors import UserError
from pcanode.files import atomic_path
from pcanode.health import Flags, compute_gaps
from pcanode.model import Floats, Model
from pcanode.wire.coding.scheme import Ints
from pcanode.wire.decoder import REORDER, Decoded, Decoder, Notice
from pcanode.wire.frames import Frame
from pcanode.wire.status import Status
from pcanode.wire.table import BOOT_SPAN, Table

_READINGS_AT_ONCE = 1 << 21  # bounds memory, however well the frames are compressed
_FRAMES_AT_ONCE = 1 << 14
_CHUNK = 1 << 16


@dataclass
class Summary:
    """What a stream held."""

    size: int = 0  # bytes, text and damage included
    frames: int = 0
    samples: int = 0
    first_seq: int = 0
    plain: int = 0  # samples
    lost: int = 0  # samples
    unknown: int = 0  # readings
    alarms: int = 0
    suspects: int = 0
    reboots: int = 0
    duplicates: int = 0  # frames
    foreign: int = 0  # frames of other models
    malformed: int = 0  # frames
    skipped: int = 0  # bytes outside frames
    status: Status | None = None  # the latest

    def lines(self) -> list[str]:
        """A report for the user, which mentions only what occurred."""
        each = f", {self.size / self.samples:.2f} bytes a sample" if self.samples else ""
        counts = {
            "Alarms": self.alarms,
            "Times that a sensor was suspect": self.suspects,
            "Samples from plain frames, which promise no tolerance": self.plain,
            "Samples before the first frame": self.first_seq,
            "Samples lost": self.lost,
            "Readings missing or off the scale": self.unknown,
            "Restarts of the node": self.reboots,
            "Duplicate frames left out": self.duplicates,
            "Frames of another model left out": self.foreign,
            "Malformed frames left out": self.malformed,
            "Bytes of text or damaged frames left out": self.skipped,
            "Overruns on the node": self.status.overruns if self.status else 0,
            "Samples dropped by the node's link": self.status.dropped if self.status else 0,
        }
        status, battery = self.status, []
        if status and status.battery is not None:
            battery = [f"Battery: {status.battery:.2f} V" + ", which is low" * status.battery_low]
        return [
            f"{self.samples:,} samples in {self.frames:,} frames, {self.size:,} bytes{each}",
            *(f"{what}: {count:,}" for what, count in counts.items() if count),
            *battery,
        ]


def write_decoded(
    model: Model,
    chunks: Iterable[bytes],
    output: Path | None = None,
    events: Path | None = None,
    estimate: bool = False,
    scores: bool = False,
    flags: bool = False,
    dates: Callable[[], Iterator[str]] | None = None,
    starts: Sequence[int] = (),
    times: Floats | None = None,
) -> Summary:
    """Decode a stream, and write its readings as a table and its events as JSON lines.

    `estimate` fills in unknown readings and names them in a column. `scores` adds t1..tk and q.
    `flags` adds each reading's quality flag. `dates` yields the date of each seq from 0.
    `starts` gives the seq to write for the first sample of each boot, if that is not 0.
    `times` gives the time of each seq in seconds, in place of the node's uptime.
    The files appear only if the stream holds frames of this model.
    """
    from pcanode.tables import open_table  # imports polars, which is slow

    gaps = None if times is None else compute_gaps(times)

    def get_gaps(boot: Ints, seq: Ints) -> Floats:
        rows = seq + np.take(starts, boot) if starts else seq
        return np.zeros(len(seq)) if gaps is None else gaps[rows]

    decoder, summary = Decoder(model, REORDER, get_gaps), Summary()
    with ExitStack() as stack:
        write_block = output and stack.enter_context(open_table(output))
        events_path = events and stack.enter_context(atomic_path(events))
        events_file = events_path and stack.enter_context(events_path.open("wb"))
        quality_flags = None
        if write_block and flags:  # a flag is dated back, so all events must be known first
            spool = stack.enter_context(TemporaryFile())
            chunks, quality_flags = _compute_flags(model, chunks, spool, starts, get_gaps)
        row_dates, event_dates = (Dates(dates()) if dates else None for _ in range(2))
        table = write_block and Table(
            model, write_block, estimate, scores, quality_flags, row_dates, times
        )
        # Polars lets go of the interpreter, so one block is written while the next is decoded.
        writer = stack.enter_context(ThreadPoolExecutor(1))
        written: Future[None] = writer.submit(lambda: None)
        for decoded in _renumber_samples(
            _decode_groups(decoder, chunks, len(model.channels), summary), starts
        ):
            _count_decoded(decoded, summary)
            if table and len(decoded.block):
                written.result()
                written = writer.submit(table.write, decoded.block)
            if events_file:
                events_file.writelines(_format_events(decoded.events, event_dates))
        written.result()
        _require_frames(model, decoder)
    summary.frames, summary.lost = decoder.frames, decoder.timeline.lost
    summary.duplicates, summary.malformed = decoder.duplicates, decoder.malformed
    summary.foreign = decoder.foreign.total()
    summary.skipped = decoder.splitter.skipped + decoder.splitter.pending
    return summary


def _compute_flags(
    model: Model,
    chunks: Iterable[bytes],
    spool: IO[bytes],
    starts: Sequence[int],
    get_gaps: Callable[[Ints, Ints], Floats],
) -> tuple[Iterable[bytes], Flags]:
    """The stream again, from a copy in `spool`, and the flags that its events set."""
    spool.writelines(chunks)

    def replay() -> Iterator[bytes]:
        spool.seek(0)
        yield from iter(lambda: spool.read(_CHUNK), b"")

    flags, boot = Flags(model.channels), 0
    decoder = Decoder(model, reorder=REORDER, get_gaps=get_gaps)
    for decoded in _renumber_samples(
        _decode_groups(decoder, replay(), len(model.channels), Summary()), starts
    ):
        for event in decoded.events:
            if isinstance(event, Event):
                flags.add(event, boot * BOOT_SPAN + event.seq - event.backdate)
            elif event.event == "reboot":
                boot = event.boot or 0
    return replay(), flags


def _format_events(events: list[Event | Notice], dates: Dates | None) -> Iterator[bytes]:
    for event in events:
        dated = {"date": dates.of([event.seq])[0]} if dates else {}
        yield json.dumps(event.as_json() | dated).encode() + b"\n"


def _decode_groups(
    decoder: Decoder, chunks: Iterable[bytes], channel_count: int, summary: Summary
) -> Iterator[Decoded]:
    """Decode in groups that are large enough for numpy to be quick, and no larger."""
    group: list[Frame] = []
    samples = 0
    for chunk in chunks:
        summary.size += len(chunk)
        for frame in decoder.splitter.feed(chunk):
            group.append(frame)
            samples += frame.samples
            if samples * channel_count >= _READINGS_AT_ONCE or len(group) >= _FRAMES_AT_ONCE:
                yield decoder.decode(group)
                group, samples = [], 0
    yield decoder.finish(group)


def _renumber_samples(stream: Iterator[Decoded], starts: Sequence[int]) -> Iterator[Decoded]:
    boot = 0
    for decoded in stream:
        if starts:
            events = []
            for event in decoded.events:
                boot = (event.boot or 0) if isinstance(event, Notice) else boot
                events.append(replace(event, seq=event.seq + starts[boot]))
            seq = decoded.block.seq + np.take(starts, decoded.block.boot)
            decoded = decoded._replace(block=replace(decoded.block, seq=seq), events=events)
        yield decoded


def _count_decoded(decoded: Decoded, summary: Summary) -> None:
    block = decoded.block
    if len(block) and not summary.samples:
        summary.first_seq = int(block.seq[0])
    summary.samples += len(block)
    summary.plain += int(np.count_nonzero(~np.isnan(block.q)))
    summary.unknown += int(np.count_nonzero(np.isnan(block.readings)))
    summary.alarms += sum(event.event == "alarm" for event in decoded.events)
    summary.suspects += sum(event.event == "suspect" for event in decoded.events)
    summary.reboots += sum(event.event == "reboot" for event in decoded.events)
    summary.status = decoded.statuses[-1] if decoded.statuses else summary.status


def _require_frames(model: Model, decoder: Decoder) -> None:
    if decoder.frames:
        return
    if not decoder.foreign:
        raise UserError(
            "found no frames; give the bytes that a node sent, or a file from `simulate --frames`"
        )
    [(other, _)] = decoder.foreign.most_common(1)
    if not other:
        raise UserError("the frames are from a node without a model; read it with `pcanode record`")
    raise UserError(
        f"the frames are from model 0x{other:08X}, not from this one (0x{model.model_id:08X}); "
        "give the model.py that the node ran"
    )
