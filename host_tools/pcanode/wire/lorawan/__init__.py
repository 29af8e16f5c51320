"""From a LoRaWAN network server's messages to the frames that any other link would have brought."""

from pcanode.wire.lorawan.device import Device
from pcanode.wire.lorawan.files import UplinkFile, holds_uplinks
from pcanode.wire.lorawan.servers import SERVERS, Uplink, read_uplink, things_stack_json

__all__ = [
    "SERVERS",
    "Device",
    "Uplink",
    "UplinkFile",
    "holds_uplinks",
    "read_uplink",
    "things_stack_json",
]
