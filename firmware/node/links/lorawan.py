"""Frames to a LoRaWAN network, within the payload limit, the duty cycle and a daily budget."""

from micropython import const

from node.block import COUNTER_MASK
from node.clock import clock
from node.frames.uplinks import LEAST_LIMIT, MOST_SAMPLES, Uplinks
from node.links import FAILED, WORKING, BaseLink, LinkError
from node.links.airtime import AirtimeHistory, airtime_ms
from node.links.wio_e5 import Modem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from node.frames import Frames

_WINDOWS_MS = const(9000)  # on The Things Stack the second receive window opens after 6 s
_PROMPT_MS = const(3000)
_JOIN_BYTES = const(10)  # a join request is as long as an uplink with this payload
_FIRST_RETRY_MS = const(15_000)
_MAX_RETRY_MS = const(6 * 3_600_000)  # LoRaWAN allows a lost node 8.7 s of join requests a day


class Link(BaseLink):
    STATE = BaseLink.STATE + (
        "_is_joined", "_knows_rate", "_has_mac_backlog", "_spreading", "_polled_at", "_delay_ms",
        "_retry_ms", "_airtime", "_alarms_airtime", "_uplinks",
    )  # fmt: skip

    def __init__(
        self,
        frames: Frames,
        wiring: dict[str, int],
        network: dict[str, Any],
        least_limit: int,
        hourly_ms: int,
        budget_ms: int,
        batch: int,
        queue_bytes: int,
    ) -> None:
        """A frame leaves when it is full or, while airtime is plentiful, has `batch` samples.

        It may be on the air for `hourly_ms` in any hour, by law, and `budget_ms` in any day.
        """
        super().__init__()
        self._modem, self._network = Modem(**wiring), network
        self._uplinks = Uplinks(frames, least_limit, queue_bytes)
        self._block, self._batch = frames.block, batch
        self._hourly_ms, self._budget_ms = hourly_ms, budget_ms
        self._airtime, self._alarms_airtime = AirtimeHistory(), AirtimeHistory()
        self._is_joined = self._knows_rate = False
        self._has_mac_backlog = False  # the modem's own answers to the network fill the next uplink
        self._spreading = 12
        self._polled_at, self._delay_ms, self._retry_ms = clock.now(), 0, _FIRST_RETRY_MS
        self._task: Iterator[None] | None = None

    def send(self, frame: bytearray, length: int, samples: int) -> None:
        self._uplinks.send(frame, length, samples)
        self.dropped = self._uplinks.dropped

    def has_unsent_frames(self) -> bool:
        return self._uplinks.waiting > 0

    def poll(self) -> bool:
        elapsed = max(clock.since(self._polled_at), 0)
        self._polled_at = (self._polled_at + elapsed) & COUNTER_MASK
        self._delay_ms = max(self._delay_ms - elapsed, 0)
        self._airtime.advance(elapsed)
        self._alarms_airtime.advance(elapsed)
        is_free = self._is_joined and not self._delay_ms
        is_plentiful = is_free and 2 * self._airtime.get_daily_ms() < self._budget_ms
        self._uplinks.end_batch(self._batch if is_plentiful else MOST_SAMPLES)
        if not (self._task or self._delay_ms):
            self._task = self._next_task()
        if not self._task:
            return False
        try:
            next(self._task)
        except StopIteration:
            self._task = None
        except LinkError as error:
            self._task = None
            self.set_status(FAILED, str(error))
            self._delay_ms = max(self._delay_ms, self._retry_ms)
            self._retry_ms = min(2 * self._retry_ms, _MAX_RETRY_MS)
        return True

    def get_sleep_limit_ms(self) -> int | None:
        return self._delay_ms if self._delay_ms and self._uplinks.waiting else None

    def get_batch_limit(self) -> int | None:
        if self._uplinks.limit == LEAST_LIMIT:
            return 1  # nearly every sample fills an uplink
        return min(self._batch, self._uplinks.get_sample_limit())

    def _next_task(self) -> Iterator[None] | None:
        if self._is_joined and not self._knows_rate:
            return self._query_data_rate()
        longest = airtime_ms(self._uplinks.limit, self._spreading)
        if not self._uplinks.waiting or self._airtime.get_hourly_ms() + longest > self._hourly_ms:
            return None
        # Samples leave a fifth of the budget to alarms. Alarms take no more than half of it, or a
        # sensor that comes and goes would silence the others.
        left = self._budget_ms - longest
        with_alarms = self._alarms_airtime.get_daily_ms() < self._budget_ms // 2
        is_urgent = with_alarms and self._uplinks.has_alarms
        if self._airtime.get_daily_ms() > (left if is_urgent else left - self._budget_ms // 5):
            return None
        if not self._is_joined:
            return self._join()
        is_prompt = clock.since(self._block.uptime) < _PROMPT_MS
        uplink = self._uplinks.peek(is_prompt, with_alarms)
        return uplink and self._send(*uplink, is_urgent)

    def _join(self) -> Iterator[None]:
        yield from self._modem.configure(**self._network)
        yield from self._query_data_rate()
        self._is_joined = yield from self._modem.join()
        self._airtime.add(airtime_ms(_JOIN_BYTES, self._spreading))
        if not self._is_joined:
            raise LinkError("no network lets it join: check its keys, region and antenna")
        self._knows_rate = False
        self.set_status(WORKING)
        self._uplinks.announce()

    def _query_data_rate(self) -> Iterator[None]:
        limit, self._spreading = yield from self._modem.data_rate()
        self._knows_rate, self._has_mac_backlog = True, limit < LEAST_LIMIT
        self._uplinks.resize(max(limit, LEAST_LIMIT))

    def _send(self, port: int, payload: bytes, is_alarm: bool) -> Iterator[None]:
        outcome, wait_ms = yield from self._modem.send(
            port, b"" if self._has_mac_backlog else payload
        )
        self._knows_rate = False  # the network may change it in its answer
        if outcome == "sent":
            if not self._has_mac_backlog:
                self._uplinks.sent()
            milliseconds = airtime_ms(len(payload), self._spreading)
            self._airtime.add(milliseconds)
            self._alarms_airtime.add(milliseconds if is_alarm else 0)
            self._delay_ms, self._retry_ms = milliseconds + _WINDOWS_MS, _FIRST_RETRY_MS
            self.set_status(WORKING)
        else:
            self._is_joined = outcome != "unjoined"
            self._delay_ms = max(wait_ms, _WINDOWS_MS)
