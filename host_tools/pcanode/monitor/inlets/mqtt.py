"""What the inlets that subscribe to a broker share: a session, batches and coming back."""

import time
from collections.abc import Sequence
from contextlib import suppress

from paho.mqtt.client import MQTTMessage

from pcanode.errors import UserError
from pcanode.monitor.receiver import Receiver
from pcanode.mqtt.broker import LARGEST_PACKET, Broker, Connection

_BATCH_S = 0.25  # the longest that a message waits for its commit
_SMALLEST_WINDOW = 10  # a broker that pauses after so many may be waiting for our answer
_LULL_S = 0.02
_RETRY_S = 1.0


class MqttInlet:
    """The broker does not hear of a message before it is stored."""

    def __init__(
        self, broker: Broker, receiver: Receiver, filters: Sequence[str], mqtt5: bool = True
    ) -> None:
        """Raises UserError if the broker is absent or refuses."""
        self.trouble = ""
        self._broker, self._receiver, self._filters = broker, receiver, filters
        self._owed: list[tuple[int, int]] = []
        self._last_message = 0.0
        store = receiver.store
        session = f"pcanode-{store.setting('identity')}"
        self._connection = Connection(broker, self._take, session, mqtt5)
        self._connection.open(filters)
        # The broker remembers what an earlier run with this database asked for.
        if outdated := set(store.setting("subscriptions").split()) - set(filters):
            self._connection.client.unsubscribe(sorted(outdated))
        store.set_setting("subscriptions", " ".join(filters))

    def read(self) -> None:
        if self.trouble:
            self._reconnect()
            return
        start = self._last_message = time.monotonic()
        while (now := time.monotonic()) - start < _BATCH_S:
            held_up = len(self._owed) >= _SMALLEST_WINDOW
            if held_up and now - self._last_message >= _LULL_S:
                return
            if not self._connection.step(_LULL_S if held_up else _BATCH_S - (now - start)):
                self.trouble = f"lost the broker {self._broker}; trying again"
                self._receiver.forget_presence()
                return

    def confirm(self) -> None:
        owed, self._owed = self._owed, []
        if not self.trouble:  # or else they will come again, and be known
            for message_id, quality in owed:
                self._connection.client.ack(message_id, quality)

    def close(self) -> None:
        self._connection.close()

    def _route(self, topic: str, payload: bytes, fresh: bool) -> None:
        """Take a message. One that the broker had retained is not `fresh`."""
        raise NotImplementedError

    def _reconnect(self) -> None:
        time.sleep(_RETRY_S)
        try:
            self._connection.open(self._filters)
        except UserError as error:
            self.trouble = str(error)
        else:
            self.trouble = ""

    def _take(self, message: MQTTMessage) -> None:
        self._last_message = time.monotonic()
        self._owed.append((message.mid, message.qos))
        if len(message.payload) <= LARGEST_PACKET:
            with suppress(UnicodeDecodeError):
                self._route(message.topic, bytes(message.payload), fresh=not message.retain)
