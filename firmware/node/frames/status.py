"""Status frames: what the node has lost since it booted, why it booted, and its battery."""

from struct import pack_into

from micropython import const

from node.frames.writer import BATTERY_STATUS, STATUS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.block import Block
    from node.frames.writer import Writer
    from node.power import Battery

_LEAST_SECONDS = const(5)
_LEAST_FRAMES = const(16)
_MOST_SECONDS = const(3 * 86_400)  # a battery that is low has weeks left, not months


def samples_between(period: float, batch: int) -> int:
    """From one status frame to the next."""
    least = max(_LEAST_SECONDS / period, _LEAST_FRAMES * batch)
    return round(min(least, _MOST_SECONDS / period))


class Status:
    STATE = ("_battery", "_reason")

    def __init__(self, writer: Writer, restart_reason: str, battery: Battery | None = None) -> None:
        self._writer, self._battery = writer, battery
        self._reason = restart_reason.encode()
        self.prepare()

    def prepare(self) -> None:
        """Call this again once STATE has been put back."""
        numbers = bytes(10 if self._battery else 8)
        self._payload = bytearray((numbers + self._reason)[: self._writer.payload_limit])

    def send(self, block: Block, overruns: int, dropped: int) -> None:
        payload, kind = self._payload, STATUS
        if battery := self._battery:
            kind = BATTERY_STATUS
            pack_into("<HII", payload, 0, battery.read() << 1 | battery.is_low, overruns, dropped)
        else:
            pack_into("<II", payload, 0, overruns, dropped)
        self._writer.send(kind, payload, len(payload), block.seq, block.uptime)
