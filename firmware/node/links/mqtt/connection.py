"""A connection to the broker, on which no wait lasts longer than a time-out."""

import errno
import select
import socket
from time import ticks_diff, ticks_ms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def create_tls_context(ca: bytes) -> Any:
    """Trusts only the certificate `ca`, which is in DER form."""
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_mode = ssl.CERT_REQUIRED  # type: ignore[attr-defined]
    context.load_verify_locations(cadata=ca)
    return context


class Connection:
    def __init__(self, host: str, port: int, tls: Any, timeout_s: int) -> None:
        """Blocks for DNS and TCP. The TLS handshake runs within the first write."""
        self.timeout_ms = 1000 * timeout_s
        self._poller, self._byte = select.poll(), memoryview(bytearray(1))
        family, _, _, _, address = socket.getaddrinfo(host, port, socket.AF_INET)[0]
        self._stream = self._tcp = socket.socket(family, socket.SOCK_STREAM)
        try:
            self._tcp.settimeout(timeout_s)
            self._tcp.connect(address)
            self._tcp.setblocking(False)
            if tls:
                self._stream = tls.wrap_socket(
                    self._tcp, server_hostname=host, do_handshake_on_connect=False
                )
        except Exception:
            self._tcp.close()
            raise

    def write(self, data: bytes | bytearray) -> None:
        left, start = memoryview(data), ticks_ms()
        while left := left[self._stream.write(left) or 0 :]:
            self._wait_since(start, select.POLLOUT)

    def read(self, count: int) -> bytes:
        data = bytearray(count)
        left, start = memoryview(data), ticks_ms()
        while left and (left := left[self._read_into(left) :]):
            self._wait_since(start, select.POLLIN)
        return bytes(data)

    def read_first_byte(self, wait_ms: int) -> int:
        """Return a packet's first byte, or 0 after `wait_ms`. This allocates nothing."""
        if self._is_ready(select.POLLIN, wait_ms) and self._read_into(self._byte):
            return self._byte[0]
        return 0

    def close(self) -> None:
        self._stream.close()
        self._tcp.close()  # after a failed handshake, the TLS layer no longer does

    def _read_into(self, buffer: memoryview) -> int:
        count = self._stream.readinto(buffer)
        if count == 0:
            raise OSError(errno.ECONNRESET)
        return count or 0

    def _wait_since(self, start: Any, event: int) -> None:
        left = self.timeout_ms - ticks_diff(ticks_ms(), start)
        if left <= 0 or not self._is_ready(event, left):
            raise OSError(errno.ETIMEDOUT)

    def _is_ready(self, event: int, wait_ms: int) -> bool:
        self._poller.register(self._stream, event)
        for _ in self._poller.ipoll(wait_ms):
            return True
        return False
