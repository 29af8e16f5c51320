"""Whether a board's TLS, which is far smaller than this computer's, can talk to the broker."""

import socket
import ssl

from pcanode.errors import UserError
from pcanode.mqtt.broker import Broker

_CIPHERS = "ECDHE+AES:kRSA+AES"  # what MicroPython builds into mbedTLS
_EDWARDS_KEYS = bytes.fromhex("300506032b6570"), bytes.fromhex("300506032b6571")  # in DER
_TIMEOUT_S = 5


def require_readable(certificate: bytes, whose: str) -> None:
    if any(algorithm in certificate for algorithm in _EDWARDS_KEYS):
        raise UserError(
            f"a board cannot check {whose}, which uses Ed25519 or Ed448; "
            "make the certificates with ECDSA (P-256) or RSA keys"
        )


def require_handshake(broker: Broker) -> None:
    """A broker that this computer cannot reach either is left to the board to judge."""
    context = broker.tls_context()
    try:
        certificate = _certificate(broker, context)
    except OSError:
        return
    require_readable(certificate, f"the certificate of {broker}")
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(_CIPHERS)
    try:
        _certificate(broker, context)
    except OSError:
        raise UserError(
            f"a board speaks only TLS 1.2 with AES, which {broker} refuses; allow that there "
            "(for Mosquitto: tls_version tlsv1.2)"
        ) from None


def _certificate(broker: Broker, context: ssl.SSLContext) -> bytes:
    with (
        socket.create_connection((broker.host, broker.port), _TIMEOUT_S) as plain,
        context.wrap_socket(plain, server_hostname=broker.host) as secure,
    ):
        return secure.getpeercert(binary_form=True) or b""
