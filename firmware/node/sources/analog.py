"""The chip's own ADC pins, each with or without a multiplexer, through `machine`."""

from array import array
from time import sleep_us

import micropython
from machine import ADC, Pin
from micropython import const

from node.sources import MISSING, BaseSource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MICROVOLT_SHIFT = const(8)  # an ESP32 count is 256 uV, a third of the converter's step


class Source(BaseSource):
    def __init__(
        self,
        adc_pins: tuple[int, ...],
        select_pins: tuple[int, ...],
        inputs: tuple[int, ...],
        settle_us: int,
        oversample: int,
        microvolts: bool,
    ) -> None:
        """An input's low bits go to the select pins, and the rest choose the ADC pin."""
        self._select = tuple(Pin(number) for number in select_pins)
        self._inputs, self._settle_us, self._oversample = inputs, settle_us, oversample
        self._microvolts = microvolts
        if microvolts:  # an ESP32, which corrects them by its factory calibration
            converters = (ADC(Pin(number), atten=ADC.ATTN_11DB) for number in adc_pins)
            self._readers = tuple(adc.read_uv for adc in converters)  # type: ignore[attr-defined]
        else:
            self._readers = tuple(ADC(Pin(number)).read_u16 for number in adc_pins)

    def start(self) -> None:
        for pin in self._select:
            pin.init(Pin.OUT, value=0)

    @micropython.native
    def scan(self, counts: array[int]) -> None:
        inputs, select, bits = self._inputs, self._select, len(self._select)
        levels = inputs[0] ^ 0xFF
        for c in range(len(inputs)):
            changed, levels = levels ^ inputs[c], inputs[c]
            for bit in range(bits):
                if (changed >> bit) & 1:
                    select[bit]((levels >> bit) & 1)
            if self._settle_us:
                sleep_us(self._settle_us)
            counts[c] = self._convert(self._readers[levels >> bits])

    @micropython.native
    def _convert(self, read: Callable[[], int]) -> int:
        total, microvolts = 0, self._microvolts
        try:
            for _ in range(self._oversample):
                total += read() if microvolts else read() >> 4
        except OSError:  # the radio holds an ESP32's ADC2; newer ports read 0 V then
            return MISSING
        return total >> _MICROVOLT_SHIFT if microvolts else total
