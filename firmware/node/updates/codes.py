"""The result codes in a node's answers. docs/wire-format.md lists them."""

from micropython import const

DONE = const(0)
FORGED = const(1)
REPLAYED = const(2)
TOO_LARGE = const(3)
DAMAGED = const(4)
INVALID_MODEL = const(5)
TOO_SLOW = const(6)
NO_RAM = const(7)
NO_FLASH = const(8)
WRONG_RESULT = const(9)


class RefusedError(Exception):
    """Its arguments are the result code and, optionally, a detail as text."""
