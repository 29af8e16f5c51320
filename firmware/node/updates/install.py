"""Builds a new model's stages beside the running ones, and tests them before the switch."""

import gc
import sys
from array import array
from time import ticks_diff, ticks_us

from micropython import const

from node import state
from node.alarms.store import AlarmStore
from node.block import Q_SHIFT, Q
from node.stages import Stages
from node.updates import stored
from node.updates.checks import check
from node.updates.codes import DAMAGED, NO_RAM, TOO_SLOW, WRONG_RESULT, RefusedError
from node.updates.migration import migrate_alarms, summarise_model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator
    from typing import Any

_SPARE_RAM = const(16_000)  # for what a link needs now and then, such as a TLS handshake
_MAX_TIME_SLICE_US = const(4_000_000)  # half of the watchdog's timeout


class PendingModel:
    """The model in stored.PARTIAL, which is to replace that of the `running` stages."""

    def __init__(self, running: Stages, salt: bytes, max_frame: int) -> None:
        self._running, self._salt, self._max_frame = running, salt, max_frame

    def prepare(self) -> Iterator[None]:
        """Build and test its stages, for a quarter of each period. Raises if the model is unfit."""
        import settings

        del sys.modules["settings"]
        period_us = settings.SCHEDULE["period_ns"] // 1000
        time_slice_us, start = min(period_us // 4, _MAX_TIME_SLICE_US), ticks_us()
        gc.threshold(8192)  # as main.py does while it loads
        try:
            for _ in self._build(settings, period_us):
                if ticks_diff(ticks_us(), start) > time_slice_us:
                    yield
                    start = ticks_us()
        finally:
            gc.threshold(-1)

    def activate(self) -> Stages:
        """Close the running stages' frame, and return the new stages with the active alarms."""
        old, new, calibration = self._running.pipeline, self._new.pipeline, self._new.calibration
        calibration.counts[:] = self._running.calibration.counts
        calibration.convert()  # the last scan, on the new grid
        old.frames.flush()
        new.alarm_store = AlarmStore(new.detector, self.model.MODEL_ID)
        migrate_alarms(
            old.detector, self._old, new.detector, summarise_model(self.model), new.block.words
        )
        new.detector.alarms.has_unsaved_change = True
        return self._new

    def _build(self, settings: Any, period_us: int) -> Iterator[None]:
        self._old = summarise_model(stored.load_newest(self._salt) or __import__("model"))
        sys.modules.pop("model", None)
        yield
        values = stored.read_values(stored.PARTIAL, self._salt)
        if values is None:
            raise RefusedError(DAMAGED)
        yield
        check(values)
        self.model = stored.Model(values)
        yield
        self._new = Stages(self.model, settings, self._running.source)
        gc.collect()
        is_too_wide = self._new.pipeline.frames.writer.max_frame > self._max_frame
        if is_too_wide or gc.mem_free() < _SPARE_RAM:
            raise RefusedError(NO_RAM)
        yield
        sample_us = yield from self._run_test_samples()
        self._require_speed(sample_us, period_us)

    def _run_test_samples(self) -> Generator[None, None, int]:
        """Run the known samples that came with the model. Returns the median time, in us."""
        model, pipeline, block = self.model, self._new.pipeline, self._new.pipeline.block
        pipeline.frames.writer.connect(lambda *_: None, 0)
        initial_state, row, times = state.save(pipeline), block.get_row(0), []
        limit = model.Q_LIMIT / model.GRID**2
        for readings, scores, q in zip(model.TRIAL_READINGS, model.TRIAL_SCORES, model.TRIAL_Q):
            block.load(array("i", readings * block.size), block.size)
            start = ticks_us()
            pipeline.process()
            times.append(ticks_diff(ticks_us(), start) // block.size)
            pipeline.engine.project(block.words, 1)  # type: ignore[union-attr]  # Q with no baseline
            tolerance = 0.02 * limit**0.5 + 0.001 * max(map(abs, scores))
            pairs, fields = zip(row[2 * len(readings) :], scores), row[block.q_index :]
            is_wrong = any(abs(ours - theirs) > tolerance for ours, theirs in pairs)
            if is_wrong or not abs((fields[Q] << fields[Q_SHIFT]) - q) <= 0.02 * (q + limit):
                raise RefusedError(WRONG_RESULT)
            yield
        state.restore(pipeline, initial_state)
        return sorted(times)[len(times) // 2]

    def _require_speed(self, sample_us: int, period_us: int) -> None:
        if 20 * sample_us < period_us:
            return  # that is within what a deploy leaves to spare
        start = ticks_us()
        self._new.source.scan(self._new.calibration.counts)
        self._new.calibration.convert()
        source_us = ticks_diff(ticks_us(), start) // self._new.pipeline.block.size
        sample_us += sample_us // 10 + source_us  # the link takes the tenth
        if sample_us > period_us:
            raise RefusedError(TOO_SLOW, "%d us" % sample_us)
