"""Frames: the node's settings for them, and the way from their bytes back to readings."""

from pcanode.wire.decoder import REORDER, Decoded, Decoder, Notice
from pcanode.wire.frames import MAX_BATCH, MAX_FRAME, WRAP, Frame, Kind, Splitter, parse
from pcanode.wire.output import Summary, write_decoded
from pcanode.wire.planning import plan
from pcanode.wire.samples import Block, read_exact, read_samples
from pcanode.wire.settings import batch_size, framing, lorawan_framing
from pcanode.wire.status import Status, read_status
from pcanode.wire.text import decimals, spreadsheet_text
from pcanode.wire.timeline import Arrival, Placed, Timeline

__all__ = [
    "MAX_BATCH",
    "MAX_FRAME",
    "REORDER",
    "WRAP",
    "Arrival",
    "Block",
    "Decoded",
    "Decoder",
    "Frame",
    "Kind",
    "Notice",
    "Placed",
    "Splitter",
    "Status",
    "Summary",
    "Timeline",
    "batch_size",
    "decimals",
    "framing",
    "lorawan_framing",
    "parse",
    "plan",
    "read_exact",
    "read_samples",
    "read_status",
    "spreadsheet_text",
    "write_decoded",
]
