"""A replay on a LoRaWAN link that is never short of airtime. `frames` gets a record an uplink."""

import struct

from node.frames.status import Status, samples_between
from node.frames.uplinks import Uplinks
from sim.replay import Replay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RECORD = "<IBBB"  # the row after which it left, the boot, the port and the length; then the payload


class UplinkReplay(Replay):
    def __init__(self, limit: int, batch: int, period: float, *settings: Any) -> None:
        """The link acts after each sample, so the blocks must have one."""
        self._limit, self._batch, self._period = limit, batch, period
        super().__init__(*settings)

    def _boot(self, boot_id: int) -> None:
        super()._boot(boot_id)
        frames = self._pipeline.frames
        self._boot_id, self._status = boot_id, Status(frames.writer, "")
        self._status_every = samples_between(self._period, frames.batch) or 1
        self._uplinks = Uplinks(frames, self._limit, queue_bytes=1 << 16)
        frames.writer.connect(self._uplinks.send, boot_id)

    def _process(self, count: int) -> None:
        block = self._pipeline.block
        seq = block.seq
        super()._process(count)
        if not seq % self._status_every:
            self._status.send(block, 0, 0)
        self._uplinks.end_batch(self._batch if seq else 1)
        self._transmit()

    def _close(self) -> None:
        self._transmit()
        super()._close()

    def _transmit(self) -> None:
        while uplink := self._uplinks.peek(is_prompt=True):
            port, payload = uplink
            head = struct.pack(RECORD, self._row - 1, self._boot_id, port, len(payload))
            self._frames.write(head + payload)
            self._uplinks.sent()
