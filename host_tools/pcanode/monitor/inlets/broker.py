"""Frames from the broker. Neither it nor a node hears of a message before it is stored."""

from collections import defaultdict
from collections.abc import Sequence

from pcanode.monitor.inlets.mqtt import MqttInlet
from pcanode.monitor.receiver import Receiver
from pcanode.mqtt import topics
from pcanode.mqtt.broker import Broker

_LEAVES = (topics.FRAMES, topics.PRESENCE, topics.MODEL, f"{topics.ACKS}/+")


class BrokerInlet(MqttInlet):
    def __init__(self, broker: Broker, receiver: Receiver, nodes: Sequence[str] = ()) -> None:
        """Follows `nodes`, or all."""
        self.name = f"{broker}/{broker.prefix}"
        self._wanted = frozenset(nodes)
        self._tickets: defaultdict[str, list[bytes]] = defaultdict(list)
        self._last_ack = 0  # that was sent on this connection
        filters = [broker.topic(node, leaf) for node in nodes or ["+"] for leaf in _LEAVES]
        super().__init__(broker, receiver, filters)

    def confirm(self) -> None:
        super().confirm()
        tickets, self._tickets = self._tickets, defaultdict(list)
        if self.trouble:
            return
        client = self._connection.client
        for node, stored in tickets.items():
            for start in range(0, len(stored), topics.TICKETS_A_RECEIPT):
                receipt = b"".join(stored[start : start + topics.TICKETS_A_RECEIPT])
                client.publish(self._broker.topic(node, topics.RECEIPTS), receipt)
        for ack in self._receiver.store.verdicts.undelivered(after=self._last_ack):
            topic = self._broker.topic(ack.node, f"{topics.ACKS}/{ack.token}")
            client.publish(topic, ack.request, retain=True)
            self._last_ack = ack.id

    def send(self, node: str, message: bytes) -> None:
        """It waits at the broker for a node that is away. An empty one withdraws it."""
        if not self.trouble:  # else it is sent again
            self._connection.client.publish(
                self._broker.topic(node, topics.UPDATE), message, 1, True
            )

    def _reconnect(self) -> None:
        super()._reconnect()
        self._last_ack = 0  # the broker may have lost what it retained

    def _route(self, topic: str, payload: bytes, fresh: bool) -> None:
        node, _, leaf = topic.removeprefix(f"{self._broker.prefix}/").partition("/")
        if self._wanted and node not in self._wanted:
            return
        if leaf == topics.PRESENCE:
            self._receiver.take_presence(node, payload, fresh)
        elif leaf == topics.FRAMES:
            ticket, frames = topics.split_ticket(payload)
            if self._receiver.take_message(node, frames) and ticket:
                self._tickets[node].append(ticket)
        elif leaf == topics.MODEL:
            if self._receiver.on_model:
                self._receiver.on_model(node, payload)
        elif not payload:
            self._receiver.take_delivery(node, leaf.removeprefix(f"{topics.ACKS}/"))
