"""The part of MQTT 3.1.1 that a node uses: it publishes at QoS 0 and 1, and receives at QoS 0.

The libraries for this take 30 kB of RAM, or wait for ever on a broker that has gone silent.
"""

import errno
import struct
from time import ticks_diff, ticks_ms

from micropython import const

from node.links import LinkError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from node.links.mqtt.connection import Connection

# The first byte of each kind of packet:
_CONNECT = const(0x10)
_CONNACK = const(0x20)
_PUBLISH = const(0x30)
_PUBACK = const(0x40)
_SUBSCRIBE = const(0x82)
_PINGREQ = const(0xC0)
_PINGRESP = const(0xD0)
_DISCONNECT = const(0xE0)

_CLEAN_WITH_WILL = const(0x2E)  # which is retained, at QoS 1
_KEEP_ALIVE_S = const(30)
_MAX_PACKET_BYTES = const(1280)  # a message of 1,024 bytes under the longest topic


class Client:
    def __init__(
        self,
        connection: Connection,
        on_message: Callable[[str, bytes], None],
        on_published: Callable[[bytes], None],
    ) -> None:
        """`on_published` gets the `note` of each message that the broker has acknowledged."""
        self._connection, self._on_message, self._on_published = (
            connection,
            on_message,
            on_published,
        )
        self.in_flight: dict[int, bytes] = {}  # notes, by packet id
        self._last_id, self._timeout_ms = 0, connection.timeout_ms
        self._is_pinging = False
        self._ping_time = self._waiting_since = ticks_ms()

    def connect(self, name: str, login: tuple[str, str], will_topic: str, will: str) -> None:
        user, password = login if login[0] else ("", "")
        flags = _CLEAN_WITH_WILL | (0x80 if user else 0) | (0x40 if password else 0)
        header = _encode_string("MQTT") + struct.pack(">BBH", 4, flags, _KEEP_ALIVE_S)
        texts = (_encode_string(text) for text in (name, will_topic, will, user, password) if text)
        self._send(_CONNECT, header + b"".join(texts))
        kind, _, _, return_code = self._connection.read(4)
        if kind != _CONNACK:
            raise LinkError("it does not answer in MQTT: check the port, and mqtt:// or mqtts://")
        if return_code in (4, 5):
            raise LinkError(
                "login refused: check PCANODE_MQTT_USERNAME and PCANODE_MQTT_PASSWORD, deploy again"
            )
        if return_code:
            raise LinkError("the broker refused the connection with code %d" % return_code)

    def subscribe(self, topics: list[str]) -> None:
        self._send(_SUBSCRIBE, self._new_id() + b"".join(_encode_string(t) + b"\0" for t in topics))

    def publish_unacknowledged(self, topic: str, payload: bytes) -> None:
        """At QoS 0, which the broker neither acknowledges nor keeps for an absent receiver."""
        self._send(_PUBLISH, _encode_string(topic) + payload)

    def publish(self, topic: str, payload: bytes, note: bytes = b"", retain: bool = False) -> None:
        self._expect_answer()
        self._send(_PUBLISH | 2 | retain, _encode_string(topic) + self._new_id() + payload)
        self.in_flight[self._last_id] = note

    def step(self, wait_ms: int) -> None:
        """Take a packet, if one comes in that time. Raises OSError if the broker is gone."""
        now = ticks_ms()
        if ticks_diff(now, self._ping_time) >= _KEEP_ALIVE_S * 1000 // 2:
            self._expect_answer()
            self._send(_PINGREQ, b"")
            self._ping_time, self._is_pinging = now, True
        if kind := self._connection.read_first_byte(wait_ms):
            self._handle_packet(kind, self._read_body())
            self._waiting_since = ticks_ms()
        elif self._is_waiting() and ticks_diff(now, self._waiting_since) > self._timeout_ms:
            raise OSError(errno.ETIMEDOUT)

    def disconnect(self) -> None:
        """The broker then forgets the will."""
        self._send(_DISCONNECT, b"")

    def _is_waiting(self) -> bool:
        return bool(self.in_flight) or self._is_pinging

    def _expect_answer(self) -> None:
        if not self._is_waiting():
            self._waiting_since = ticks_ms()

    def _new_id(self) -> bytes:
        self._last_id = self._last_id % 0xFFFF + 1
        return struct.pack(">H", self._last_id)

    def _send(self, kind: int, body: bytes) -> None:
        header, length = bytearray((kind,)), len(body)
        while length > 127:
            header.append(length & 127 | 128)
            length >>= 7
        header.append(length)
        self._connection.write(header + body)

    def _read_body(self) -> bytes:
        """Only its start, if the packet is too long to be one of ours."""
        read, length = self._connection.read, 0
        for shift in (0, 7, 14, 21):
            digit = read(1)[0]
            length |= (digit & 127) << shift
            if digit < 128:
                break
        body = read(min(length, _MAX_PACKET_BYTES))
        for left in range(length - _MAX_PACKET_BYTES, 0, -_MAX_PACKET_BYTES):
            read(min(left, _MAX_PACKET_BYTES))
        return body

    def _handle_packet(self, kind: int, body: bytes) -> None:
        number = int.from_bytes(body[:2], "big")
        if kind == _PINGRESP:
            self._is_pinging = False
        elif kind == _PUBACK:
            self._on_published(self.in_flight.pop(number))
        elif kind & ~1 == _PUBLISH:
            self._on_message(body[2 : 2 + number].decode(), body[2 + number :])


def _encode_string(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack(">H", len(encoded)) + encoded
