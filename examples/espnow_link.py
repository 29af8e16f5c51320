"""A link of your own: each frame is one ESP-NOW message. espnow_gateway.py receives them."""

import espnow
import network

GATEWAY = b"\x02\x00\x00\x00\x00\x01"  # put the address that your gateway prints here


class EspNow:
    def __init__(self) -> None:
        network.WLAN(network.STA_IF).active(True)
        self.radio = espnow.ESPNow()
        self.radio.active(True)
        self.radio.add_peer(GATEWAY)

    def send(self, frame: bytes) -> bool:
        """False, or an OSError, keeps the frame for another try."""
        return self.radio.send(GATEWAY, frame)
