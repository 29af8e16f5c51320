"""Joining Wi-Fi, and setting the clock that certificates are checked against."""

import sys
import time

import machine
import network
import ntptime
from micropython import const

from node.links import LinkError

_JOIN_SECONDS = const(20)


class Wifi:
    def __init__(
        self, ssid: str, password: str, deployed: tuple[int, ...], time_server: str
    ) -> None:
        """`deployed` is a UTC year, month, day, hour, minute and second."""
        self._login = ssid, password
        self._deployed, self._time_server = deployed, time_server

    def switch_on(self) -> None:
        self._station = network.WLAN(network.STA_IF)
        self._station.active(True)

    def switch_off(self) -> None:
        self._station.active(False)
        if sys.platform == "rp2":  # its radio is a chip of its own, which only this powers down
            self._station.deinit()  # type: ignore[attr-defined]

    def join(self) -> None:
        station = self._station
        if station.isconnected():
            return
        station.disconnect()  # an ESP32 refuses to connect while it is still trying
        station.connect(*self._login)
        for _ in range(_JOIN_SECONDS * 10):
            if station.isconnected():
                return
            time.sleep_ms(100)
        if station.status() == network.STAT_NO_AP_FOUND:
            raise LinkError("the Wi-Fi network is not in reach on 2.4 GHz: check PCANODE_WIFI_SSID")
        raise LinkError("cannot join Wi-Fi: check PCANODE_WIFI_PASSWORD")

    def set_clock(self) -> None:
        # A board wakes up years in the past, before any certificate was valid.
        if time.gmtime()[:6] < self._deployed:
            year, month, day, hour, minute, second = self._deployed
            machine.RTC().datetime((year, month, day, 0, hour, minute, second, 0))
        if self._time_server:
            ntptime.host = self._time_server
            try:
                ntptime.settime()
            except OSError:
                pass  # the day of the deploy may still do
