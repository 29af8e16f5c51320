"""Ctrl-C, a service manager or a time limit ends the monitor between two commits."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stop_request(seconds: float = math.inf) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether it is time to stop."""
    deadline = time.monotonic() + seconds

    def stop_now(*_: object) -> None:
        nonlocal deadline
        deadline = 0.0

    before = {number: signal.signal(number, stop_now) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: time.monotonic() >= deadline
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
