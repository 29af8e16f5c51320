"""Keeps the sample rate. Each deadline follows from the last one, so lateness never adds up."""

from time import sleep_ms, sleep_us, ticks_add, ticks_diff, ticks_ms, ticks_us

from micropython import const

from node.block import COUNTER_MASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator

    from node.block import Block

_MAX_SLEEP_MS = const(50)  # the longest time between two calls of `idle`
_IDLE_INTERVAL_US = const(8000)  # a fast node cannot afford to call it after each sample
_SPIN_US = const(2000)  # sleep_ms may overshoot by a millisecond
_MAX_SLICE_S = const(200)  # a period is waited in slices, as ticks_us can tell only 536 s apart


def run_timer(
    block: Block, period_ns: int, idle: Callable[[], object]
) -> Generator[int, None, None]:
    """The clock of a source that the processor scans: see BaseSource.run_clock."""
    slices = 1 + period_ns // 1_000_000_000 // _MAX_SLICE_S
    slice_us, slice_ns = period_ns // slices // 1000, period_ns // slices % 1000
    uptimes, deadline, block.count = block.uptimes, ticks_us(), 1
    uptimes[0] = ticks_ms() & COUNTER_MASK  # type: ignore[operator]
    yield 0
    if ticks_diff(ticks_us(), deadline) > slice_us:  # the first sample takes longer
        deadline = ticks_us()
    nanoseconds = until_idle = 0
    is_busy: object = False
    while True:
        skipped = waited = 0
        if is_busy or not until_idle:
            is_busy, until_idle = idle(), _IDLE_INTERVAL_US // slice_us
        else:
            until_idle -= 1
        while waited < slices:
            nanoseconds += slice_ns
            deadline = ticks_add(deadline, slice_us + nanoseconds // 1000)
            nanoseconds %= 1000
            remaining = ticks_diff(deadline, ticks_us())
            if remaining <= -slice_us:
                skipped += 1
                continue
            waited += 1
            while remaining >= _SPIN_US:
                sleep_ms(1 if is_busy else min(remaining // 1000 - 1, _MAX_SLEEP_MS))
                is_busy = idle()
                remaining = ticks_diff(deadline, ticks_us())
            while remaining > 0:
                sleep_us(remaining if remaining < 1000 else 1000)  # beyond that, rp2 calls sleep_ms
                remaining = ticks_diff(deadline, ticks_us())
        uptimes[0] = ticks_ms() & COUNTER_MASK  # type: ignore[operator]
        yield skipped
