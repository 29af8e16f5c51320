"""One or two MCP3208 on one SPI bus. Input n is CH(n % 8) of chip n // 8, against ground."""

from array import array

import micropython
from machine import SPI, Pin
from micropython import const

from node.sources import MISSING, BaseSource

_START_SINGLE_ENDED = const(0b110)
_NULL_BIT = const(0x10)


class Source(BaseSource):
    def __init__(
        self,
        bus: int,
        bus_hz: int,
        sck: int,
        mosi: int,
        miso: int,
        cs_pins: tuple[int, ...],
        inputs: tuple[int, ...],
        oversample: int,
    ) -> None:
        self._wiring = bus, bus_hz, Pin(sck), Pin(mosi), Pin(miso)
        self._selects = tuple(Pin(number) for number in cs_pins)
        self._inputs, self._oversample = inputs, oversample
        self._request, self._answer = bytearray(3), bytearray(3)

    def start(self) -> None:
        bus, bus_hz, sck, mosi, miso = self._wiring
        for select in self._selects:
            select.init(Pin.OUT, value=1)
        miso.init(Pin.IN, Pin.PULL_UP)
        self._bus = SPI(bus, bus_hz, polarity=0, phase=0, sck=sck, mosi=mosi, miso=miso)

    @micropython.native
    def scan(self, counts: array[int]) -> None:
        request, answer, bus = self._request, self._answer, self._bus
        for c in range(len(counts)):
            line, select = self._inputs[c] & 7, self._selects[self._inputs[c] >> 3]
            request[0] = _START_SINGLE_ENDED | line >> 2
            request[1] = (line & 3) << 6
            total = 0
            for _ in range(self._oversample):
                select(0)
                bus.write_readinto(request, answer)
                select(1)
                # A chip leaves the line to the pull-up, then sends a zero. With no chip there is
                # no zero, and one without power holds the line low throughout.
                if answer[1] & _NULL_BIT or not answer[0] | answer[1] | answer[2]:
                    total = MISSING
                    break
                total += (answer[1] & 0x0F) << 8 | answer[2]
            counts[c] = total
