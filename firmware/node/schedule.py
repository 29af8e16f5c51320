"""What surrounds the samples: their clock, the link, the watchdog, status and the alarm pin."""

from random import getrandbits

import machine

from node.block import COUNTER_MASK
from node.console import Console
from node.frames.status import Status, samples_between

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Generator, Iterator

    from node.block import Block
    from node.frames import Frames
    from node.links import BaseLink
    from node.power import Battery
    from node.sources import BaseSource

    Scan = Callable[[array[int]], object]


class Schedule:
    def __init__(
        self,
        frames: Frames,
        link: BaseLink,
        restart_reason: str,
        period_ns: int,
        watchdog_ms: int = 0,
        alarm_pin: int | None = None,
        alarm_level: int = 1,
        battery: Battery | None = None,
    ) -> None:
        self._link, self._period_ns, self._battery = link, period_ns, battery
        self.console = Console()
        self._alarm_level = alarm_level
        self._pin = None if alarm_pin is None else machine.Pin(alarm_pin)
        self._watchdog_ms = watchdog_ms
        self._boot_id = getrandbits(16)
        self._clock: Generator[int, None, None] | None = None
        self.follow(frames, restart_reason)

    def follow(self, frames: Frames, reason: str) -> None:
        """Send these frames from now on. To a receiver that is a new boot."""
        self._frames, self._boot_id = frames, (self._boot_id + 1) & 0xFFFF
        frames.writer.connect(self._link.send, self._boot_id)
        self._status = Status(frames.writer, reason, self._battery)
        self._dropped_before = self._link.dropped
        self._status_every = samples_between(self._period_ns / 1e9, frames.batch)

    def __enter__(self) -> "Schedule":
        if self._pin:
            self._pin.init(machine.Pin.OUT, value=1 - self._alarm_level)
        self._watchdog = machine.WDT(timeout=self._watchdog_ms) if self._watchdog_ms else None
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_clock()
        self._link.close()

    def run(self, block: Block, source: BaseSource, *stages: object) -> Iterator[Scan]:
        """Yield `source.scan` whenever it is to be called, with the block's count and uptimes set.

        `stages` are those that a schedule which sleeps deeply must save.
        """
        self._stop_clock()
        self._clock = source.run_clock(block, self._period_ns, self._idle)
        scan, overruns, until_status = source.scan, 0, 0
        for skipped in self._clock:
            if skipped:
                overruns = min(overruns + skipped, COUNTER_MASK >> 1)
            yield scan
            if until_status <= 0:
                self._report(block, overruns)
                until_status = self._status_every
            until_status -= block.count

    def show_alarm(self, standing: int) -> None:
        if self._pin:
            self._pin(self._alarm_level if standing else 1 - self._alarm_level)

    def _stop_clock(self) -> None:
        if self._clock:
            self._clock.close()

    def _report(self, block: Block, overruns: int) -> None:
        self._status.send(block, overruns, self._link.dropped - self._dropped_before)
        if block.seq == 1:  # the first sample leaves alone, or a slow node would look dead
            self._frames.flush()

    def _idle(self) -> object:
        if self._watchdog:
            self._watchdog.feed()
        has_input = self.console.poll()
        return self._link.poll() or has_input
