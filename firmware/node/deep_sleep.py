"""The schedule of an ESP32 that sleeps deeply, which clears all RAM but 2 kB of RTC memory.

node.wake collects samples in that memory. This schedule passes them to the pipeline, lets the link
send, and writes a snapshot of the node's state to flash before it sleeps again.
"""

import io
from binascii import crc32

from node import light_sleep, state
from node.block import GAP_COUNT, Q_FLAG
from node.clock import clock
from node.wake import SampleBuffer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from node.block import Block
    from node.schedule import Scan
    from node.sources import BaseSource

_SNAPSHOT_PATH = "pcanode-sleep.bin"


class Schedule(light_sleep.Schedule):
    STATE = ("_boot_id", "_dropped_before", "_until_status", "_alarm_count", "_status")

    def __init__(self, *parts: Any, deep_ms: int, channel_count: int, **settings: Any) -> None:
        """Waits of `deep_ms` or more are spent in deep sleep. A scan has `channel_count` counts."""
        super().__init__(*parts, **settings)
        self._deep_ms, self._alarm_count = deep_ms, 0
        self._buffer = SampleBuffer(channel_count, self._period_ns)
        self._stages: list[object] = []

    def run(self, block: Block, source: BaseSource, *stages: object) -> Iterator[Scan]:
        buffer, is_first_model = self._buffer, not self._stages
        self._stages, self._until_status = list(stages) + [self, self._link], 0
        if is_first_model and buffer.load():
            self._resume()
        elif is_first_model:
            buffer.deadline.time_ms = clock.now()
        self._hold_pin(False)
        while True:
            while (uptime := buffer.get_oldest_uptime()) is not None:
                block.uptimes[0] = uptime
                yield buffer.pop_counts
                self._count_sample(block, buffer.deadline)
            if not (block.words[block.q_index + Q_FLAG] or block.words[block.q_index + GAP_COUNT]):
                buffer.urgent_count = 0  # the jump fits the model, so no alarm is to follow
            self._idle()
            self._wait_for(buffer.deadline)
            buffer.add_sample(source)

    def show_alarm(self, standing: int) -> None:
        self._alarm_count = standing
        super().show_alarm(standing)

    def _sleep(self, duration_ms: int) -> None:
        if not 0 < self._deep_ms <= duration_ms:
            return super()._sleep(duration_ms)
        buffer, limit_ms = self._buffer, self._link.get_sleep_limit_ms()
        try:
            buffer.snapshot_crc = save_snapshot(self._stages, self._frames.writer.model_id)
        except (OSError, MemoryError):
            self._deep_ms = 0  # light sleep needs no flash, and loses nothing
            return None
        batch_limit = min(self._frames.batch, self._link.get_batch_limit() or self._frames.batch)
        sizes = [batch_limit - self._frames.data.count % batch_limit, self._until_status + 1]
        duration_ms = buffer.deadline.get_remaining_ms()
        if limit_ms is not None:  # only the samples before the link's next turn can be deferred
            sizes.append(1 + (limit_ms - duration_ms) * 1_000_000 // self._period_ns)
            duration_ms = min(duration_ms, limit_ms)
        buffer.batch_size = max(min(sizes), 0)
        return buffer.sleep(duration_ms)

    def _resume(self) -> None:
        self._listen_end = None
        if load_snapshot(self._stages, self._frames.writer.model_id, self._buffer.snapshot_crc):
            self._frames.writer.connect(self._link.send, self._boot_id)
            self._status.prepare()
            self.show_alarm(self._alarm_count)


def save_snapshot(stages: list[object], model_id: int) -> int:
    """Write the state of `stages` to flash, and return its checksum."""
    snapshot = b"".join(state.save(stage) for stage in stages)
    with open(_SNAPSHOT_PATH, "wb") as file:
        file.write(snapshot)
    return int(crc32(snapshot, model_id))


def load_snapshot(stages: list[object], model_id: int, checksum: int) -> bool:
    """Restore the state of `stages`. Return False if the flash has none with that checksum."""
    try:
        with open(_SNAPSHOT_PATH, "rb") as file:
            snapshot = file.read()
    except OSError:
        return False
    if crc32(snapshot, model_id) != checksum:
        return False
    stream = io.BytesIO(snapshot)
    for stage in stages:
        state.read(stage, stream)
    return True
