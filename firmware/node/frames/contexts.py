"""The context of a correction: the size to expect of it, going by the corrections before it.

Each row has a running size of its own, and all rows share another, the cross size.
"""

import micropython
from micropython import const

from node.words import joined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

AFTER_UNKNOWN = const(20)  # the context after those of the expected sizes
SIZE_CAP = const(1023)  # a larger correction counts as this in the running sizes
OWN_SHIFT = const(5)  # these two give the running sizes 9 fraction bits
CROSS_SHIFT = const(7)
CROSS_WEIGHT_BITS = const(6)

_MISSING = const(-(1 << 29))
_MAX_CONTEXT = const(AFTER_UNKNOWN - 1)

_BIT_LENGTHS = bytes([0] + [len(bin(number)) - len("0b") for number in range(1, 256)])

# A table of mixes has the number of rows, a record for each, and a 0:
_IS_RECORD = const(0)
_BASE = const(1)
_OWN_WEIGHT = const(2)
_CROSS_WEIGHT = const(3)
_WORDS = const(4)

# A symbol:
_CORRECTION = const(0)
_CONTEXT = const(1)


def pack_mixes(mixes: list[list[int]]) -> array[int]:
    return joined([[len(mixes)]] + [[1] + mix for mix in mixes] + [[0]])


@micropython.viper
def find_contexts(record: ptr32, symbol: ptr32, sizes: ptr32, count: int) -> object:
    """Give each symbol of `count` samples the bit length of its expected size, as its context.

    `sizes` has each row's running size, inverted after an unknown value, and then the cross size.
    """
    bit_lengths = ptr8(_BIT_LENGTHS)
    row_count = record[0]
    records = ptr32(uint(record) + 4)
    cross = sizes[row_count]
    while count:
        record = records
        own_size = sizes
        while record[_IS_RECORD]:
            own = own_size[0]
            if own >> 31:
                own ^= -1
                symbol[_CONTEXT] = AFTER_UNKNOWN
            else:
                size = (record[_CROSS_WEIGHT] * cross >> CROSS_WEIGHT_BITS) + own + record[_BASE]
                if not size >> 8:
                    symbol[_CONTEXT] = bit_lengths[size]
                elif not size >> 16:
                    symbol[_CONTEXT] = bit_lengths[size >> 8] + 8
                elif not size >> _MAX_CONTEXT:
                    symbol[_CONTEXT] = bit_lengths[size >> 16] + 16
                else:
                    symbol[_CONTEXT] = _MAX_CONTEXT
            cross = cross * 3 >> 2
            own_size[0] = own * 3 >> 2
            if symbol[_CORRECTION]:
                size = symbol[_CORRECTION]
                if size - _MISSING:
                    size = ((size >> 31) | 1) * size
                    if (SIZE_CAP - size) >> 31:
                        size = SIZE_CAP
                    own_size[0] = (record[_OWN_WEIGHT] * size << OWN_SHIFT) + own_size[0]
                    if record[_CROSS_WEIGHT]:
                        cross = (size << CROSS_SHIFT) + cross
                else:
                    own_size[0] = own_size[0] ^ -1
            own_size = ptr32(uint(own_size) + 4)
            record = ptr32(uint(record) + 4 * _WORDS)
            symbol = ptr32(uint(symbol) + 8)
        count -= 1
    sizes[row_count] = cross
