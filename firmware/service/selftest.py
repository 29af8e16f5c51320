"""Runs known samples through the node's stages. The host runs this same file too, and compares."""

import gc
from array import array
from binascii import a2b_base64

from node.block import COUNTER_MASK, Q_SHIFT, Q
from node.pipeline import Pipeline
from node.sources.calibration import Calibration
from node.words import copy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def replay(
    load: Callable[[str], Any], counts: str, readings: list[str], clock_us: Callable[[], int]
) -> dict[str, object]:
    """Return the figures of the first samples, the frames of all, and each block's time.

    `counts` holds the scans of the first samples, and `readings` one block each, in base 64.
    Those first samples each have a block of their own.
    A board's floats may round the calibration otherwise than the host's, so the later stages take
    the readings as given.
    """
    model, settings = load("model"), load("settings")
    pipeline = Pipeline(model, settings.ENGINE, **settings.FRAMES)
    block, frames = pipeline.block, bytearray()
    pipeline.frames.writer.connect(lambda frame, length, _: frames.extend(frame[:length]), 1)
    calibration = Calibration(model, settings.CHANNELS, block)
    del model, settings  # as main.py does
    if hasattr(gc, "threshold"):  # the host has none
        gc.threshold(-1)  # as in a running node
    d, scan_words = block.channel_count, len(calibration.counts) // block.size
    scans, calibrated, scores, times = array("i", a2b_base64(counts)), [], [], []
    q: list[int] = []
    for start in range(0, len(scans), scan_words):
        for index in range(block.size):
            row = memoryview(calibration.counts)[index * scan_words :]
            copy(row, scans[start : start + scan_words], scan_words)
        calibration.convert()
        calibrated.append(list(block.get_row(0)[:d]))
    for text in readings:
        rows = array("i", a2b_base64(text))
        block.count = count = len(rows) // d
        began = clock_us()
        calibration.convert()
        elapsed = clock_us() - began
        block.load(rows, count)
        for index in range(count):
            block.uptimes[index] = block.seq + index
        if pipeline.engine and len(q) < len(calibrated):  # before a tracked baseline changes Q
            pipeline.engine.project(block.words, 1)
            scores.append(list(block.words[2 * d : block.q_index]))
            q.append(block.words[block.q_index + Q] << block.words[block.q_index + Q_SHIFT])
        began = clock_us()
        pipeline.process()
        times.append((elapsed + clock_us() - began) & COUNTER_MASK)
    pipeline.frames.flush()
    return {"readings": calibrated, "scores": scores, "q": q, "us": times, "frames": frames.hex()}
