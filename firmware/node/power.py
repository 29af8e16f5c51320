"""Sensors that have power only while they are read, and the battery's voltage."""

import sys
from time import sleep_us

from machine import ADC, Pin
from micropython import const

from node.sources import BaseSource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

_CONVERSIONS = const(16)


class SwitchedSource(BaseSource):
    """Powers the sensors of `source` only while it is in use."""

    def __init__(self, source: BaseSource, pin: int, on_level: int, settle_us: int) -> None:
        self._source, self.error_bounds = source, source.error_bounds
        self._pin, self._on_level, self._settle_us = Pin(pin), on_level, settle_us
        self._is_started = False

    def __enter__(self) -> None:
        self._pin.init(Pin.OUT, value=self._on_level)
        sleep_us(self._settle_us)
        if not self._is_started:  # here, so that a wake waits for the sensors only once
            self._source.start()
            self._is_started = True

    def __exit__(self, _type: object, _error: object, _traceback: object) -> None:
        self._pin(1 - self._on_level)

    def scan(self, counts: array[int]) -> None:
        with self:
            self._source.scan(counts)

    def diagnose(self) -> str:
        with self:
            return self._source.diagnose()


class Battery:
    STATE = ("is_low",)

    def __init__(self, pin: int, divider: float, low_mv: int) -> None:
        """The battery has `divider` times the voltage of the pin."""
        self._pin, self._divider, self._low_mv = pin, divider, low_mv
        self.is_low = False

    def read(self) -> int:
        """Millivolts."""
        if sys.platform == "esp32":
            convert = ADC(Pin(self._pin), atten=ADC.ATTN_11DB).read_uv  # type: ignore[attr-defined]
            millivolts_a_count = 0.001
        else:
            convert, millivolts_a_count = ADC(Pin(self._pin)).read_u16, 3300 / 65535
        count = sum(convert() for _ in range(_CONVERSIONS)) / _CONVERSIONS
        millivolts = min(round(count * millivolts_a_count * self._divider), 0x7FFF)
        # A cell recovers a little on a warm day, which must not end the warning.
        self.is_low = millivolts < self._low_mv * (1.05 if self.is_low else 1)
        return millivolts  # type: ignore[no-any-return]
