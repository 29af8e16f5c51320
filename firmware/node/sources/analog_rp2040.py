"""The RP2040's ADC pins and multiplexers through its registers, several times faster.

Four of its codes are some 8.5 counts too wide (erratum E11), so a code is moved up by that for each
one below it. The datasheet names 512, 1536, 2560 and 3584; measured chips show the codes before
those. Both stand for the middle of the gap here.
"""

from array import array

import micropython
from machine import ADC, Pin
from micropython import const

from node.block import MISSING
from node.sources import BaseSource

# Registers, as words from the base of the ADC, the SIO and the timer, and the bits of the ADC's CS.
_CS = const(0)
_RESULT = const(1)
_GPIO_OUT = const(4)
_GPIO_OUT_XOR = const(7)
_MICROSECONDS = const(10)  # TIMERAWL
_ENABLE = const(1)
_START_ONCE = const(1 << 2)
_READY = const(1 << 8)
_ERROR = const(1 << 9)
_INPUT_SHIFT = const(12)
_FIRST_ADC_PIN = const(26)

_GAPS = (498, 1531, 2563, 3596)  # the counts that the wide codes become,
_GAP_ERROR = const(5)  # and how wrong those can be

# The plan of a scan starts with:
_SELECT_MASK = const(0)  # the select pins, as bits of the GPIO register
_SETTLE_US = const(1)
_OVERSAMPLE = const(2)
_FAILED = const(3)  # what a failed conversion counts as
_RECORDS = const(4)
# and has a record for each channel. A last one converts nothing, and lets the first one settle:
_LEVELS = const(0)  # of the select pins
_CONTROL = const(1)  # for the ADC's CS
_WORDS = const(2)


class Source(BaseSource):
    def __init__(
        self,
        adc_pins: tuple[int, ...],
        select_pins: tuple[int, ...],
        inputs: tuple[int, ...],
        settle_us: int,
        oversample: int,
    ) -> None:
        """An input's low bits go to the select pins, and the rest choose the ADC pin."""
        self._select_pins = select_pins
        plan = [sum(1 << pin for pin in select_pins), settle_us, oversample, MISSING]
        for number in inputs:
            converter = adc_pins[number >> len(select_pins)] - _FIRST_ADC_PIN
            levels = sum((number >> bit & 1) << pin for bit, pin in enumerate(select_pins))
            plan += [levels, converter << _INPUT_SHIFT | _ENABLE]
        self._plan = array("i", plan + [plan[_RECORDS + _LEVELS], 0])
        self.error_bounds = tuple((count * oversample, _GAP_ERROR * oversample) for count in _GAPS)
        for pin in adc_pins:
            ADC(Pin(pin))

    def start(self) -> None:
        for number in self._select_pins:
            Pin(number, Pin.OUT, value=0)

    @micropython.viper
    def scan(self, counts: ptr32) -> object:
        plan = ptr32(self._plan)
        record = ptr32(uint(plan) + 4 * _RECORDS)
        adc = ptr32(0x4004C000)
        sio = ptr32(0xD0000000)
        timer = ptr32(0x40054000)
        while True:
            change = (sio[_GPIO_OUT] ^ record[_LEVELS]) & plan[_SELECT_MASK]
            sio[_GPIO_OUT_XOR] = change
            control = record[_CONTROL]
            if not control:
                break
            adc[_CS] = control
            if plan[_SETTLE_US] and change:
                switched = timer[_MICROSECONDS]
                while (timer[_MICROSECONDS] - switched) & 0xFFFF < plan[_SETTLE_US]:
                    pass
            adc[_CS] = control | _START_ONCE
            # A conversion takes 250 cycles, in which the rest is done.
            count = counts
            counts = ptr32(uint(counts) + 4)
            record = ptr32(uint(record) + 4 * _WORDS)
            count[0] = errors = 0
            repeats = plan[_OVERSAMPLE] - 1
            while True:
                while not adc[_CS] & _READY:
                    pass
                errors = adc[_CS] | errors
                code = adc[_RESULT]
                half_gaps = ((code + 513) >> 10) + ((code + 511) >> 10)
                count[0] = ((17 * half_gaps + 2) >> 2) - 17 + code + count[0]
                if not repeats:
                    break
                adc[_CS] = control | _START_ONCE
                repeats -= 1
            if errors & _ERROR:
                count[0] = plan[_FAILED]
