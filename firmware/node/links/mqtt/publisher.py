"""Delivery of one queue's frames, from end to end.

A broker's acknowledgement is not enough: one that is killed forgets what it had taken. So every
message opens with a ticket, which the receiver sends back once the frames are on its disk.
Messages keep their order, so a ticket that comes back out of turn shows that one was lost.
"""

import os
import struct
from time import ticks_diff

from micropython import const

from node.links.mqtt.queue import Queue

# The mark, the publisher's id (new at every boot), the round, and the frames' start and end.
_TICKET = "<B3sBII"
_MARK = const(0x54)
TICKET_BYTES = const(13)

# A restarted broker may have forgotten the receiver, which then needs time to subscribe again.
_FIRST_RECEIPT_MS = const(30_000)
_PROBE_MS = const(1_000)
# A broker keeps so many messages for an absent receiver, whatever their size: so fill them.
_MAX_UNANSWERED = const(16)  # messages without a receipt, after which the receiver counts as absent
_MAX_FILL_MS = const(30_000)  # a power cut would lose what waits


class Publisher:
    STATE = ("queue", "unconfirmed", "_id", "_round")

    def __init__(self, number: int, size: int, message_bytes: int, sleeps: bool = False) -> None:
        """A message holds one frame, or as many as fit in `message_bytes`."""
        self._message_bytes, self._sleeps = message_bytes, sleeps
        self.queue = Queue(size)
        self.unconfirmed = 0  # samples released to the broker while no receiver responded
        self._id = bytearray(os.urandom(3))
        self._id[0] = self._id[0] & ~1 | number
        self._round = 0
        self._is_subscribed = False  # the broker is known to keep messages for the receiver
        self._connect_time = 0
        self._ticket_time = self._message_time = self._unanswered = 0
        may_wait = number and not sleeps  # an alarm never does, nor a radio
        self.fill_bytes = min(message_bytes, size // 8) if may_wait else 0

    def restart(self, now: int) -> None:
        """Begin a new connection. A node that sleeps assumes that the broker has stayed up."""
        self._rewind(self.queue.acked if self._sleeps else self.queue.tail)
        self._connect_time, self._is_subscribed = now, self._sleeps

    def take_message(self, now: int) -> bytes | None:
        """Return the next message to publish, if frames are waiting."""
        queue = self.queue
        start = queue.cursor
        if start == queue.head or self._is_filling(now):
            return None
        self._message_time, self._unanswered = now, min(self._unanswered + 1, _MAX_UNANSWERED)
        frames = queue.take(self._message_bytes)
        return self._make_ticket(start, now) + frames

    def take_probe(self, now: int) -> bytes | None:
        """Return a ticket without frames if receipts are overdue: its receipt would show a loss."""
        wait = _FIRST_RECEIPT_MS if self._is_subscribed else _PROBE_MS
        if self.queue.tail == self.queue.cursor or ticks_diff(now, self._ticket_time) < wait:
            return None
        return self._make_ticket(self.queue.cursor, now)

    def handle_puback(self, ticket: bytes) -> None:
        """The broker has acknowledged a message."""
        _, publisher_id, round_, _, end = struct.unpack(_TICKET, ticket)
        if publisher_id == self._id and round_ == self._round:
            self.queue.acknowledge(end)

    def handle_receipt(self, ticket: bytes) -> None:
        """The receiver has sent a ticket back."""
        _, publisher_id, round_, start, end = struct.unpack(_TICKET, ticket)
        if publisher_id != self._id or not self.queue.contains(end):
            return
        self._unanswered = 0
        if not self.queue.contains(start):
            self.queue.free(end)
            self._is_subscribed = True
        elif round_ == self._round:
            self._rewind(self.queue.tail)

    def release_unconfirmed(self, now: int) -> None:
        """While no receiver responds, free frames that the broker has, to fit new ones."""
        if self._is_subscribed or ticks_diff(now, self._connect_time) >= _FIRST_RECEIPT_MS:
            self._is_subscribed = True
            self.unconfirmed += self.queue.evict_acked()

    def _is_filling(self, now: int) -> bool:
        is_early = 0 <= ticks_diff(now, self._message_time) < _MAX_FILL_MS
        is_absent = self._unanswered == _MAX_UNANSWERED
        return is_absent and is_early and self.queue.get_unsent_bytes() < self.fill_bytes

    def _rewind(self, position: int) -> None:
        self.queue.rewind(position)
        self._round = (self._round + 1) & 255

    def _make_ticket(self, start: int, now: int) -> bytes:
        self._ticket_time = now
        return struct.pack(_TICKET, _MARK, self._id, self._round, start, self.queue.cursor)
