"""Gives a running node a model, through the broker."""

import time
from contextlib import suppress

from paho.mqtt.client import MQTTMessage

from pcanode import wire
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.mqtt import topics
from pcanode.mqtt.broker import Broker, Connection, UnreachableError
from pcanode.text import Say
from pcanode.updates import keys, talks
from pcanode.updates.exchange import Answer, Exchange

_PRESENCE_S = 5.0
_QUIET_S = 10.0


def deploy(model: Model, broker: Broker, node: str, any_rate: bool, say: Say) -> None:
    """Waits for a node that is away. Run again after a Ctrl-C, it goes on where it was."""
    secret, line = keys.require(), _Line(broker, topics.node_name(node))

    def talk() -> talks.Talk[None]:
        greeting = yield from talks.greet()
        talks.require_suitable(greeting.description, model, any_rate)
        say(f"Found {node}; sending model {model.model_id:08x}")
        line.publish(topics.MODEL, keys.seal(secret, model))  # or a monitor could not read it
        yield from talks.install(secret, node, greeting, model, learns=False)

    try:
        line.wait_for_node()
        line.carry(talk(), say)
    except talks.RefusedError as refusal:
        raise UserError(f"{node} keeps its model, and refused this one: {refusal}") from None
    finally:
        line.close()
    say(f"Deployed model {model.model_id:08x} to {node}: the node has accepted it.")


class _Line:
    def __init__(self, broker: Broker, node: str) -> None:
        self._broker, self._node = broker, node
        self._topics = [broker.topic(node, leaf) for leaf in (topics.FRAMES, topics.PRESENCE)]
        self._is_known = False
        self._answers: list[Answer] = []
        self._connection = Connection(broker, self._take)
        self._connection.open(self._topics)

    def wait_for_node(self) -> None:
        deadline = time.monotonic() + _PRESENCE_S
        while not self._is_known:
            if time.monotonic() > deadline:
                raise UserError(
                    f"{self._broker} knows no node {self._node!r} under {self._broker.prefix}/; "
                    "`pcanode monitor` shows the names"
                )
            self._step()

    def carry(self, talk: talks.Talk[None], say: Say) -> None:
        exchange = Exchange(talk, lambda message: self.publish(topics.UPDATE, message, retain=True))
        quiet_until: float | None = time.monotonic() + _QUIET_S
        try:
            while not exchange.results:
                self._step()
                exchange.repeat_if_due()
                while self._answers:
                    exchange.hear(self._answers.pop(0))
                    quiet_until = quiet_until and time.monotonic() + _QUIET_S
                if quiet_until and time.monotonic() > quiet_until:
                    quiet_until = None
                    say(
                        f"Waiting for {self._node}, which may be asleep or offline (Ctrl-C ends "
                        "this). A node from pcanode 0.1.0 never answers: deploy it by cable once."
                    )
        finally:
            exchange.close()

    def publish(self, leaf: str, payload: bytes, retain: bool = False) -> None:
        self._connection.client.publish(
            self._broker.topic(self._node, leaf), payload, qos=1, retain=retain
        )

    def close(self) -> None:
        self._connection.close()

    def _step(self) -> None:
        if not self._connection.step(0.05):
            time.sleep(1)
            with suppress(UnreachableError):
                self._connection.open(self._topics)

    def _take(self, message: MQTTMessage) -> None:
        self._connection.client.ack(message.mid, message.qos)
        self._is_known = True
        if message.topic == self._topics[0]:
            frames = wire.Splitter().feed(topics.split_ticket(bytes(message.payload))[1])
            self._answers += [Answer.of(f) for f in frames if f.kind is wire.Kind.ANSWER]
