"""Uplinks from a LoRaWAN network server's MQTT. The receiver gets ordinary frames."""

import json
from collections.abc import Sequence

from pcanode.monitor.inlets.mqtt import MqttInlet
from pcanode.monitor.receiver import Receiver
from pcanode.mqtt.broker import Broker
from pcanode.wire.lorawan import SERVERS, Device, read_uplink

_PATIENCE = 4  # messages of no known model, before the user is told


class LorawanInlet(MqttInlet):
    def __init__(
        self, broker: Broker, receiver: Receiver, server: str, nodes: Sequence[str] = ()
    ) -> None:
        """Follows `nodes`, or all."""
        self.name = f"{broker} ({server})"
        self._wanted = frozenset(node.lower() for node in nodes)
        super().__init__(broker, receiver, [SERVERS[server].topic], SERVERS[server].speaks_mqtt5)

    def _route(self, topic: str, payload: bytes, fresh: bool) -> None:
        receiver, store = self._receiver, self._receiver.store
        try:
            uplink = read_uplink(json.loads(payload))
        except (ValueError, RecursionError):
            receiver.warn("the network server's messages are not JSON; set its integration to that")
            return
        if not uplink or (self._wanted and uplink.device.lower() not in self._wanted):
            return
        # It is committed with the frames, so a monitor that starts again goes on where it was.
        key = f"lorawan {uplink.device}"
        device = Device.loads(saved) if (saved := store.setting(key)) else Device()
        receiver.take_frames(uplink.device, device.take(uplink, store))
        store.set_setting(key, device.dumps())
        if device.is_identified and device.held:
            receiver.warn(
                f"{uplink.device} runs model {device.model_id:08x}, and its uplinks wait until "
                "you give that model.py to the monitor"
            )
        elif len(device.held) >= _PATIENCE:
            receiver.warn(
                f"the uplinks of {uplink.device} are of no model here: give its model.py to the "
                "monitor or, if it is another kind of device, name your nodes with --node"
            )
