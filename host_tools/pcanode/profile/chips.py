"""What each supported board offers. Pins are GPIO numbers."""

import math
from dataclasses import dataclass

BOOT_SECONDS = 0.4  # from an ESP32's waking out of deep sleep to main.py
_USUAL_WAKING_SECONDS = 1.2  # with loading the node


@dataclass(frozen=True)
class Currents:
    """In mA, with the radio off. docs/battery.md gives the sources."""

    awake: float = 0.0
    light_sleep: float = 0.0
    deep_sleep: float | None = None

    @property
    def deep_sleep_pays_from(self) -> float:
        """The seconds of deep sleep that save as much as waking from it costs."""
        if self.deep_sleep is None:
            return math.inf
        return _USUAL_WAKING_SECONDS * self.awake / (self.light_sleep - self.deep_sleep)


@dataclass(frozen=True)
class Board:
    name: str
    chip: str  # as MicroPython names it
    pins: tuple[int, ...] = ()  # those free for a user's wires
    input_only: tuple[int, ...] = ()
    adc: tuple[int, ...] = ()
    adc2: tuple[int, ...] = ()  # an ESP32's second converter, which its radio also uses
    linear_volts: tuple[float, float] = (0.0, 3.3)
    wifi: bool = False
    rtc_pins: tuple[int, ...] = ()  # an ESP32's outputs that it can hold through deep sleep

    @property
    def currents(self) -> Currents:
        return _CURRENTS.get(self.chip, Currents())

    @property
    def is_rp2(self) -> bool:
        return self.chip.startswith("RP2")

    @property
    def is_esp32(self) -> bool:
        return self.chip.startswith("ESP32")

    @property
    def is_unix(self) -> bool:
        return self.chip == "Unix"


def _span(first: int, last: int) -> tuple[int, ...]:
    return tuple(range(first, last + 1))


_CURRENTS = {
    "RP2040": Currents(21, 1.0),
    "RP2350": Currents(21, 1.0),
    "ESP32": Currents(44, 0.8, 0.01),
    "ESP32S3": Currents(44, 0.24, 0.008),
    "ESP32C3": Currents(23, 0.13, 0.005),
}
_PICO_ADC = (26, 27, 28)
_PICO_W_PINS = (*_span(0, 22), *_PICO_ADC)
_PICO_PINS = (*_span(0, 22), 25, *_PICO_ADC)  # 25 is the LED, and on a W the radio's

# The ESP32 lists leave out the pins of the flash, of USB and of the REPL's UART.
BOARDS = {
    board.name: board
    for board in (
        Board("pico", "RP2040", _PICO_PINS, adc=_PICO_ADC),
        Board("pico-w", "RP2040", _PICO_W_PINS, adc=_PICO_ADC, wifi=True),
        Board("pico-2", "RP2350", _PICO_PINS, adc=_PICO_ADC),
        Board("pico-2-w", "RP2350", _PICO_W_PINS, adc=_PICO_ADC, wifi=True),
        Board(
            "esp32",
            "ESP32",
            (0, 2, 4, 5, *_span(12, 19), 21, 22, 23, 25, 26, 27, *_span(32, 39)),
            input_only=_span(34, 39),
            adc=_span(32, 39),
            adc2=(0, 2, 4, 12, 13, 14, 15, 25, 26, 27),
            rtc_pins=(0, 2, 4, *_span(12, 15), 25, 26, 27, 32, 33),
            linear_volts=(0.15, 2.45),
            wifi=True,
        ),
        Board(
            "esp32-s3",
            "ESP32S3",
            (*_span(0, 18), 21, *_span(33, 42), *_span(45, 48)),
            adc=_span(1, 10),
            adc2=_span(11, 18),
            rtc_pins=_span(0, 21),
            linear_volts=(0.01, 3.1),
            wifi=True,
        ),
        Board(
            "esp32-c3",
            "ESP32C3",
            _span(0, 10),
            adc=_span(0, 4),
            rtc_pins=_span(0, 5),
            linear_volts=(0.01, 2.5),
            wifi=True,
        ),
        Board("unix", "Unix", wifi=True),
    )
}
