"""The wiring test: would the readings fit far better with two channels swapped, or in another unit?

It compares Mahalanobis distances under a running relation. While it finds either, it learns
nothing, and the finding ends when the readings fit better as they are.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS
from pcanode.health.findings import Change, Finding
from pcanode.health.priors import Priors
from pcanode.health.relation import Relation, zero_nan
from pcanode.health.state import Stateful
from pcanode.model import Floats

Indices = NDArray[np.intp]

NAME = "wiring"
# In blocks:
_WINDOW = 16
_DELAY = 3 * _WINDOW  # so that a change is found before it is learnt
_HALF_LIFE, _PRIOR_WEIGHT = 512, 128

_RIDGE = 0.003
# In squared distances of a block:
_MIN_GAIN = 12.0  # of a swap
_MAX_REST_SHARE = 0.4  # of the pair's misfit that no single channel explains, after the swap
_MAX_DISTANCE = 16  # for each channel, of readings that fit
_MIN_UNIT_RATIO = 16
# Each gain and offset that undoes a change between Celsius, Fahrenheit and kelvin:
_CONVERSIONS = np.array([(1, 0), (1 / 1.8, -32 / 1.8), (1.8, 32), (1, -273.15), (1, 273.15)])


class WiringTest(Stateful):
    STATE = ("mean", "covariance", "learnt_count", "blocks", "wiring")

    def __init__(self, priors: Priors) -> None:
        self._priors, width = priors, len(priors.mean)
        self.mean, self.covariance, self.learnt_count = priors.mean, priors.covariance, 0
        self.blocks = np.full((_DELAY, width), np.nan)  # not yet learnt, as they came
        # For each channel, the column that holds its readings and the index of their conversion:
        self.wiring = self._identity = np.array([np.arange(width), np.zeros(width, int)])
        self.derive()

    def update(self, blocks: Floats, first_row: int) -> Iterator[Change]:
        """Test the means of the next blocks, (n, d), at the end of each window."""
        known_count = len(self.blocks)
        table = self.blocks = np.concatenate([self.blocks, blocks])
        last_end = len(table) - (first_row // BLOCK_ROWS + len(blocks)) % _WINDOW
        ends = np.arange(last_end, known_count, -_WINDOW)[::-1]
        while len(ends := ends[self._find_misfit(table, ends) :]):
            recent = table[ends[0] - _DELAY : ends[0]]
            end_row = first_row + int(ends[0] - known_count) * BLOCK_ROWS
            yield from self._apply(self._choose_wiring(recent), table[: ends[0]], end_row)
            ends = ends[1:]

    def interrupt(self) -> None:
        """Take note of a gap, after which the earlier level says nothing."""
        self.blocks = np.full_like(self.blocks, np.nan)

    def learn(self) -> None:
        """Update the relation with all but the latest blocks."""
        blocks, self.blocks = self.blocks[:-_DELAY], self.blocks[-_DELAY:].copy()
        if self._is_changed():
            return
        deviations = self._get_deviations(blocks, self.wiring)
        count = int(deviations.any(axis=1).sum())
        self.learnt_count += count
        rate = max(1 - 0.5 ** (count / _HALF_LIFE), count / (self.learnt_count + _PRIOR_WEIGHT))
        shift = deviations.sum(axis=0) / max(count, 1)
        scatter = deviations.T @ deviations / max(count, 1) - rate * np.outer(shift, shift)
        self.mean = self.mean + rate * shift
        self.covariance = self.covariance + rate * (scatter - self.covariance)
        self.derive()

    def accept(self, channel: int, row: int) -> list[Change]:
        """Take the present wiring as right, if it concerns `channel`."""
        channels = np.flatnonzero((self.wiring != self._identity).any(axis=0)).tolist()
        if channel not in channels:
            return []
        columns, (gains, offsets) = self.wiring[0].argsort(), _CONVERSIONS[self.wiring[1]].T
        self.mean = ((self.mean - offsets) / gains)[columns]
        self.covariance = (self.covariance / np.outer(gains, gains))[columns][:, columns]
        self.wiring = self._identity
        self.interrupt()
        self.derive()
        return [Change(row, NAME, each, None, row) for each in channels]

    def derive(self) -> None:
        variances = self.covariance.diagonal()
        like_variances = self._priors.compute_family_medians(variances)
        ridge = np.minimum(_RIDGE * like_variances, variances) + _RIDGE * variances
        covariance = self.covariance + np.diag(ridge + self._priors.rounding**2)
        self._relation, self._precision = Relation(self.mean, covariance), np.linalg.inv(covariance)

    def _is_changed(self) -> bool:
        return bool((self.wiring != self._identity).any())

    def _get_deviations(self, blocks: Floats, wiring: Indices) -> Floats:
        gains, offsets = _CONVERSIONS[wiring[1]].T
        return zero_nan(self._relation.fill(blocks[:, wiring[0]] * gains + offsets) - self.mean)

    def _measure(self, blocks: Floats, wiring: Indices) -> Floats:
        """Return each block's squared distance for each channel."""
        deviations = self._get_deviations(blocks, wiring)
        return np.asarray((deviations @ self._precision * deviations).mean(axis=1))

    def _find_misfit(self, table: Floats, ends: Indices) -> int:
        """Return the index in `ends` of the first window that is worth testing."""
        if not len(ends) or self._is_changed():
            return 0
        deviations = self._get_deviations(table[ends[0] - _WINDOW : ends[-1]], self.wiring)
        misfits = ((deviations @ self._precision) ** 2).reshape(len(ends), _WINDOW, -1).mean(axis=1)
        runners_up = np.sort(misfits / self._precision.diagonal())[:, -2]
        return int(np.append(runners_up > _MIN_GAIN / 4, True).argmax())

    def _choose_wiring(self, recent: Floats) -> Indices:
        """Return the wiring that explains the last window of `recent`."""
        window, wiring = recent[-_WINDOW:], self.wiring.copy()
        distance = self._measure(window, wiring).mean()
        if self._is_changed():
            return (
                self._identity
                if self._measure(window, self._identity).mean() < distance
                else wiring
            )
        for family in self._priors.families if distance > _MAX_DISTANCE else ():
            for conversion in range(1, len(_CONVERSIONS)):
                wiring[1, family] = conversion
                if self._measure(window, wiring).mean() < min(
                    _MAX_DISTANCE, distance / _MIN_UNIT_RATIO
                ):
                    return wiring
            wiring[1, family] = 0
        # A swap is sudden, so it is measured from the level before, which has the season in it.
        deviations, earlier = (self._get_deviations(b, wiring) for b in (window, recent[:_WINDOW]))
        shift = earlier.sum(axis=0) / max(earlier.any(axis=1).sum(), 1)
        pair = self._find_swap(deviations + self.mean, deviations - shift)
        wiring[0, pair] = pair[::-1]
        return wiring

    def _find_swap(self, blocks: Floats, deviations: Floats) -> list[int]:
        """Return the pair whose swap explains a large misfit, or no channels."""
        precision, gradients = self._precision, deviations @ self._precision / len(blocks)
        blocks = blocks - blocks.mean(axis=1, keepdims=True)  # only differences count
        gains = 2 * _sum_pairs(blocks.T @ gradients)
        gains -= _sum_pairs(precision) * _sum_pairs(blocks.T @ blocks) / len(blocks)
        pair, gain = [*map(int, np.unravel_index(gains.argmax(), gains.shape))], gains.max()
        rest = (np.vdot(gradients, deviations) - gain) / len(gains)
        if gain < _MIN_GAIN * max(1, rest) or rest > _MAX_DISTANCE:
            return []
        own = gradients[:, pair]
        pair_misfit = len(blocks) * np.vdot(own @ np.linalg.inv(precision[pair][:, pair]), own)
        single_misfit = len(blocks) * ((gradients**2).sum(axis=0) / precision.diagonal()).max()
        excess = pair_misfit - single_misfit
        return (
            pair if excess > _MIN_GAIN / 3 and pair_misfit - gain < _MAX_REST_SHARE * excess else []
        )

    def _apply(self, wiring: Indices, table: Floats, end_row: int) -> Iterator[Change]:
        """Change to `wiring`, from the recent block of `table` at which it began to fit better."""
        if not len(changed := np.flatnonzero((wiring != self.wiring).any(axis=0))):
            return
        recent = table[-_DELAY:]
        votes = np.sign(self._measure(recent, self.wiring) - self._measure(recent, wiring))
        block_count = len(votes) - int(np.cumsum(votes[::-1])[::-1].argmax())
        start = max(end_row - (block_count + 1) * BLOCK_ROWS, 0)
        self.wiring = wiring
        finding = None
        if wiring[1].any():
            finding = Finding("alarm", "unit", None, start)
        elif self._is_changed():
            finding = Finding("suspect", "swap", None, start)
        else:
            table[: len(table) + 1 - block_count] = (
                np.nan
            )  # so that the faulty blocks are never learnt
        for channel in changed.tolist():
            yield Change(end_row - 1, NAME, channel, finding, start + 2 * BLOCK_ROWS)


def _sum_pairs(matrix: NDArray[np.floating]) -> Floats:
    """Return m[a, a] + m[b, b] - m[a, b] - m[b, a] for each pair a, b."""
    return np.asarray(matrix.diagonal() + matrix.diagonal()[:, None] - matrix - matrix.T)
