"""Up to four ADS1115 on one I2C bus. Input n is AIN(n % 4) of chip n // 4, against ground."""

from array import array
from time import sleep_ms, sleep_us, ticks_diff, ticks_us

from machine import I2C, Pin
from micropython import const

from node.sources import MISSING, BaseSource

_CONVERSION = const(0)
_CONFIG = const(1)
_START = const(0x8000)  # when read, the same bit says that the chip is idle
_AIN0 = const(4)  # the first single-ended setting of the input multiplexer


class Source(BaseSource):
    def __init__(
        self,
        bus: int,
        bus_hz: int,
        sda: int,
        scl: int,
        addresses: tuple[int, ...],
        inputs: tuple[int, ...],
        setup: int,
        conversion_us: int,
    ) -> None:
        """`setup` has the configuration register's gain, mode, rate and comparator fields."""
        self._wiring = bus, bus_hz, sda, scl
        self._addresses, self._inputs = addresses, inputs
        self._setup, self._conversion_us = setup, conversion_us
        self._word = bytearray(2)

    def start(self) -> None:
        bus, bus_hz, sda, scl = self._wiring
        # With the default time-out: an ESP32 rounds one under 10 ms down to none at all.
        self._bus = I2C(bus, sda=Pin(sda), scl=Pin(scl), freq=bus_hz)

    def diagnose(self) -> str:
        found = ", ".join("0x%02X" % address for address in self._bus.scan())
        return "on the I2C bus: addresses = [%s]" % found

    def scan(self, counts: array[int]) -> None:
        inputs, addresses = self._inputs, self._addresses
        # The chips convert side by side, one input at a time.
        for line in range(4):
            config = _START | (_AIN0 + line) << 12 | self._setup
            started = False
            for c in range(len(inputs)):
                if inputs[c] & 3 == line:
                    counts[c] = self._begin(addresses[inputs[c] >> 2], config)
                    started = True
            if started:
                sleep_ms(self._conversion_us // 1000)
                sleep_us(self._conversion_us % 1000)
            for c in range(len(inputs)):
                if inputs[c] & 3 == line and counts[c] != MISSING:
                    counts[c] = self._finish(addresses[inputs[c] >> 2], config)

    def _begin(self, address: int, config: int) -> int:
        self._word[0] = config >> 8
        self._word[1] = config & 0xFF
        try:
            self._bus.writeto_mem(address, _CONFIG, self._word)
        except OSError:
            return MISSING
        return 0

    def _finish(self, address: int, config: int) -> int:
        start = ticks_us()
        timeout_us = self._conversion_us // 2 + 500  # the chip's clock is good to 10 %
        try:
            # Asking for the whole word back also catches a chip that lost power and reads zero.
            is_late = False
            while self._register(address, _CONFIG) != config:
                if is_late:  # it was asked once more, in case another thread took the time
                    return MISSING
                is_late = ticks_diff(ticks_us(), start) > timeout_us
            code = self._register(address, _CONVERSION)
        except OSError:
            return MISSING
        if code == 0x7FFF or code == 0x8000:  # clipped
            return MISSING
        return code - 0x10000 if code & 0x8000 else code

    def _register(self, address: int, register: int) -> int:
        self._bus.readfrom_mem_into(address, register, self._word)
        return self._word[0] << 8 | self._word[1]
