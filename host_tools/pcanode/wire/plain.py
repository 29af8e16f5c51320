"""Decodes the payloads of plain frames, in both of their forms."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from pcanode import firmware
from pcanode.model import Floats, Model
from pcanode.wire.frames import COMPACT_PLAIN, Frame

_Q_LEVELS_AN_OCTAVE: int = 1 << firmware.load("node.frames.plain").Q_FRACTION_BITS


def get_plain_dtype(model: Model, first_byte: int = COMPACT_PLAIN) -> np.dtype[np.void]:
    """The layout of one sample in a plain frame that starts with `first_byte`."""
    shape = (len(model.basis),)
    if first_byte == COMPACT_PLAIN:
        return np.dtype([("scores", "<i2", shape), ("flags", "<u2")])
    return np.dtype([("scores", "<i4", shape), ("q", "<i4"), ("flags", "u1")])


def is_whole_plain(model: Model, frame: Frame) -> bool:
    return len(frame.payload) == get_plain_dtype(model, frame.raw[0]).itemsize * frame.samples


def read_plain(model: Model, frames: Sequence[Frame]) -> tuple[Floats, NDArray[np.bool_], Floats]:
    """The readings (n, d) that the scores imply, the Q flags (n,) and Q (n,), of some frames."""
    parts = []
    for first_byte, group in groupby(frames, lambda frame: frame.raw[0]):
        payloads = b"".join(frame.payload for frame in group)
        rows = np.frombuffer(payloads, get_plain_dtype(model, first_byte))
        scores, flags = rows["scores"].astype(np.int64), rows["flags"].astype(np.int64)
        if first_byte == COMPACT_PLAIN:
            shift = (flags >> 1 & 15)[:, None]
            scores = (scores << shift) + (1 << shift >> 1)
            q = np.exp2((flags >> 5) / _Q_LEVELS_AN_OCTAVE)
        else:
            q = np.ldexp(rows["q"].astype(np.float64), flags >> 1)
        parts.append((scores, flags & 1 > 0, q))
    scores, q_alarm, q = map(np.concatenate, zip(*parts, strict=True))
    return model.inverse_transform(scores * model.grid), q_alarm, q * model.grid**2
