"""The base class of the tests that compare a channel with the others."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.alarms.alarms import Alarms
    from node.block import Block


class ResidualTest:
    """By itself it tests nothing, which is what a model without components needs."""

    STATE: tuple[str, ...] = ()

    def __init__(self, integers: Any, block: Block, engine: Any, alarms: Alarms) -> None:
        self._block, self._alarms = block, alarms
        self.persistent_buffers: list[Any] = []  # kept in flash, with the alarms

    def process(self, start: int, stop: int, seq: int) -> int:
        """Test rows until `stop`, or through the first that changes an alarm. Return that end.

        `seq` is the sample number of row `start`.
        """
        return stop

    def release(self, channel: int) -> None:
        """End the alarm that a reading test had raised on `channel`."""
        self._alarms.clear(channel)

    def synchronise(self) -> None:
        """Update what is derived from the set of active alarms, which has changed."""

    def resume(self) -> None:
        """Continue with alarms that were restored, or that another model had raised."""

    def acknowledge(self, channel: int) -> None:
        self._alarms.mute(channel)
