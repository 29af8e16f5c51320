"""Checks how a node is to frame its samples."""

import math
from typing import Any

from pcanode import firmware
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.wire.frames import MAX_BATCH, MAX_FRAME, MAX_OVERHEAD
from pcanode.wire.plain import get_plain_dtype
from pcanode.wire.samples import scheme_of

DEFAULT_BATCH = 32
MIN_FRAME = 51
_UPLINKS = firmware.load("node.frames.uplinks")
_LARGEST_UPLINK = 242
_WILDEST_ROW_BYTES = 6
_LONGEST_SPLIT = 600  # bytes; there are ports for no more parts of 11


def framing(
    model: Model,
    batch: int | None = None,
    max_frame: int | None = None,
    plain: bool = False,
    latency: float | None = None,
    period: float | None = None,
    recordable: bool = False,
    block_size: int = 1,
) -> dict[str, Any]:
    """The arguments of the node's Pipeline, which passes all but `block_size` to its Frames.

    A frame holds at most `batch` samples and `max_frame` bytes. With `latency`, no sample waits
    longer than that many seconds when samples are `period` seconds apart. A `recordable` node can
    send exact frames as well. The wait for a block of `block_size` samples is part of the latency.
    """
    if latency and block_size > 1 and period:
        latency -= (block_size - 1) * period
    batch = batch_size(batch, latency, period or model.period)
    if max_frame is not None and not MIN_FRAME <= max_frame <= MAX_FRAME:
        raise UserError(
            f"max_frame must be {MIN_FRAME} to {MAX_FRAME} bytes, not {max_frame}; "
            "only LoRaWAN (--uplinks) goes lower"
        )
    room = firmware.load("node.frames.writer").payload_limit(len(model.channels), batch, max_frame)
    needed = get_plain_dtype(model).itemsize if plain else scheme_of(model).first_bytes
    if needed > room:
        raise UserError(f"one sample needs a max_frame of {needed + MAX_OVERHEAD} bytes or more")
    options = {"batch": batch, "max_frame": max_frame, "plain": plain, "recordable": recordable}
    return options | ({"block_size": block_size} if block_size > 1 else {})


def lorawan_framing(
    model: Model,
    batch: int | None = None,
    plain: bool = False,
    latency: float | None = None,
    period: float | None = None,
) -> tuple[dict[str, Any], int]:
    """The arguments of Frames, and the batch after which the link would like to end a frame.

    Frames get room for any sample. The link then keeps them to the data rate's limit.
    """
    most = _UPLINKS.MOST_SAMPLES
    if batch is not None and not 1 <= batch <= most:
        raise UserError(f"on LoRaWAN a batch holds 1 to {most} samples, not {batch}")
    rows = 1 + len(model.channels) + len(model.basis)
    max_frame = max(_LARGEST_UPLINK, min(_WILDEST_ROW_BYTES * rows, _LONGEST_SPLIT)) + MAX_OVERHEAD
    batch = batch_size(batch or most, latency, period or model.period)
    return framing(model, most, max_frame, plain), batch


def require_uplink_limit(limit: int) -> None:
    if not _UPLINKS.LEAST_LIMIT <= limit <= _LARGEST_UPLINK:
        limits = f"{_UPLINKS.LEAST_LIMIT} to {_LARGEST_UPLINK}"
        raise UserError(f"on LoRaWAN --max-frame must be {limits} bytes, not {limit}")


def batch_size(batch: int | None, latency: float | None, period: float | None) -> int:
    batch = DEFAULT_BATCH if batch is None else batch
    if not 1 <= batch <= MAX_BATCH:
        raise UserError(f"a batch holds 1 to {MAX_BATCH} samples, not {batch}")
    if latency is None:
        return batch
    if not 0 <= latency < math.inf:
        raise UserError(f"latency is a number of seconds, 0 or more, not {latency}")
    if not period:
        raise UserError("latency needs the rate of sampling; give that, or a batch size instead")
    return min(batch, 1 + int(latency / period + 1e-9))
