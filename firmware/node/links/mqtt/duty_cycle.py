"""For a node that sleeps: the radio is on only while a batch or an alarm has to leave."""

from micropython import const

from node.clock import clock
from node.links import FAILED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.links.mqtt.network_thread import NetworkThread

_MIN_DELAY_S = const(2)  # lets the last thread end
_FIRST_RETRY_S = const(30)
_MAX_RETRY_S = const(4 * 3600)  # a search for absent Wi-Fi costs as much as ten connections


class DutyCycle:
    STATE = ("_is_due", "_delay_s", "_last_end")

    def __init__(self, thread: NetworkThread) -> None:
        self._thread = thread
        self._is_due = self._is_active = False
        self._delay_s = self._last_end = 0

    def request_connection(self, is_alarm: bool) -> None:
        """An alarm cancels the backoff after failed connections."""
        self._is_due = True
        if is_alarm:
            self._delay_s = min(self._delay_s, _MIN_DELAY_S)

    def poll(self, has_unsent_frames: bool) -> bool:
        """Return whether the board has to stay awake."""
        thread = self._thread
        if thread.is_running:
            return True
        if self._is_active:
            if thread.wifi:
                thread.wifi.switch_off()
            retry_s = min(max(2 * self._delay_s, _FIRST_RETRY_S), _MAX_RETRY_S)
            self._delay_s = retry_s if thread.status[0] >= FAILED else _MIN_DELAY_S
            self._is_active, self._is_due, self._last_end = False, has_unsent_frames, clock.now()
        if self._is_due and not 0 <= clock.since(self._last_end) < 1000 * self._delay_s:
            self._is_active = True
            thread.start(is_persistent=False)
        return self._is_active or (self._is_due and self._delay_s == _MIN_DELAY_S)

    def get_retry_ms(self) -> int | None:
        """Return the time until the next connection, or None if none is due."""
        if not self._is_due:
            return None
        return max(1000 * self._delay_s - clock.since(self._last_end), 1)
