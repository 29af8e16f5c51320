"""The detector: tests of each reading, and a test of the residuals against their baseline."""

import micropython
from micropython import const

from node.alarms.alarms import Alarms
from node.alarms.readings import ReadingTests
from node.alarms.report import Reporter
from node.alarms.residual_test import ResidualTest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.block import Block
    from node.engines.engine import Engine
    from node.frames.writer import Writer

_COUNTER_MASK = const((1 << 30) - 1)


class Detector:
    STATE = ("alarms", "_reporter", "_readings", "_residuals")

    def __init__(self, model: Any, block: Block, engine: Engine | None, writer: Writer) -> None:
        if model.FORMAT != 3:
            raise ValueError("model.py has another format; use the one that `pcanode build` writes")
        integers = model.INTEGERS
        self.alarms = alarms = Alarms(block.channel_count)
        self._reporter = Reporter(alarms, block, writer)
        self._readings = ReadingTests(integers, block)
        self._residuals = _select_residual_test(model)(integers, block, engine, alarms)
        self._scanned_stop = 0  # the reading tests have seen the rows before this one
        # To look a method up takes longer than to call it.
        tests = self._readings.scan, self._residuals.process
        self._parts = (alarms, self._reporter, self._readings) + tests + (block,)
        self._release = self._residuals.release

    @micropython.viper
    def process(self, start: int, stop: int) -> int:
        """Test the block's rows from `start`, and return the index after the last one tested.

        That is `stop`, or less if an alarm frame is due, which `alarms.is_due` then says.
        """
        alarms, reporter, readings, test_readings, test_residuals, block = self._parts
        countdown = int(reporter.countdown)
        if alarms.has_unsent_change:
            stop = start + 1
        elif countdown and countdown < stop - start:
            stop = start + countdown
        # The reading tests depend on no alarm, so they may run ahead, up to a change of finding.
        seq = (int(block.seq) + start) & _COUNTER_MASK
        carried_stop = int(self._scanned_stop)
        scanned_stop = carried_stop or int(test_readings(start, stop, seq))
        end = int(test_residuals(start, scanned_stop if scanned_stop < stop else stop, seq))
        if carried_stop or end < scanned_stop:
            self._scanned_stop = scanned_stop if end < scanned_stop else 0
        if end == scanned_stop and bool(readings.has_changed):
            readings.update_alarms(alarms, end - 1, self._release)
        if countdown:
            reporter.countdown = countdown - (end - start)
            alarms.is_due = countdown == end - start
        if alarms.has_unsent_change:
            alarms.is_due = True
            self._residuals.synchronise()
        return end

    def report(self, index: int) -> None:
        """Send the alarm frames that are due, with the number and time of row `index`."""
        self._reporter.report(index)

    def get_persistent_buffers(self) -> list[Any]:
        """Return what must survive a power cut. After filling these in, call `resume`."""
        alarms = self.alarms
        return [alarms.causes, alarms.sizes, alarms.muted] + self._residuals.persistent_buffers

    def resume(self) -> None:
        """Continue with alarms that were restored, so that only healthy samples end them."""
        alarms = self.alarms
        alarms.active_count = sum(map(bool, alarms.causes)) - sum(alarms.muted)
        self._readings.resume(alarms)
        self._residuals.resume()
        self._residuals.synchronise()
        alarms.has_unsent_change = alarms.has_unsent_change or any(alarms.causes)

    def acknowledge(self, channel: int) -> None:
        """Accept the present level of `channel`, which takes its offset alarm off the pin."""
        self._residuals.acknowledge(channel)
        self._residuals.synchronise()


def _select_residual_test(model: Any) -> type[ResidualTest]:
    """Import only the test that the model needs, to save RAM."""
    if not model.BASIS:
        return ResidualTest
    if model.INTEGERS["is_tracking"]:
        from node.alarms.tracking import TrackingTest

        return TrackingTest
    from node.alarms.cusum import CusumTest

    return CusumTest
