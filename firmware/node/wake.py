"""The short path of a wake from deep sleep: scan, append to RTC memory, and sleep again.

Loading the pipeline takes many times as long. So it runs only when a frame is complete, or when a
reading jumps or fails, and then processes the stored samples: see node.deep_sleep.
"""

import struct
from array import array
from time import sleep_ms, time_ns

import machine
from micropython import const

from node.clock import COUNTER_MASK, Deadline, clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.sources import BaseSource

_RTC_BYTES = const(2048)
_HEADER = "<I8i"  # then the last counts, the jump limits, and each sample's uptime and counts
_HEADER_BYTES = const(36)

_FIRST_BOOT_MS = const(3000)  # the allowance for a wake, until one has been timed
_BOOT_MARGIN_MS = const(20)

# A channel's jump limit is twice its largest recent change from one sample to the next.
_MIN_JUMP_LIMIT = const(4)  # counts
_JUMP_LIMIT_DECAY = 1 - 1 / 256
_SAMPLES_AFTER_JUMP = const(5)  # that may be processed at once; an alarm takes four in a row


class SampleBuffer:
    """What RTC memory keeps through deep sleep: the clock, and the samples not yet processed."""

    def __init__(self, channel_count: int, period_ns: int) -> None:
        self.deadline = Deadline(period_ns)
        self.snapshot_crc = 0  # of the pipeline's state in flash
        self.batch_size = 0  # the samples to take before the pipeline runs; 0 to run it at once
        self.urgent_count = 0  # how many of the next samples are not to be deferred
        self._boot_ms, self._wake_time = _FIRST_BOOT_MS, 0
        self._row_bytes = 4 * channel_count
        self._last_counts = array("i", bytes(self._row_bytes))
        self._jump_limits = array("f", [_MIN_JUMP_LIMIT] * channel_count)
        self._samples = b""

    def load(self) -> bool:
        """Restore the buffer and the clock. Return False unless the board woke from deep sleep."""
        if machine.reset_cause() != machine.DEEPSLEEP_RESET:
            return False
        content = machine.RTC().memory()
        if content:
            self.unpack(content)
        return bool(content)

    def save(self) -> None:
        machine.RTC().memory(self.pack())

    def sleep(self, duration_ms: int) -> None:
        """Save the buffer and sleep deeply, so that the node runs again after `duration_ms`."""
        self._wake_time = (clock.now() + duration_ms - self._boot_ms) & COUNTER_MASK
        self.save()
        machine.deepsleep(max(-clock.since(self._wake_time), 1))

    def wait_for_deadline(self) -> None:
        """Call this when a wake is ready to scan. It times the boot, for the next wake."""
        self._boot_ms = clock.since(self._wake_time) + _BOOT_MARGIN_MS
        if (remaining_ms := self.deadline.get_remaining_ms()) > 4:
            machine.lightsleep(remaining_ms - 2)
        while self.deadline.get_remaining_ms() > 0:
            sleep_ms(1)

    def add_sample(self, source: BaseSource) -> None:
        """Scan `source`, store the counts, and test them for a jump. MISSING is one too."""
        uptime, counts, limits = clock.now(), self._last_counts[:], self._jump_limits
        source.scan(counts)
        self.deadline.advance()
        self.urgent_count = max(self.urgent_count - 1, 0)
        for channel, last_count in enumerate(self._last_counts):
            change, limit = abs(counts[channel] - last_count), limits[channel]
            if change > limit:
                self.urgent_count = _SAMPLES_AFTER_JUMP
            limits[channel] = max(
                2 * min(change, limit), limit * _JUMP_LIMIT_DECAY, _MIN_JUMP_LIMIT
            )
        self._last_counts = counts
        self._samples += struct.pack("<i", uptime) + bytes(counts)

    def needs_pipeline(self) -> bool:
        used_bytes = _HEADER_BYTES + 2 * self._row_bytes + len(self._samples)
        is_full = used_bytes + 4 + self._row_bytes > _RTC_BYTES
        sample_count = len(self._samples) // (4 + self._row_bytes)
        return is_full or sample_count >= self.batch_size or self.urgent_count > 0

    def get_oldest_uptime(self) -> int | None:
        return struct.unpack_from("<i", self._samples)[0] if self._samples else None

    def pop_counts(self, counts: array[int]) -> None:
        """Move the oldest sample into `counts`, as a scan would write it."""
        counts[:] = array("i", self._samples[4 : 4 + self._row_bytes])
        self._samples = self._samples[4 + self._row_bytes :]

    def pack(self) -> bytes:
        deadline, rtc_offset = self.deadline, (clock.now() - time_ns() // 1_000_000) & COUNTER_MASK
        header = struct.pack(
            _HEADER, self.snapshot_crc, self.batch_size, self.urgent_count, self._boot_ms,
            self._wake_time, deadline.time_ms, deadline.fraction_ns, deadline.overruns, rtc_offset,
        )  # fmt: skip
        return header + bytes(self._last_counts) + bytes(self._jump_limits) + self._samples

    def unpack(self, content: bytes) -> None:
        deadline, limits_start = self.deadline, _HEADER_BYTES + self._row_bytes
        (
            self.snapshot_crc, self.batch_size, self.urgent_count, self._boot_ms,
            self._wake_time, deadline.time_ms, deadline.fraction_ns, deadline.overruns, rtc_offset,
        ) = struct.unpack_from(_HEADER, content)  # fmt: skip
        self._last_counts = array("i", content[_HEADER_BYTES:limits_start])
        self._jump_limits = array("f", content[limits_start : limits_start + self._row_bytes])
        self._samples = content[limits_start + self._row_bytes :]
        clock.set(time_ns() // 1_000_000 + rtc_offset)


def defer_sample(settings: Any) -> None:
    """Take the sample that the board woke for, and sleep. Return only if the pipeline must run."""
    buffer = SampleBuffer(len(settings.CHANNELS), settings.SCHEDULE["period_ns"])
    if not (buffer.load() and buffer.batch_size):
        return
    if watchdog_ms := settings.SCHEDULE["watchdog_ms"]:
        machine.WDT(timeout=watchdog_ms)
    source = settings.create_source()
    source.start()
    buffer.wait_for_deadline()
    buffer.add_sample(source)
    if not buffer.needs_pipeline():
        buffer.sleep(buffer.deadline.get_remaining_ms())
    buffer.save()
