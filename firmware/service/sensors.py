"""Reads the real sensors once."""

from time import ticks_diff, ticks_us

import settings

from node.words import zeros


def look() -> dict[str, object]:
    source, counts = settings.create_source(), zeros(len(settings.CHANNELS))
    source.start()
    times = []
    for _ in range(2):
        start = ticks_us()
        source.scan(counts)
        times.append(ticks_diff(ticks_us(), start))
    return {"counts": list(counts), "scan_us": min(times), "survey": source.diagnose()}
