"""Arrays of 32-bit words. Slices would do these jobs, but they allocate."""

from array import array

import micropython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


def zeros(count: int) -> array[int]:
    return array("i", bytearray(4 * count))


def joined(rows: Iterable[Iterable[int]]) -> array[int]:
    """The rows end to end. An array that is extended by an array keeps no room to spare."""
    words = array("i")
    for row in rows:
        words.extend(array("i", row))
    return words


@micropython.viper
def copy(target: ptr32, source: ptr32, count: int) -> object:
    while count:
        count -= 1
        target[count] = source[count]


@micropython.viper
def clear(words: ptr32, count: int) -> object:
    while count:
        count -= 1
        words[count] = 0
