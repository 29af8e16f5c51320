"""The user's broker: its address, and a connection that explains what went wrong."""

import socket
import ssl
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from pcanode.errors import UserError
from pcanode.mqtt import secrets, topics

LARGEST_PACKET = 1 << 16
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TIMEOUT_S = 5
_KEEP_ALIVE_S = 10
_SESSION_S = 90 * 24 * 3600  # a season in the field; the broker bounds what it holds
_WINDOW = 10_000  # messages that may wait for our acknowledgement


class UnreachableError(UserError):
    """The broker does not answer, which may pass."""


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool
    ca: Path | None = None
    prefix: str = topics.DEFAULT_PREFIX

    @classmethod
    def parse(cls, url: str, ca: Path | None = None, prefix: str | None = None) -> "Broker":
        if "@" in url:
            raise UserError(
                "keep the login out of the broker's address: "
                "set PCANODE_MQTT_USERNAME and PCANODE_MQTT_PASSWORD"
            )
        advice = "write the broker as mqtts://HOST[:PORT], or mqtt://HOST[:PORT] without TLS"
        try:
            parts = urlsplit(url.strip())
            port = parts.port or _PORTS.get(parts.scheme, 0)
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError:
            raise UserError(advice) from None
        if parts.scheme not in _PORTS or not host or parts.path.strip("/") or parts.query:
            raise UserError(advice)
        if ca and parts.scheme == "mqtt":
            raise UserError("a CA certificate is for TLS: write the broker as mqtts://HOST")
        prefix = topics.DEFAULT_PREFIX if prefix is None else topics.prefix(prefix)
        return cls(host, port, parts.scheme == "mqtts", ca, prefix)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def topic(self, node: str, leaf: str) -> str:
        return f"{self.prefix}/{node}/{leaf}"

    def tls_context(self) -> ssl.SSLContext:
        """Trusts `ca` alone if it is given, else what the system trusts."""
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except ssl.SSLError:
            raise UserError(f"{self.ca} is not a certificate in PEM form") from None
        except OSError as error:
            raise UserError(f"cannot read the certificate {self.ca}: {error.strerror}") from None
        # Python 3.13's strict mode refuses the home-made CA that Mosquitto's manual describes.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


class Connection:
    """An MQTT client that its owner drives, on one thread, and that acknowledges when told.

    With a `session` name, the broker keeps messages for it while it is away.
    """

    def __init__(
        self,
        broker: Broker,
        on_message: Callable[[MQTTMessage], None],
        session: str = "",
        mqtt5: bool = True,
    ) -> None:
        self.broker, self._mqtt5 = broker, mqtt5
        self._session = session
        self._answer: list[ReasonCode] | None = None
        name = session or f"pcanode-{uuid.uuid4().hex[:12]}"  # not every broker will make one up
        self.client = client = Client(
            CallbackAPIVersion.VERSION2,
            name,
            clean_session=None if mqtt5 else not session,
            protocol=MQTTv5 if mqtt5 else MQTTv311,
            manual_ack=True,
        )
        login = secrets.load()
        if login.mqtt_username:
            client.username_pw_set(login.mqtt_username, login.mqtt_password or None)
        if broker.tls:
            client.tls_set_context(broker.tls_context())
        client.connect_timeout = _TIMEOUT_S
        client.on_message = lambda _client, _data, message: on_message(message)
        client.on_connect = lambda _client, _data, _flags, code, _more: self._answered([code])
        client.on_subscribe = lambda _client, _data, _id, codes, _more: self._answered(codes)
        client.on_socket_open = _send_at_once

    def open(self, subscriptions: Sequence[str] = ()) -> None:
        """Log in and subscribe, or raise UserError."""
        (code,) = self._ask(self._connect)
        if code in ("Bad user name or password", "Not authorized"):
            raise UserError(
                f"{self.broker} refused the login: check PCANODE_MQTT_USERNAME and "
                f"PCANODE_MQTT_PASSWORD, in the environment or in {secrets.FILE}"
            )
        if code == "Unsupported protocol version":
            raise UserError(f"{self.broker} does not speak MQTT 5: update the broker")
        if code.is_failure:
            raise UnreachableError(f"{self.broker} turned us away ({code}): see the broker's log")
        if subscriptions and (refused := self.subscribe(*subscriptions)):
            raise UserError(f"{self.broker} forbids reading {refused[0]}: see its access list")

    def subscribe(self, *names: str) -> list[str]:
        """Gives those that the broker refuses. Some brokers instead agree, and send nothing."""
        codes = self._ask(lambda: self.client.subscribe([(name, 1) for name in names]))
        return [name for name, code in zip(names, codes, strict=True) if code.is_failure]

    def step(self, timeout: float) -> bool:
        """Handle a packet, or wait for one. False if the connection is lost."""
        return self.client.loop(timeout) == MQTTErrorCode.MQTT_ERR_SUCCESS

    def close(self) -> None:
        self.client.disconnect()

    def _connect(self) -> None:
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.SessionExpiryInterval = _SESSION_S if self._session else 0
        wishes.ReceiveMaximum = _WINDOW
        wishes.MaximumPacketSize = LARGEST_PACKET  # the broker then discards larger ones for us
        broker = self.broker
        options: dict[str, Any] = {"clean_start": not self._session, "properties": wishes}
        options = options if self._mqtt5 else {}
        try:
            self.client.connect(broker.host, broker.port, _KEEP_ALIVE_S, **options)
        except ssl.SSLCertVerificationError as error:
            raise UserError(
                f"the certificate of {broker} is not trusted ({error.verify_message.rstrip('.')}): "
                "give the CA that signed it, and the host name that it was made for"
            ) from None
        except OSError as error:
            raise self._unreachable(error.strerror or str(error)) from None

    def _ask(self, request: Callable[[], object]) -> list[ReasonCode]:
        self._answer = None
        request()
        deadline = time.monotonic() + _TIMEOUT_S
        while self._answer is None and time.monotonic() < deadline and self.step(0.1):
            pass
        if self._answer is None:
            raise self._unreachable("no answer")
        return self._answer

    def _answered(self, codes: list[ReasonCode]) -> None:
        self._answer = codes

    def _unreachable(self, why: str) -> UnreachableError:
        kind = "with TLS (mqtts://)" if self.broker.tls else "without TLS (mqtt://)"
        return UnreachableError(
            f"cannot reach {self.broker} ({why}): check that a broker listens there {kind}"
        )


def _send_at_once(_client: Client, _data: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
