"""Coded frames to readings on the model's grid, in integers throughout."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pcanode.model import Floats
from pcanode.wire.coding.range_decoding import ManyFrames, OneFrame, Reader
from pcanode.wire.coding.recurrences import Lanes, follow_levels, follow_sizes, moves
from pcanode.wire.coding.scheme import Ints, Scheme
from pcanode.wire.frames import Frame

_FEW_FRAMES = 12  # up to here numpy's cost for each call outweighs its speed


def decode(scheme: Scheme, frames: Sequence[Frame]) -> tuple[Floats, NDArray[np.bool_]]:
    """The readings, (n, d) in whole grid steps or NaN, and the Q flags."""
    counts = np.array([frame.samples for frame in frames], np.int64)
    starts = counts.cumsum() - counts
    total = int(counts.sum())
    # Row 0 takes the flags. The last column takes what is read past the end of shorter frames.
    table = np.empty((1 + len(scheme.order), total + 1))
    targets = {0: 0} | {1 + scheme.scores + i: 1 + c for i, c in enumerate(scheme.order)}
    for members in _groups(counts):
        samples = int(counts[members].max())
        payloads = [frames[i].payload for i in members.tolist()]
        reader = (
            ManyFrames(scheme, samples, payloads)
            if len(payloads) > 1
            else OneFrame(scheme, samples, payloads[0])
        )
        follow_sizes(scheme.context_rules, scheme.starts, samples, reader.read)
        levels = _levels(scheme, reader)
        position = np.arange(samples)[:, None]
        columns = np.where(position < counts[members], starts[members] + position, total)
        for row, target in targets.items():
            shift = scheme.shifts[row]
            table[target][columns] = (levels[:, row] << shift) + (1 << shift >> 1)
            table[target][columns[reader.unknown[:, row]]] = np.nan
    return table[1:, :total].T, table[0, :total] > 0


def _groups(counts: Ints) -> Iterator[Ints]:
    """The frames to read side by side: those that hold about as many samples."""
    octaves = np.frexp(counts - 1)[1]
    for octave in set(octaves.tolist()):
        members = (octaves == octave).nonzero()[0]
        yield from [members] if len(members) > _FEW_FRAMES else members[:, None]


def _levels(scheme: Scheme, reader: Reader) -> Ints:
    """(samples, rows, frames)."""
    samples, _, frames = reader.corrections.shape
    levels = np.empty(reader.corrections.shape, np.int64)
    for sample in range(samples):
        if sample < 2:
            half, first = np.array([rule[1:3] for rule in scheme.rules[sample]]).T[..., None]
        levels[sample] = moves(reader.corrections[sample], half, first)
    table: Lanes = levels if frames > 1 else levels[..., 0].tolist()

    def level_of(sample: int, row: int, prediction: Lanes) -> Lanes:
        table[sample][row] += prediction
        return table[sample][row]

    follow_levels(scheme.rules, samples, level_of)
    return np.asarray(table, np.int64).reshape(levels.shape)
