"""How long an uplink is on the air, and how long all of them were in the last day."""

from micropython import const

from node.words import zeros

_OVERHEAD_BYTES = const(13)  # LoRaWAN's own header, port and integrity code
_HOUR_MS = const(3_600_000)
_HOURS = const(25)  # the present one and 24 whole ones, so that no day is ever short-counted


def airtime_ms(payload_bytes: int, spreading_factor: int) -> int:
    """By Semtech's formula, at 125 kHz with a code rate of 4/5. Wider channels take less."""
    bits = 8 * (payload_bytes + _OVERHEAD_BYTES) - 4 * spreading_factor + 44
    bits_a_block = 4 * (spreading_factor - 2 * (spreading_factor >= 11))
    quarter_symbols = 49 + 4 * (8 + 5 * -(-bits // bits_a_block))  # the preamble has 12.25 symbols
    return -(-(quarter_symbols << spreading_factor) // 500)


class AirtimeHistory:
    STATE = ("_hours", "_hour", "_into_hour_ms")

    def __init__(self) -> None:
        self._hours = zeros(_HOURS)
        self._hour = self._into_hour_ms = 0

    def get_daily_ms(self) -> int:
        return sum(self._hours)

    def get_hourly_ms(self) -> int:
        """Return the sum of this hour and the one before: an upper bound for the last 60 min."""
        return self._hours[self._hour] + self._hours[self._hour - 1]

    def add(self, milliseconds: int) -> None:
        self._hours[self._hour] += milliseconds

    def advance(self, milliseconds: int) -> None:
        self._into_hour_ms += milliseconds
        while self._into_hour_ms >= _HOUR_MS:
            self._into_hour_ms -= _HOUR_MS
            self._hour = (self._hour + 1) % _HOURS
            self._hours[self._hour] = 0
