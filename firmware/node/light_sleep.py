"""The schedule of a node that spends the time between samples in light sleep: docs/battery.md."""

import sys
from time import sleep_ms

import machine
from micropython import const

from node import schedule
from node.clock import Deadline, clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from node.block import Block
    from node.schedule import Scan
    from node.sources import BaseSource

_MAX_SLEEP_MS = const(4000)  # an RP2040's watchdog runs on in light sleep, and allows 8 s
_MIN_SLEEP_MS = const(5)
_LISTEN_POLL_MS = const(50)


class Schedule(schedule.Schedule):
    def __init__(self, *parts: Any, listen_ms: int, **settings: Any) -> None:
        """The board stays awake for `listen_ms` after a reset, so that `deploy` can reach it."""
        super().__init__(*parts, **settings)
        self._listen_end: int | None = clock.now() + listen_ms
        self._until_status = 0

    def run(self, block: Block, source: BaseSource, *stages: object) -> Iterator[Scan]:
        deadline, self._until_status = Deadline(self._period_ns), 0
        while True:
            self._wait_for(deadline)
            block.uptimes[0] = clock.now()
            yield source.scan
            self._count_sample(block, deadline)
            self._idle()
            deadline.advance()

    def _count_sample(self, block: Block, deadline: Deadline) -> None:
        if not self._until_status:
            self._report(block, deadline.overruns)
            self._until_status = self._status_every
        self._until_status -= 1

    def _wait_for(self, deadline: Deadline) -> None:
        """Poll the link until the deadline, and sleep whenever it allows that."""
        while (remaining_ms := deadline.get_remaining_ms()) > 0:
            duration_ms = 0 if self._idle() else remaining_ms
            if (limit_ms := self._link.get_sleep_limit_ms()) is not None:
                duration_ms = min(duration_ms, limit_ms)
            if self._listen_end is not None and clock.since(self._listen_end) >= 0:
                self._listen_end = None
            if duration_ms < _MIN_SLEEP_MS:
                sleep_ms(1)
            elif self._listen_end is not None:
                sleep_ms(min(duration_ms - 2, _LISTEN_POLL_MS))
            else:
                self._hold_pin(True)
                self._sleep(duration_ms)
                self._hold_pin(False)

    def _sleep(self, duration_ms: int) -> None:
        machine.lightsleep(min(duration_ms - 2, _MAX_SLEEP_MS))

    def _hold_pin(self, hold: bool) -> None:
        """An ESP32 releases its pins in sleep, unless they are held."""
        if self._pin and sys.platform == "esp32":
            self._pin.init(hold=hold)  # type: ignore[call-arg]
