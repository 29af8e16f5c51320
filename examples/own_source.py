"""A source of your own: four SHT31 humidity sensors behind a TCA9548A I2C switch."""

from time import sleep_ms

from machine import I2C, Pin


class Humidity:
    def __init__(self) -> None:
        self.bus = I2C(0, sda=Pin(4), scl=Pin(5))

    def read(self) -> list[float | None]:
        """One number for each channel of the profile, or None where there is no reading."""
        return [self.percent(branch) for branch in range(4)]

    def percent(self, branch: int) -> float | None:
        try:
            self.bus.writeto(0x70, bytes([1 << branch]))
            self.bus.writeto(0x44, b"\x24\x00")  # one measurement, which takes up to 15 ms
            sleep_ms(16)
            answer = self.bus.readfrom(0x44, 6)
        except OSError:
            return None
        return 100 * (answer[3] << 8 | answer[4]) / 65535
