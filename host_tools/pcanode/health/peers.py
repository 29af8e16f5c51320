"""The peer test: finds the slowest drift, and sensors that drift together, by a vote.

A channel has drifted if, since training, it has moved away from a majority of like sensors that
kept together, and yet still follows their weather. A probe that a thermocline has cut off does not.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS
from pcanode.health.findings import Change, Finding
from pcanode.health.priors import Priors
from pcanode.health.state import Stateful
from pcanode.health.windows import Windows
from pcanode.model import Floats

NAME = "peers"
_MIN_DRIFT = 0.17  # of the range of all like channels in training
_MIN_WIDTHS = 2.0  # from the majority, in the majority's own width
_MIN_SCATTERS = 5.0  # and in the channel's scatter about the majority
_MIN_SWING = 1.0  # of the majority, in that scatter
_ROUND_BLOCKS = 64  # between two votes
_RATE = 1 / 8  # of the running means, in each round
_REPAIRED_SHARE = 0.4  # of the drift
_MIN_FAMILY_SIZE = 3


class PeerTest(Stateful):
    """Channels with the same unit are a family. Each array has the shape (d,)."""

    STATE = ("rounds", "origin", "level", "scatter", "swing", "previous", "error", "agreed_rows")

    def __init__(self, priors: Priors) -> None:
        self._priors, width = priors, len(priors.mean)
        self.rounds = Windows(_ROUND_BLOCKS, width)
        self.origin = priors.mean.copy()
        self.level = np.zeros(width)  # the running mean, from the origin
        self.scatter = np.zeros(width)  # the variance about the majority
        self.swing = np.zeros(width)  # the variance of the majority
        self.previous = np.zeros(width)  # the distance from the majority in the last round
        self.error = np.zeros(width)  # 0 unless it has drifted
        self.agreed_rows = np.zeros(width, int)  # where it last agreed with the majority

    def update(self, blocks: Floats, first_row: int) -> Iterator[Change]:
        """Test the means of the next blocks, (n, d), at the end of each round."""
        rounds, ends = self.rounds.extend(blocks)
        for moves, end in zip(rounds - self.origin, ends, strict=True):
            row = first_row + end * BLOCK_ROWS
            had_drifted, is_present = self.error != 0, ~np.isnan(moves)
            for family in self._priors.families:
                voters = family[2 * is_present[:, family].sum(axis=0) > len(moves)]
                table = moves[is_present[:, voters].all(axis=1)][:, voters]
                if len(table) and len(voters) >= _MIN_FAMILY_SIZE:
                    self._vote(voters, table, row)
            for channel in np.flatnonzero(had_drifted | (self.error != 0)).tolist():
                size, start = float(self.error[channel]), int(self.agreed_rows[channel])
                finding = Finding("suspect", "drift", size, start) if size else None
                yield Change(row - 1, NAME, channel, finding, row)

    def accept(self, channel: int, row: int, size: float) -> list[Change]:
        """Count the channel's drift from where it is now, which is `size` from where it was."""
        self.origin[channel] += self.error[channel] or size
        self.level[channel] -= self.error[channel]
        self.previous[channel] -= self.error[channel]
        self.error[channel], self.rounds.pending[:, channel] = 0, np.nan
        return [Change(row, NAME, channel, None, row)]

    def _vote(self, channels: NDArray[np.intp], moves: Floats, row: int) -> None:
        level = self.level[channels]
        order, majority_size = level.argsort(), len(channels) // 2 + 1
        widths = level[order[majority_size - 1 :]] - level[order[: len(order) - majority_size + 1]]
        majority = order[widths.argmin() :][:majority_size]
        centre = level[majority].mean()
        weather = moves[:, majority].mean(axis=1) - centre
        own_moves = moves - level - weather[:, None]
        distance = level - centre
        error = distance + own_moves.mean(axis=0)

        # Changes from round to round count, but not the distance that they add up to.
        change, self.previous[channels] = error - self.previous[channels], error
        scatter = (1 - _RATE) * self.scatter[channels] + _RATE * (own_moves.var(axis=0) + change**2)
        swing = (1 - _RATE) * self.swing[channels] + _RATE * weather.var()
        self.scatter[channels], self.swing[channels] = scatter, swing
        self.level[channels] += _RATE * (moves.mean(axis=0) - level)

        spread = np.sqrt(scatter)
        floor = np.maximum(
            2 * self._priors.min_error[channels], _MIN_DRIFT * self._priors.family_range[channels]
        )
        limit = np.maximum(np.maximum(_MIN_SCATTERS * spread, floor), _MIN_WIDTHS * widths.min())
        had_drifted = self.error[channels] != 0
        is_found = (np.abs(distance) > limit) & (swing > _MIN_SWING**2 * scatter)
        has_drifted = (is_found | had_drifted) & (np.abs(error) > floor)
        has_drifted &= error * distance > _REPAIRED_SHARE * distance**2
        self.error[channels] = np.where(has_drifted, error, 0)
        self.agreed_rows[channels[~has_drifted & (np.abs(error) < np.maximum(spread, floor))]] = row
        self.level[channels] += (error - distance) * (had_drifted & ~has_drifted)
