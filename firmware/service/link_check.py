"""Starts the node with its real link, and sends one sample through that."""

from time import sleep_ms, ticks_diff, ticks_ms

from micropython import const

import main
from node.links import FAILED
from node.standby import stand_by

_ERROR_TIMEOUT_MS = const(2000)  # a link may well succeed at its next attempt


def send_sample(timeout_ms: int) -> tuple[int, str] | None:
    """Return None if the sample has left, or else the link's status code and error message."""
    node = main.Node()
    pipeline, link = node.pipeline, node.link
    pipeline.alarm_store = None  # this is not the board's node yet
    node.source.start()
    node.source.scan(node.calibration.counts)
    node.calibration.convert()
    pipeline.process()
    pipeline.frames.flush()
    start = error_start = ticks_ms()
    try:
        while link.poll() or link.has_unsent_frames():
            stand_by()
            sleep_ms(10)
            now = ticks_ms()
            if link.status[0] < FAILED:
                error_start = now
            elif ticks_diff(now, error_start) > _ERROR_TIMEOUT_MS:
                return link.status
            if ticks_diff(now, start) > timeout_ms:
                return FAILED, "it took no frame in %d s" % (timeout_ms // 1000)
        return None
    finally:
        link.close()
