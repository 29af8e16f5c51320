"""Frames to an MQTT broker. This is the sampling thread's side; see also network_thread.py.

The sampling thread only copies frames into two queues: one for alarms and status, one for data.
"""

import binascii
import time

import machine
from micropython import const

from node.alarms.report import REPEAT
from node.frames.writer import ALARM, BATTERY_STATUS, EXACT, NUMBERS, STATUS
from node.links import BaseLink
from node.links.mqtt.network_thread import NetworkThread
from node.links.mqtt.publisher import Publisher
from node.links.mqtt.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.frames import Frames
    from node.pipeline import Pipeline

_MAX_NOTICE_BYTES = const(4096)
_MAX_ROUTINE_BACKLOG = const(256)  # bytes
_CLOSE_TIMEOUT_MS = const(1_500)
_MAX_RECORDING_S = const(600)  # a recorder that needs more asks again

_PRESENCE = (
    '{"online":true,"dropped":%d,"dropped_notices":%d,"unconfirmed":%d,"acks":true,"sleeps":%s}'
)


class Link(BaseLink):
    STATE = BaseLink.STATE + ("_notices", "_samples", "dropped_notices", "_duty_cycle")

    def __init__(
        self,
        frames: Frames,
        topic: str,
        name: str,
        login: tuple[str, str],
        queue_bytes: int,
        period_s: float,
        sleeps: bool = False,
        message_bytes: int = 1024,
        **network: Any,
    ) -> None:
        """An empty `name` takes the board's id. `network` has the arguments of NetworkThread."""
        super().__init__()
        self._period_s, self._queue_bytes = period_s, queue_bytes
        message_bytes = min(message_bytes, queue_bytes // 8)  # publishing makes several copies
        notice_bytes = min(queue_bytes // 4, _MAX_NOTICE_BYTES)
        self._notices = Publisher(0, notice_bytes, message_bytes, sleeps)
        self._samples = Publisher(1, queue_bytes, message_bytes, sleeps)
        self.dropped_notices = 0  # alarm and status frames that did not fit in their queue
        self._inbox: tuple[str, bytes] | None = None  # a subtopic and its message
        topic += "/" + (name or binascii.hexlify(machine.unique_id()).decode())
        publishers = self._notices, self._samples
        self._session = Session(topic, login, publishers, self._format_presence, self._deliver)
        self._thread = NetworkThread(self._session, **network)
        self._duty_cycle = None
        if sleeps:
            from node.links.mqtt.duty_cycle import DutyCycle

            self._duty_cycle = DutyCycle(self._thread)

    def attach(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._session.subtopics = ["record", "acks/+"] + (["update"] if self.on_message else [])

    def send(self, frame: bytearray, length: int, samples: int) -> None:
        is_routine, data, notices = _is_routine(frame), self._samples.queue, self._notices.queue
        if frame[0] == EXACT:  # it repeats the samples of other frames, which have priority
            if data.get_backlog_bytes() < self._queue_bytes // 2:
                data.put(frame, length, 0)
        elif samples:
            if not data.put(frame, length, samples):
                self.dropped += samples
        elif is_routine and notices.get_backlog_bytes() > _MAX_ROUTINE_BACKLOG:
            pass  # a later frame repeats it, and the capacity is for new alarms
        elif not notices.put(frame, length, 0):
            self.dropped_notices += 1
        if self._duty_cycle and not is_routine:
            self._duty_cycle.request_connection(is_alarm=not samples)

    def poll(self) -> bool:
        thread = self._thread
        if self._inbox:
            try:
                self._handle_message(*self._inbox)
            finally:
                self._inbox = None
        code, message = thread.status
        self.set_status(code, message)
        if self._duty_cycle:
            return self._duty_cycle.poll(self.has_unsent_frames())
        # Only after the node's imports: no dictionary may grow while another core reads it.
        if thread.is_enabled and not thread.is_running:
            thread.start(is_persistent=True)
        return False

    def has_unsent_frames(self) -> bool:
        return self._session.has_backlog()

    def get_sleep_limit_ms(self) -> int | None:
        retry_ms = self._duty_cycle.get_retry_ms() if self._duty_cycle else None
        return retry_ms and max(retry_ms, round(1000 * self._period_s))  # once a sample at most

    def count_unconfirmed(self) -> int:
        """Return the samples that were released to the broker while no receiver responded."""
        return self._samples.unconfirmed

    def awaits_receipt(self) -> bool:
        """Return whether any queued frame is not yet confirmed by a receiver."""
        return self._session.awaits_receipt()

    def close(self) -> None:
        """Wait briefly for the last frames to leave, then end the network thread."""
        thread, start = self._thread, time.ticks_ms()
        self._samples.fill_bytes = 0
        try:
            while thread.is_online and time.ticks_diff(time.ticks_ms(), start) < _CLOSE_TIMEOUT_MS:
                thread.is_enabled = self.awaits_receipt()
                time.sleep_ms(10)
        finally:
            thread.is_enabled = False

    def _handle_message(self, subtopic: str, message: bytes) -> None:
        if subtopic == "record":
            if message.isdigit():
                seconds = min(int(message), _MAX_RECORDING_S)
                self._pipeline.frames.record(seconds and int(seconds / self._period_s) + 1)
        elif subtopic == "update" and self.on_message:
            self.on_message(message)
        else:
            from node.links.mqtt.acks import handle_ack

            handle_ack(self._pipeline, subtopic, message)

    # The network thread calls the remaining methods.

    def _format_presence(self) -> str:
        sleeps = "true" if self._duty_cycle else "false"
        return _PRESENCE % (self.dropped, self.dropped_notices, self.count_unconfirmed(), sleeps)

    def _deliver(self, subtopic: str, message: bytes) -> bool:
        """Wait until the sampling thread has handled it. Return False if the node stops first."""
        self._inbox = subtopic, message
        while self._inbox and self._thread.is_enabled:
            time.sleep_ms(2)
        return not self._inbox


def _is_routine(frame: bytearray) -> bool:
    """Return whether this is a status frame, or a periodic repeat of an alarm frame."""
    if frame[0] != ALARM:
        return frame[0] == STATUS or frame[0] == BATTERY_STATUS
    offset = NUMBERS
    for _ in range(3):
        offset += 1 + (frame[offset] >> 6)
    return frame[offset] >= REPEAT
