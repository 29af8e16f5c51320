"""Runs every test on a stream of readings, with the same result however the stream is cut."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from pcanode.health.bursts import BurstRule, Bursts
from pcanode.health.cross_sensor import CrossSensorTest
from pcanode.health.cross_sensor.contrasts import BLOCK_ROWS
from pcanode.health.cross_sensor.dropouts import MIN_GAP_ROWS, UNKNOWN_GAP
from pcanode.health.cross_sensor.history import average_blocks
from pcanode.health.findings import Change, Finding
from pcanode.health.noise import NoiseTest
from pcanode.health.peers import PeerTest
from pcanode.health.priors import Priors
from pcanode.health.readings import CONTEXT_ROWS, find_array_jumps, find_gross_range, find_spikes
from pcanode.health.relation import Mask
from pcanode.health.scales import Scales
from pcanode.health.state import Stateful
from pcanode.health.wiring import WiringTest
from pcanode.model import Floats

# The tests learn once in each epoch. Its rows, from each row of the stream on:
_EPOCHS = (0, 16), (128, 32), (256, 64), (512, 128), (1024, 256), (2048, 512), (65_536, 2048)
_DISMISS_ROWS = 64
_COMMON_STEP_CHANGES = 40  # times a channel's mean change
_JUMP_RANGES = 1.5
_JUMP_ROWS = 256  # after a jump of the array, unless it jumps again
_RANGE_RULE = BurstRule("range", "alarm", "range", min_count=4, quiet_rows=8, max_quiet_rows=8)
_SPIKE_RULE = BurstRule(
    "spike", "suspect", "noise", min_count=7, quiet_rows=48, max_quiet_rows=1500
)
_LARGE_SPIKE = 0.25  # of the range; an intermittent sensor stays suspect between its bursts


class Suite(Stateful):
    """The tests of one array. Each keeps its own state; those of relations see no spikes."""

    STATE = (
        "row",
        "pending_rows",
        "pending_gaps",
        "jump_row",
        "scales",
        "range_bursts",
        "spike_bursts",
        "cross_sensor",
        "noise",
        "wiring",
        "peers",
    )

    def __init__(self, priors: Priors) -> None:
        self.row = 0  # the next to test
        # Context for that row, and then the rows that are not yet tested:
        self.pending_rows = np.full((CONTEXT_ROWS, len(priors.mean)), np.nan)
        self.pending_gaps = np.zeros(CONTEXT_ROWS)
        self.jump_row: int | None = None
        self.scales = Scales(priors)
        self.range_bursts, self.spike_bursts = Bursts(_RANGE_RULE), Bursts(_SPIKE_RULE)
        self.cross_sensor = CrossSensorTest(priors)
        self.noise = NoiseTest(priors)
        self.wiring = WiringTest(priors)
        self.peers = PeerTest(priors)

    def update(self, readings: Floats, gaps: Floats) -> Iterator[Change]:
        """Test the next `readings`, (n, d), given the periods missing before each, (n,).

        Changes come in the order of their rows. A row is tested up to six rows later.
        """
        rows = np.concatenate([self.pending_rows, readings])
        gaps = np.concatenate([self.pending_gaps, gaps])
        while (ready := (len(rows) - 2 * CONTEXT_ROWS) // BLOCK_ROWS * BLOCK_ROWS) > 0:
            epoch, epoch_end = _get_epoch_rows(self.row), self.get_epoch_end()
            count = min(ready, epoch_end - self.row)
            own_gaps = gaps[CONTEXT_ROWS : CONTEXT_ROWS + count]
            for index in np.flatnonzero(own_gaps[BLOCK_ROWS:] >= MIN_GAP_ROWS)[:1].tolist():
                count = BLOCK_ROWS + index - index % BLOCK_ROWS  # a gap is in a first block
            changes = self._test_rows(rows[: count + 2 * CONTEXT_ROWS], own_gaps[:count])
            changes = [c._replace(row=(c.row | (BLOCK_ROWS - 1)) + CONTEXT_ROWS) for c in changes]
            rows, gaps, self.row = rows[count:], gaps[count:], self.row + count
            if self.row == epoch_end:
                self.scales.learn()
                self.cross_sensor.learn(epoch)
                self.wiring.learn()
            yield from sorted(changes, key=attrgetter("row"))
        self.pending_rows, self.pending_gaps = rows.copy(), gaps.copy()

    def get_epoch_end(self) -> int:
        """Return the row at which the tests next learn."""
        epoch = _get_epoch_rows(self.row)
        return self.row + epoch - self.row % epoch

    def accept(self, channel: int, row: int, size: float) -> list[Change]:
        """End the channel's faults at `row`, and take its error of `size` as healthy."""
        self.scales.include(self.pending_rows[-1:])
        changes = self.cross_sensor.accept(channel, row) + self.wiring.accept(channel, row)
        changes += self.noise.accept(channel, row) + self.spike_bursts.accept(channel, row)
        return changes + self.peers.accept(channel, row, size)

    def dismiss(self, channel: int, row: int, start: int) -> list[Change]:
        """End the channel's fault if a failure of its readings from row `start` explains it."""
        fault = self.cross_sensor.faults.get(channel)
        if not fault or fault.finding.start < start - _DISMISS_ROWS:
            return []
        return [change._replace(end=start) for change in self.cross_sensor.accept(channel, row)]

    def warm_up(self, readings: Floats, gaps: Floats) -> None:
        """Learn what is usual from `readings` that lead up to row 0, and report nothing."""
        other = Suite(self.scales.priors)
        list(other.update(readings, gaps))
        self.scales.mean_change = other.scales.mean_change
        self.scales.learnt_counts = other.scales.learnt_counts
        self.noise.peaks, self.noise.window_count = other.noise.peaks, other.noise.window_count
        self.cross_sensor = other.cross_sensor
        self.cross_sensor.absorbed_errors[:] = 0
        for channel in list(self.cross_sensor.faults):
            self.cross_sensor.accept(channel, 0)

    def _test_rows(self, context: Floats, gaps: Floats) -> list[Change]:
        scales, first_row = self.scales, self.row
        readings = context[CONTEXT_ROWS:-CONTEXT_ROWS]
        if (is_after_gap := gaps >= MIN_GAP_ROWS).any():  # the season may be another
            self.wiring.interrupt()
            scales.include(
                np.sort(context[is_after_gap.argmax() + CONTEXT_ROWS :][:3], axis=0)[1:2]
            )
        differences = np.abs(context[1:] - context[:-1])
        own_differences = differences[CONTEXT_ROWS - 1 : -CONTEXT_ROWS]
        heights = find_spikes(context, differences, scales)
        is_gross = find_gross_range(readings, scales)
        is_spike = heights != 0
        is_jump = find_array_jumps(own_differences, _JUMP_RANGES * scales.ranges)
        changes = [
            *self.range_bursts.update(is_gross, readings, scales.ranges, first_row),
            *self.spike_bursts.update(
                is_spike, heights, _LARGE_SPIKE * scales.like_ranges, first_row
            ),
            *self._follow_jumps(is_jump & ~is_after_gap),
        ]
        changes += self.noise.update(readings, first_row)
        readings = readings - heights
        scales.observe(own_differences, np.where(is_gross, np.nan, readings))
        blocks = average_blocks(readings)
        # A step of the whole array, as when an idle one starts, is no one channel's fault.
        limits = _COMMON_STEP_CHANGES * np.maximum(scales.mean_change, scales.priors.rounding)
        gaps = np.where(find_array_jumps(own_differences, limits), UNKNOWN_GAP, gaps)
        cross_sensor_changes, has_step = self.cross_sensor.update(readings, gaps, first_row)
        changes += cross_sensor_changes
        changes += self.wiring.update(blocks, first_row)
        # The vote is slow to end, so it leaves out what is already flagged as a step.
        return [*changes, *self.peers.update(np.where(has_step, np.nan, blocks), first_row)]

    def _follow_jumps(self, is_jump: Mask) -> Iterator[Change]:
        """A jump of the array is suspect until the next one, or for _JUMP_ROWS."""
        slot, end = len(self.scales.ranges) + 1, self.row + len(is_jump)
        for row in [*(self.row + np.flatnonzero(is_jump)).tolist(), end]:
            if self.jump_row is not None and (row < end or row > self.jump_row + _JUMP_ROWS):
                last_row = min(row, self.jump_row + _JUMP_ROWS)
                self.jump_row = None
                yield Change(last_row, "jump", slot, None, last_row)
                if row == last_row:
                    continue
            if row < end:
                self.jump_row = row
                yield Change(row, "jump", slot, Finding("suspect", "jump", None, row))


def compute_gaps(times: Floats) -> Floats:
    """Return the periods that are missing before each of `times`, at the median period."""
    steps = np.diff(times, prepend=times[:1])
    periods = steps / (np.median(steps[1:]) if len(steps) > 1 else 1)
    return np.where(periods > MIN_GAP_ROWS, periods - 1, 0)


def _get_epoch_rows(row: int) -> int:
    """Epochs grow with the stream: the statistics change quickly at first, and cost less later."""
    return max(row_count for first_row, row_count in _EPOCHS if first_row <= row)
