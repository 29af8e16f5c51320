"""Sensor drivers, which give raw counts. Each module has a class `Source(BaseSource)`."""

# As in node.block, which the short path of a wake from deep sleep does not load.
READING_LIMIT = (1 << 27) - 1
MISSING = -(1 << 29)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Generator

    from node.block import Block


class BaseSource:
    """The interface of a driver. Its constructor must drive no pin; `start` does that."""

    # Pairs of a count at which the converter is known to be inaccurate, and its error in counts.
    error_bounds: tuple[tuple[int, int], ...] = ()

    def start(self) -> None:
        """Configure the pins and the bus. It is called before the first scan."""

    def scan(self, counts: array[int]) -> object:
        """Write each channel's count: less than READING_LIMIT in magnitude, or MISSING."""
        raise NotImplementedError

    def run_clock(
        self, block: Block, period_ns: int, idle: Callable[[], object]
    ) -> Generator[int, None, None]:
        """Yield whenever `scan` is due, with the number of samples skipped since the last time.

        It sets the block's count and uptimes first. `idle` is called while waiting, and soon again
        if it returns true. Only a source that scans in the background overrides this; its `scan`
        then writes `block.count` scans, one after another.
        """
        from node.pace import run_timer

        return run_timer(block, period_ns, idle)

    def diagnose(self) -> str:
        """Return the devices on the bus or the last read error, for `pcanode doctor`; or ""."""
        return ""
