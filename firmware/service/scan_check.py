"""Scans the real sensors by DMA and by the processor, for the host to compare."""

from time import sleep_us, ticks_diff, ticks_us

import settings

from node.block import Block
from node.words import zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.sources import BaseSource


def scan_both_ways(scan_count: int) -> dict[str, object]:
    """Return the counts of `scan_count` scans by DMA, and of as many before and after without."""
    period_ns, channel_count = settings.SCHEDULE["period_ns"], len(settings.CHANNELS)
    source = settings.create_source()
    source.start()
    by_processor = _scan_by_processor(source, scan_count, period_ns // 1000)
    block, counts = Block(0, 0, scan_count), zeros(scan_count * channel_count)
    clock = source.run_clock(block, period_ns, lambda: False)
    try:
        next(clock)  # gives the first sample alone
        next(clock)
        start = ticks_us()
        source.scan(counts)
        scan_us = ticks_diff(ticks_us(), start) / scan_count
    except (OSError, ValueError) as error:  # it stalled, or its hardware is in use
        return {"error": str(error)}
    finally:
        clock.close()
    by_processor += _scan_by_processor(source, scan_count, period_ns // 1000)
    return {"processor": by_processor, "dma": list(counts), "scan_us": scan_us}


def _scan_by_processor(source: BaseSource, scan_count: int, period_us: int) -> list[int]:
    counts = zeros(len(settings.CHANNELS))
    scans: list[int] = []
    for _ in range(scan_count):
        source.scan(counts)
        scans.extend(counts)
        sleep_us(period_us)
    return scans
