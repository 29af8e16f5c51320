"""Proves, with a node's login, that the broker passes that node's messages in both directions."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue

from paho.mqtt.client import MQTTMessage

from pcanode.errors import UserError
from pcanode.mqtt import topics
from pcanode.mqtt.broker import Broker, Connection, UnreachableError

Test = Callable[[bytes], bool]

_STAND_IN = "unnamed-node"
_ANSWER_S = 5.0
_RECEIPT_S = 1.5  # a monitor commits four times a second


class _ForbiddenError(UserError):
    """The broker's access list stands in the node's way."""


def check_passage(broker: Broker, node: str) -> str | None:
    """A refusal raises UserError; what cannot be proved gives a warning. Nothing gets stored.

    `node` is "" if the name is not known yet.
    """
    try:
        with closing(_Probe(broker, node or _STAND_IN)) as probe:
            return probe.run()
    except UnreachableError as error:
        return f"the login is untried, as this computer {error}"
    except _ForbiddenError as error:
        if node:
            raise
        return f"{error}; to have the node's own topics tried, give it a name in [link]"


@contextmanager
def overhearing(broker: Broker, node: str) -> Iterator[Callable[[Test], bool] | None]:
    """Gives a function that waits for frames which pass a test; None if they cannot be heard."""
    with closing(_Probe(broker, node)) as probe:
        try:
            is_possible = probe.listen()
        except UserError:
            is_possible = False
        yield probe.wait_for if is_possible else None


class _Probe:
    """Sends a ticket without frames, as a node does that waits for a receipt."""

    def __init__(self, broker: Broker, node: str) -> None:
        self._broker, self._node = broker, node
        self._ticket = (topics.TICKET_MARK + os.urandom(3)).ljust(topics.TICKET_BYTES, b"\0")
        self._came_back: set[str] = set()  # the leaves of the topics on which it did
        self._heard: SimpleQueue[bytes] = SimpleQueue()
        self._accepted: dict[int, bool] = {}
        self._connection = Connection(broker, self._take)
        self._connection.client.on_publish = lambda _client, _data, number, code, _more: (
            self._accepted.update({number: not code.is_failure})
        )

    def run(self) -> str | None:
        self._connection.open()
        if self._connection.subscribe(self._topic(topics.RECEIPTS)):
            raise self._forbidden("read", topics.RECEIPTS)
        self._connection.subscribe(self._topic(topics.FRAMES))  # which a node may be refused
        for leaf in (topics.FRAMES, topics.PRESENCE):
            if not self._send(leaf):
                raise self._forbidden("write", leaf)
        if self._wait(lambda: topics.RECEIPTS in self._came_back, _RECEIPT_S):
            return None
        sent = self._send(topics.RECEIPTS)
        if sent and not self._wait(lambda: topics.RECEIPTS in self._came_back, _ANSWER_S):
            raise self._forbidden("read", topics.RECEIPTS)
        advice = "start `pcanode monitor` now, as samples are lost once the node's queue is full"
        if self._came_back >= {topics.FRAMES, topics.RECEIPTS}:
            return f"no monitor answers: {advice}"
        return f"no monitor answers, or the broker keeps its receipts from this login: {advice}"

    def listen(self) -> bool:
        """Returns whether the broker passes the node's frames to this login."""
        self._connection.open([self._topic(topics.FRAMES)])
        if not self._send(topics.FRAMES):
            return False
        is_passed = self._wait(lambda: topics.FRAMES in self._came_back, _RECEIPT_S)
        self._connection.client.loop_start()  # the caller may be busy for minutes
        return is_passed

    def wait_for(self, test: Test) -> bool:
        with suppress(Empty):
            while not test(self._heard.get(timeout=_ANSWER_S)):
                pass
            return True
        return False

    def close(self) -> None:
        self._connection.close()
        self._connection.client.loop_stop()

    def _topic(self, leaf: str) -> str:
        return self._broker.topic(self._node, leaf)

    def _send(self, leaf: str) -> bool:
        number = self._connection.client.publish(self._topic(leaf), self._ticket, qos=1).mid
        return self._wait(lambda: number in self._accepted, _ANSWER_S) and self._accepted[number]

    def _wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline and self._connection.step(0.05):
            pass
        return condition()

    def _take(self, message: MQTTMessage) -> None:
        self._connection.client.ack(message.mid, message.qos)
        self._heard.put(topics.split_ticket(bytes(message.payload))[1])
        if self._ticket in message.payload:
            self._came_back.add(message.topic.rpartition("/")[2])

    def _forbidden(self, verb: str, leaf: str) -> _ForbiddenError:
        return _ForbiddenError(
            f"{self._broker} does not let this login {verb} {self._topic(leaf)}: use the login "
            f"that the broker's access list has for {self._topic('#')}, or add that topic to it"
        )
