"""The main.py of a second ESP32, which passes ESP-NOW frames to `pcanode monitor` over USB."""

import sys

import espnow
import network

station = network.WLAN(network.STA_IF)
station.active(True)
print("GATEWAY =", station.config("mac"))
radio = espnow.ESPNow()
radio.active(True)
for _sender, frame in radio:
    if frame:
        sys.stdout.buffer.write(frame)
