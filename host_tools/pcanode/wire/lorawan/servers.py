"""An uplink in the JSON of The Things Stack (version 3) and of ChirpStack (version 4)."""

import base64
import json
from datetime import UTC, datetime
from typing import Any, NamedTuple


class Server(NamedTuple):
    topic: str  # of every device's uplinks
    speaks_mqtt5: bool


SERVERS = {
    "ttn": Server("v3/+/devices/+/up", speaks_mqtt5=False),
    "chirpstack": Server("application/+/device/+/event/up", speaks_mqtt5=True),
}


class Uplink(NamedTuple):
    device: str
    address: str  # the server draws a new one at each join
    time: float  # Unix time of arrival
    port: int
    payload: bytes


def read_uplink(message: Any) -> Uplink | None:
    """None for anything else, and for an uplink without a payload: it has no port."""
    try:
        if "uplink_message" in message:
            ids, uplink = message["end_device_ids"], message["uplink_message"]
            time = uplink.get("received_at") or message["received_at"]
            fields = ids["device_id"], ids.get("dev_addr"), uplink["f_port"], uplink["frm_payload"]
        else:
            time, device = message["time"], message["deviceInfo"]["devEui"]
            fields = device, message.get("devAddr"), message["fPort"], message["data"]
        device, address, port, payload = fields
        seconds = datetime.fromisoformat(time).timestamp()
        return Uplink(str(device), str(address), seconds, int(port), base64.b64decode(payload))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        return None


def things_stack_json(uplink: Uplink, counter: int) -> str:
    time = datetime.fromtimestamp(uplink.time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    payload = base64.b64encode(uplink.payload).decode()
    content = {"f_port": uplink.port, "f_cnt": counter, "frm_payload": payload, "received_at": time}
    return json.dumps(
        {
            "end_device_ids": {"device_id": uplink.device, "dev_addr": uplink.address},
            "received_at": time,
            "uplink_message": {key: value for key, value in content.items() if value},  # as it does
        }
    )
