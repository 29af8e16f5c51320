"""A pcanode: source -> calibration -> PCA -> detector -> frames -> link.

It needs a model.py, from `pcanode fit`, and a settings.py, from `pcanode build`.
To follow a sample, start at `Node.process_samples`.
"""

import gc
import sys
from time import sleep_ms

import machine

from node import require_compiler
from node.supervisor import supervise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.links import BaseLink
    from node.schedule import Schedule
    from node.sources import BaseSource
    from node.stages import Stages
    from node.updates import Updates

_DRAIN_TIMEOUT_MS = 2000


class Node:
    """Imports and builds the parts of the node. Nothing is read or sent before `run`."""

    def __init__(self, restart_reason: str = "", has_failed: bool = False) -> None:
        require_compiler()
        import settings

        reservation = settings.reserve_memory()  # first: for an ESP32's Wi-Fi and native code
        # Collect often while loading, or the heap fragments. A deep sleeper cannot spare the time.
        collects_often = reservation or not settings.SLEEPS_DEEPLY
        gc.threshold(8192 if collects_often else -1)
        self.source: BaseSource = settings.create_source()
        self.updates: Updates | None = settings.create_updates(bool(reservation))
        stages = self._load_stages(settings, has_failed)
        frames = stages.pipeline.frames
        self.link: BaseLink = settings.create_link(frames)
        self.schedule: Schedule = settings.create_schedule(frames, self.link, restart_reason)
        self.schedule.console.on_enquiry = self.link.handle_enquiry
        if self.updates:
            self.link.on_message = self.schedule.console.on_message = self.updates.handle_message
        self._use_stages(stages)
        del reservation, settings, sys.modules["settings"]
        if collects_often:
            gc.collect()
        gc.threshold(-1)  # from now on, collect only when the heap is full

    def run(self) -> None:
        """Process samples for ever, with each model in turn that arrives over the link."""
        from node.stages import ModelChange

        self.source.start()
        with self.schedule:
            while True:
                try:
                    self.process_samples()
                except ModelChange as change:
                    if not change.stages:
                        break
                    self._use_stages(change.stages)
                    self.schedule.follow(self.pipeline.frames, "new model")
                gc.collect()
            for _ in range(_DRAIN_TIMEOUT_MS):  # the last frames and the answer are still queued
                if not self.link.poll():
                    break
                sleep_ms(1)
        machine.reset()  # to load a model that does not fit beside the old one

    def process_samples(self) -> None:
        schedule, pipeline, alarms = self.schedule, self.pipeline, self.pipeline.detector.alarms
        counts, convert = self.calibration.counts, self.calibration.convert
        process = pipeline.process  # each lookup in the loop would cost time
        to_save_in_deep_sleep = pipeline, pipeline.alarm_store
        shown = None  # on the alarm pin; a call for each sample would be slow
        for scan in schedule.run(pipeline.block, self.source, *to_save_in_deep_sleep):
            scan(counts)  # the source's raw counts, now or as they were stored in deep sleep
            convert()  # counts -> the block's readings
            process()  # readings -> scores and Q -> alarms -> frames, which the link queues
            if alarms.active_count != shown:
                shown = alarms.active_count
                schedule.show_alarm(shown)

    def _load_stages(self, settings: object, has_failed: bool) -> Stages:
        from node.alarms.store import AlarmStore
        from node.stages import Stages

        model = self.updates.load_model(has_failed) if self.updates else __import__("model")
        sys.modules.pop("model", None)  # the stages copy what they need, into far less RAM
        stages = Stages(model, settings, self.source)
        stages.pipeline.alarm_store = AlarmStore(stages.pipeline.detector, model.MODEL_ID)
        return stages

    def _use_stages(self, stages: Stages) -> None:
        self.calibration, self.pipeline = stages.calibration, stages.pipeline
        self.link.attach(stages.pipeline)
        if self.updates:
            self.updates.attach(stages)


def start_node(restart_reason: str, has_failed: bool) -> None:
    import settings

    if settings.SLEEPS_DEEPLY:
        from node.wake import defer_sample

        defer_sample(settings)  # most wakes end here, in deep sleep
    del settings
    Node(restart_reason, has_failed).run()


def main() -> None:
    supervise(start_node)


if __name__ == "__main__":
    main()
