"""The block of consecutive samples that each stage of the pipeline fills in or reads.

`words` has one row for each sample: its readings, residuals and scores, and then the fields below.
Values are whole steps of the model's grid: a reading is round((x - MEAN) / (SCALE * GRID)).
"""

import micropython
from micropython import const

from node.words import zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Viper cannot import a constant, so a kernel that needs one of these repeats it.
READING_LIMIT = const((1 << 27) - 1)  # a reading of this size is off the scale
MISSING = const(-(1 << 29))
COUNTER_MASK = const((1 << 30) - 1)  # larger integers would be allocated

# The fields at the end of a row, from `q_index`:
Q = const(0)  # Q, in squared grid steps, is row[Q] << row[Q_SHIFT]
Q_SHIFT = const(1)
Q_FLAG = const(2)  # 1 if Q is over its limit, else 0
GAP_COUNT = const(3)  # how many readings are MISSING; the residual of each is 0
FIELD_COUNT = const(4)


class Block:
    STATE = ("seq", "uptime")

    def __init__(self, channel_count: int, component_count: int, size: int = 1) -> None:
        """`size` is the largest number of samples that the block can hold."""
        self.channel_count, self.component_count, self.size = channel_count, component_count, size
        self.q_index = 2 * channel_count + component_count
        self.row_words = self.q_index + FIELD_COUNT
        self.words = zeros(size * self.row_words)
        self.uptimes = zeros(size)  # of each sample, in milliseconds & COUNTER_MASK
        self.count = 1  # rows in use
        self.seq = 0  # the number of the sample in row 0; between blocks, of the next sample
        self.uptime = 0  # of the last sample that the pipeline has processed
        # Takes a row index and a channel. Returns MISSING, or the code of an open or short circuit.
        self.get_missing_reason: Callable[[int, int], int] = lambda index, channel: MISSING

    def get_row(self, index: int) -> memoryview:
        """Return a view of one row. It allocates, so a running node keeps the view."""
        return memoryview(self.words)[index * self.row_words : (index + 1) * self.row_words]

    @micropython.viper
    def load(self, readings: ptr32, count: int) -> object:
        """Take `count` samples from `readings`, which has `channel_count` words for each."""
        row = ptr32(self.words)
        channel_count = int(self.channel_count)
        row_bytes = 4 * int(self.row_words)
        self.count = count
        while count:
            for channel in range(channel_count):
                row[channel] = readings[channel]
            readings = ptr32(uint(readings) + 4 * channel_count)
            row = ptr32(uint(row) + row_bytes)
            count -= 1

    @micropython.viper
    def get_seq(self, index: int) -> int:
        """Return the number of the sample in a row. In bytecode the sum could allocate."""
        return (int(self.seq) + index) & COUNTER_MASK

    @micropython.viper
    def advance(self) -> object:
        """Count the rows in use as processed."""
        count = int(self.count)
        self.seq = (int(self.seq) + count) & COUNTER_MASK
        self.uptime = ptr32(self.uptimes)[count - 1]
