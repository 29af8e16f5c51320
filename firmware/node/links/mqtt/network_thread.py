"""The network thread. Wi-Fi, DNS and TLS can each block for seconds, and no sample may wait."""

import _thread
import errno
import sys
from time import sleep_ms

from micropython import const

from node.links import FAILED, OUT_OF_MEMORY, STARTING, WORKING, LinkError
from node.links.mqtt.connection import Connection, create_tls_context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.links.mqtt.session import Session

_STACK_BYTES = const(8192)
# As much as each port's first thread has, which is where TLS usually runs.
_TLS_STACK_BYTES = 16384 if sys.platform == "esp32" else 8192
_FIRST_RETRY_MS = const(250)
_MAX_RETRY_MS = const(8_000)
_WORKING_STATUS = WORKING, ""  # built once, so that an idle connection allocates nothing
# Mbed TLS adds a high-level and a low-level error code, and negates the sum. Failed allocations:
_TLS_HIGH_LEVEL_ALLOCATION_ERRORS = (0x2880, 0x3F80, 0x4D80, 0x5180, 0x6180, 0x7F00)
_TLS_LOW_LEVEL_ALLOCATION_ERRORS = (0x10, 0x6A)


class NetworkThread:
    def __init__(
        self,
        session: Session,
        host: str,
        port: int,
        ca: bytes | None,
        wifi: dict[str, Any] | None,
        timeout_s: int = 15,
    ) -> None:
        """A `ca` turns TLS on. `wifi` has the arguments of Wifi, and is None on a computer."""
        self._session, self._host, self._port, self._timeout_s = session, host, port, timeout_s
        self._tls = create_tls_context(ca) if ca else None
        self.wifi = None
        if wifi:
            from node.links.mqtt.wifi import Wifi

            self.wifi = Wifi(**wifi)
        self.is_enabled = True
        self.is_running = self.is_online = False
        self.status = STARTING, ""  # as in BaseLink
        self._retry_ms = _FIRST_RETRY_MS

    def start(self, is_persistent: bool) -> None:
        """Unless `is_persistent`, the thread ends after one session or one failed attempt."""
        if self.wifi:
            self.wifi.switch_on()  # here, so that the first core sets up the radio's interrupts
            _thread.stack_size(_TLS_STACK_BYTES if self._tls else _STACK_BYTES)
        self.is_running = True
        _thread.start_new_thread(self._run, (is_persistent,))

    def _run(self, is_persistent: bool) -> None:
        while self.is_enabled:
            try:
                self._run_session(is_persistent)
            except Exception as error:  # whatever it was, a new connection is the remedy
                code, message = _classify_error(error)
                self.status = code, "%s:%d: %s" % (self._host, self._port, message)
            if not is_persistent:
                break
            sleep_ms(self._retry_ms)
            self._retry_ms = min(2 * self._retry_ms, _MAX_RETRY_MS)
        self.is_running = False

    def _run_session(self, is_persistent: bool) -> None:
        if self.wifi:
            self.wifi.join()
            if self._tls:
                self.wifi.set_clock()
        session = self._session
        connection = Connection(self._host, self._port, self._tls, self._timeout_s)
        try:
            session.open(connection)
            self.is_online = True
            while self.is_enabled:
                session.step()
                if session.is_stable:
                    self.status, self._retry_ms = _WORKING_STATUS, _FIRST_RETRY_MS
                if not is_persistent and session.is_finished():
                    self.status = _WORKING_STATUS
                    session.disconnect()
                    break
        finally:
            connection.close()  # unless the session has disconnected, the broker publishes the will
            self.is_online = False


def _classify_error(error: Exception) -> tuple[int, str]:
    """Return a status code, and a message with the remedy."""
    detail = " ".join(str(error).split())
    if isinstance(error, LinkError):
        return FAILED, detail
    if _is_out_of_memory(error):
        return OUT_OF_MEMORY, "too little RAM to connect: lower queue_bytes, or freeze the node"
    if type(error) is ValueError:  # as `ssl` raises it for a certificate that fails verification
        advice = "check ca and broker in the profile, or set time_server if it is a new one"
        return FAILED, "certificate refused (%s): %s" % (detail, advice)
    return FAILED, "no connection to the broker (%s); frames wait in the queue" % detail


def _is_out_of_memory(error: Exception) -> bool:
    if not (isinstance(error, OSError) and isinstance(error.errno, int)):
        return isinstance(error, MemoryError)
    if error.errno >= 0:
        return error.errno == errno.ENOMEM
    high_level, low_level = -error.errno & 0x7F80, -error.errno & 0x7F
    is_low_level = high_level > 0x1000 and low_level in _TLS_LOW_LEVEL_ALLOCATION_ERRORS
    return is_low_level or high_level in _TLS_HIGH_LEVEL_ALLOCATION_ERRORS
