"""The node's exchange with the broker, on one connection at a time, in the network thread."""

from time import ticks_add, ticks_diff, ticks_ms

from micropython import const

from node.links.mqtt.client import Client
from node.links.mqtt.publisher import TICKET_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from node.links.mqtt.connection import Connection
    from node.links.mqtt.publisher import Publisher

_MAX_IN_FLIGHT = const(4)  # messages that the broker has not acknowledged
_POLL_MS = const(10)  # the longest time until a new frame is noticed
_PRESENCE_INTERVAL_MS = const(5_000)
_RESPONSE_TIMEOUT_MS = const(5_000)  # for a receiver's response, before the radio goes off


class Session:
    def __init__(
        self,
        topic: str,
        login: tuple[str, str],
        publishers: tuple[Publisher, Publisher],
        format_presence: Callable[[], str],
        deliver: Callable[[str, bytes], bool],
    ) -> None:
        """`deliver(subtopic, message)` takes the messages of `subtopics`, and returns success."""
        self._prefix, self._client_id = topic + "/", topic.replace("/", "-")
        self._login, self._publishers = login, publishers
        self._format_presence, self._deliver = format_presence, deliver
        self.subtopics: list[str] = []

    def open(self, connection: Connection) -> None:
        self._client = client = Client(connection, self._handle_message, self._handle_puback)
        client.connect(self._client_id, self._login, self._prefix + "presence", '{"online":false}')
        client.subscribe([self._prefix + name for name in ["receipts"] + self.subtopics])
        now: Any = ticks_ms()
        self._now = self._last_activity = now
        self._presence, self._presence_time = "", ticks_add(now, -_PRESENCE_INTERVAL_MS)
        self._has_received_command = False
        self.is_stable = False  # the connection has lasted for one presence interval
        for publisher in self._publishers:
            publisher.restart(now)

    def step(self) -> None:
        """Do the work that is ready, or wait briefly. Raises the error that ends the connection."""
        self._now = ticks_ms()
        if ticks_diff(self._now, self._presence_time) >= _PRESENCE_INTERVAL_MS:
            self._publish_presence()
        self._publish_frames()
        self._client.step(_POLL_MS)

    def has_backlog(self) -> bool:
        """Return whether the broker lacks any queued frame."""
        notices, samples = self._publishers
        return notices.queue.get_backlog_bytes() + samples.queue.get_backlog_bytes() > 0

    def awaits_receipt(self) -> bool:
        notices, samples = self._publishers
        return not (notices.queue.is_empty() and samples.queue.is_empty())

    def is_finished(self) -> bool:
        """Return whether the broker has every frame, and a receiver has had time to respond."""
        if self.has_backlog() or self._client.in_flight or not self._presence:
            return False
        has_timed_out = ticks_diff(self._now, self._last_activity) >= _RESPONSE_TIMEOUT_MS
        return has_timed_out or not (self.awaits_receipt() or self._has_received_command)

    def disconnect(self) -> None:
        self._client.disconnect()

    def _publish_presence(self) -> None:
        self._presence_time, self.is_stable = self._now, bool(self._presence)
        if (presence := self._format_presence()) != self._presence:
            self._presence = presence
            self._client.publish(self._prefix + "presence", presence.encode(), retain=True)

    def _publish_frames(self) -> None:
        client, now = self._client, self._now
        for publisher in self._publishers:
            if not client.in_flight:
                publisher.release_unconfirmed(now)
                if probe := publisher.take_probe(now):
                    client.publish_unacknowledged(self._prefix + "frames", probe)
            while len(client.in_flight) < _MAX_IN_FLIGHT and (data := publisher.take_message(now)):
                client.publish(self._prefix + "frames", data, data[:TICKET_BYTES])

    def _handle_puback(self, ticket: bytes) -> None:
        self._last_activity = ticks_ms()
        for publisher in self._publishers if ticket else ():
            publisher.handle_puback(ticket)
            publisher.release_unconfirmed(self._now)

    def _handle_message(self, topic: str, payload: bytes) -> None:
        subtopic = topic[len(self._prefix) :]
        if subtopic == "receipts":
            for start in range(0, len(payload) - TICKET_BYTES + 1, TICKET_BYTES):
                for publisher in self._publishers:
                    publisher.handle_receipt(payload[start : start + TICKET_BYTES])
        elif payload and self._deliver(subtopic, payload):
            self._last_activity, self._has_received_command = ticks_ms(), True
            if subtopic.startswith("acks/"):  # clear it, so that it is not delivered again
                self._client.publish(topic, b"", retain=True)
