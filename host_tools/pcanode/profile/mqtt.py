"""From the [link] table of a profile to what an MQTT node needs on its board."""

import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pcanode.errors import UserError
from pcanode.mqtt import board_tls, secrets, topics
from pcanode.mqtt.broker import Broker
from pcanode.mqtt.probe import check_passage
from pcanode.profile.chips import Board
from pcanode.profile.framing import LinkSection
from pcanode.profile.section import optional, setting
from pcanode.profile.values import integer, path, text
from pcanode.quantities import BYTES

_LEAST_QUEUE_BYTES = 4096


@dataclass(frozen=True)
class LinkSettings:
    broker: Broker
    name: str = ""  # "" takes the board's unique id
    time_server: str = ""
    queue_bytes: int = 16384


class _Mqtt(LinkSection):
    broker = setting(text, "")
    name = setting(text, "")
    topic = optional(text)
    ca = optional(lambda value: path(value) if value else None)
    time_server = setting(text, "")
    queue_bytes = setting(integer(_LEAST_QUEUE_BYTES, 1 << 22, BYTES), LinkSettings.queue_bytes)


def get_default_queue_bytes(board: Board, sleeps_deeply: bool) -> int:
    """A deep sleeper writes its queue to flash, and the first ESP32's Wi-Fi leaves little RAM."""
    is_small = sleeps_deeply or board.chip == "ESP32"
    return _LEAST_QUEUE_BYTES if is_small else LinkSettings.queue_bytes


def parse(
    values: object, directory: Path = Path(), default_queue_bytes: int = LinkSettings.queue_bytes
) -> LinkSettings:
    """Check the table, without reading a secret or using the network."""
    for key in values if isinstance(values, Mapping) else ():
        if any(word in key.lower() for word in ("pass", "user", "ssid", "secret")):
            raise UserError(
                f"take {key} out of the profile: secrets go in {secrets.FILE} or the environment "
                f"({', '.join(secrets.NAMES)})"
            )
    link = _Mqtt(values, "[link]")
    if not link.broker:
        raise UserError('name your broker in [link], like broker = "mqtts://HOST"')
    ca = directory / link.ca if link.ca else None
    broker = Broker.parse(link.broker, ca, link.topic)
    if broker.tls and not ca:
        raise UserError(
            'a board trusts no certificate by itself: add ca = "ca.pem" to [link], '
            "the certificate of the authority that signed the broker's"
        )
    if link.queue_bytes.bit_count() != 1:
        raise link.error("queue_bytes", f"must be a power of two, like {LinkSettings.queue_bytes}")
    if "queue_bytes" not in link.given:
        link.queue_bytes = default_queue_bytes
    name = link.name and topics.node_name(link.name)
    return LinkSettings(broker, name, link.time_server, link.queue_bytes)


def config(settings: LinkSettings, period: float, wifi: bool = True) -> dict[str, Any]:
    """The arguments of the node's Link. They include secrets, so never print them."""
    login = secrets.load()
    if wifi and not login.wifi_ssid:
        raise UserError(
            "name the Wi-Fi network: set PCANODE_WIFI_SSID and PCANODE_WIFI_PASSWORD, "
            f"or wifi_ssid and wifi_password in {secrets.FILE}"
        )
    if not wifi and not settings.name:
        raise UserError('a node on the Unix port has no id: add name = "..." to [link]')
    broker = settings.broker
    network = {
        "ssid": login.wifi_ssid,
        "password": login.wifi_password,
        "deployed": tuple(time.gmtime()[:6]),
        "time_server": settings.time_server,
    }
    return {
        "host": broker.host,
        "port": broker.port,
        "topic": broker.prefix,
        "name": settings.name,
        "login": (login.mqtt_username, login.mqtt_password),
        "ca": _authority(broker) if broker.tls else None,
        "wifi": network if wifi else None,
        "queue_bytes": settings.queue_bytes,
        "period_s": float(period),
    }


def check(settings: LinkSettings) -> str | None:
    """Send and receive as the node will. A refusal raises UserError; a doubt gives a warning."""
    if settings.broker.tls:
        _authority(settings.broker)
        board_tls.require_handshake(settings.broker)
    return check_passage(settings.broker, settings.name)


def _authority(broker: Broker) -> bytes:
    broker.tls_context()  # refuses a file that is missing or holds no certificate
    assert broker.ca
    text = broker.ca.read_text("utf-8", errors="replace")
    if text.count(ssl.PEM_HEADER) != 1:
        raise UserError(f"{broker.ca} holds several certificates: keep only the root one")
    body = text.partition(ssl.PEM_HEADER)[2].partition(ssl.PEM_FOOTER)[0]
    certificate = ssl.PEM_cert_to_DER_cert(ssl.PEM_HEADER + body + ssl.PEM_FOOTER)
    board_tls.require_readable(certificate, str(broker.ca))
    return certificate
