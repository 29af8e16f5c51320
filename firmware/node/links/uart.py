"""Frames on a UART's TX pin."""

from machine import UART, Pin

from node.links.stream import StreamLink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.frames import Frames


class Link(StreamLink):
    def __init__(
        self, frames: Frames, queue_bytes: int, uart: int, baud: int, tx: int, rx: int
    ) -> None:
        """Nothing is received, but a UART takes its default pin unless it is given `rx`."""
        port = UART(uart, baud, tx=Pin(tx), rx=Pin(rx), txbuf=256)
        super().__init__(frames, queue_bytes, port.write, port.txdone)

    def get_sleep_limit_ms(self) -> int | None:
        return None if self._is_ready() else 0  # sleep would corrupt the bytes being sent
