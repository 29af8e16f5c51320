"""DS18B20 probes on one wire, each found by its id. A count is 1/16 degC.

The stock ds18x20 driver allocates, and passes on the power-up value and a shorted line as readings.
"""

from array import array
from binascii import hexlify, unhexlify
from time import sleep_ms

from machine import Pin
from micropython import const
from onewire import OneWire

from node.sources import MISSING, BaseSource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CONVERSION_MS = const(750)
_GRACE_MS = const(500)  # some copies of the chip are slower, and would give their last value
_FAMILY = const(0x28)
_CONVERT = const(0x44)
_READ_SCRATCHPAD = const(0xBE)


class Source(BaseSource):
    def __init__(self, pin: int, ids: tuple[str, ...]) -> None:
        self._pin = pin
        self._roms = tuple(unhexlify(digits) for digits in ids)
        self._pad = bytearray(9)

    def start(self) -> None:
        self._wire: Any = OneWire(Pin(self._pin))  # its stubs have no types

    def diagnose(self) -> str:
        found = sorted(hexlify(rom).decode() for rom in self._wire.scan() if rom[0] == _FAMILY)
        return "on the wire: ids = [%s]" % ", ".join('"%s"' % rom for rom in found)

    def scan(self, counts: array[int]) -> None:
        wire = self._wire
        present = wire.reset()
        if present:
            wire.writebyte(wire.SKIP_ROM)
            wire.writebyte(_CONVERT)
            sleep_ms(_CONVERSION_MS)
            for _ in range(_GRACE_MS // 10):  # one that is still busy holds the line low
                if wire.readbit():
                    break
                sleep_ms(10)
        for c in range(len(counts)):
            counts[c] = self._temperature(self._roms[c]) if present else MISSING

    def _temperature(self, rom: bytes) -> int:
        wire, pad = self._wire, self._pad
        wire.select_rom(rom)
        wire.writebyte(_READ_SCRATCHPAD)
        wire.readinto(pad)
        # A shorted line gives zeros, whose CRC is right; five bits of the configuration are 1.
        if wire.crc8(pad) or pad[4] & 0x9F != 0x1F:
            return MISSING
        count = pad[1] << 8 | pad[0]
        if count & 0x8000:
            count -= 0x10000
        # After power-up the probe holds 85 degC with 0x0C in byte 6; a measured 85 has 0x10 there.
        if (count == 85 * 16 and pad[6] == 0x0C) or not -55 * 16 <= count <= 125 * 16:
            return MISSING
        undefined_bits = 3 - (pad[4] >> 5)  # below 12 bits of resolution
        return count >> undefined_bits << undefined_bits
