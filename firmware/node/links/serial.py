"""Frames on the port that has the REPL, usually USB."""

import sys

import micropython
from micropython import const

from node.frames.writer import ANSWER
from node.links.stream import StreamLink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.frames import Frames
    from node.pipeline import Pipeline

_AVAILABLE = const(1 << 10)

if sys.platform == "rp2":

    @micropython.viper
    def _is_ready() -> bool:
        # select.poll promises room for one byte only, and a longer write then blocks for 500 ms.
        # The buffer control register of USB endpoint 2 says whether the host took the last packet.
        return ptr32(0x50100090)[0] & _AVAILABLE == 0

elif sys.platform == "esp32":

    def _is_ready() -> bool:
        return True  # the pace of the UART decides

else:
    import select

    _poller = select.poll()
    _poller.register(sys.stdout, select.POLLOUT)

    def _is_ready() -> bool:
        for _ in _poller.ipoll(0):
            return True
        return False


class Link(StreamLink):
    def __init__(self, frames: Frames, queue_bytes: int, byte_us: int) -> None:
        # stdout itself would turn LF into CRLF.
        super().__init__(frames, queue_bytes, sys.stdout.buffer.write, _is_ready, byte_us)

    def attach(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def handle_enquiry(self) -> None:
        """Send the newest samples and the active alarms: the next frame may be minutes away."""
        pipeline = self._pipeline
        frames, block, alarms = pipeline.frames, pipeline.block, pipeline.detector.alarms
        frames.show()
        alarms.has_unsent_change |= alarms.active_count > 0
        if self.on_message:  # an empty answer announces that the node takes messages
            frames.writer.send(ANSWER, self.frame, 0, block.seq, block.uptime)
