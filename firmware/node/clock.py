"""Milliseconds that go on through deep sleep, after which an ESP32's ticks start again."""

from time import ticks_ms

COUNTER_MASK = (1 << 30) - 1  # as in node.block, which node.wake does not load


class Clock:
    def __init__(self) -> None:
        self._offset = 0

    def now(self) -> int:
        return (ticks_ms() + self._offset) & COUNTER_MASK  # type: ignore[no-any-return, operator]

    def since(self, moment: int) -> int:
        """Negative for a moment to come. It can tell six days either way."""
        elapsed = (self.now() - moment) & COUNTER_MASK
        return elapsed if elapsed <= COUNTER_MASK >> 1 else elapsed - COUNTER_MASK - 1

    def set(self, now: int) -> None:
        self._offset = (self._offset + now - self.now()) & COUNTER_MASK


clock = Clock()


class Deadline:
    """The time of a sleeping node's next sample. Each follows from the last, without drift."""

    def __init__(self, period_ns: int) -> None:
        self._period_ns = period_ns
        self.time_ms, self.fraction_ns = clock.now(), 0
        self.overruns = 0

    def get_remaining_ms(self) -> int:
        return -clock.since(self.time_ms)

    def advance(self) -> None:
        """Go to the next sample. Those that are a whole period late are skipped and counted."""
        while True:
            step_ms, self.fraction_ns = divmod(self.fraction_ns + self._period_ns, 1_000_000)
            self.time_ms = (self.time_ms + step_ms) & COUNTER_MASK
            if clock.since(self.time_ms) * 1_000_000 < self._period_ns:
                return
            self.overruns += 1
