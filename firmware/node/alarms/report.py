"""Alarm frames: all active alarms, sent at once on a change and repeated in case one is lost.

A payload is the first and last slot that it covers, then a record for each alarm between.
"""

from struct import pack_into

from micropython import const

from node.block import COUNTER_MASK
from node.frames.writer import ALARM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.alarms.alarms import Alarms
    from node.block import Block
    from node.frames.writer import Writer

_HEADER_BYTES = const(2)
_RECORD_BYTES = const(8)
REPEAT = const(0x80)  # in the first slot

# Samples between repeats. Each interval is sixteen times the last, up to a limit.
_FIRST_INTERVAL = const(48)
_ALARM_INTERVAL = const(256)
_IDLE_INTERVAL = const(2048)


class Reporter:
    STATE = ("countdown", "_interval")

    def __init__(self, alarms: Alarms, block: Block, writer: Writer) -> None:
        self._alarms, self._block, self._writer = alarms, block, writer
        self._payload = bytearray(min(writer.payload_limit, _HEADER_BYTES + 16 * _RECORD_BYTES))
        self.countdown = 0  # samples until the next repeat; 0 until there has been an alarm
        self._interval = 0

    def report(self, index: int) -> None:
        alarms = self._alarms
        if alarms.has_unsent_change:
            repeat, self._interval = 0, _FIRST_INTERVAL
        else:
            longest = _ALARM_INTERVAL if alarms.active_count else _IDLE_INTERVAL
            repeat, self._interval = REPEAT, min(16 * self._interval, longest)
        self.countdown = self._interval
        alarms.has_unsent_change = alarms.is_due = False
        self._send(self._block.get_seq(index), self._block.uptimes[index], repeat)

    def _send(self, seq: int, uptime: int, repeat: int) -> None:
        alarms, payload = self._alarms, self._payload
        causes = alarms.causes
        payload[0], length = repeat, _HEADER_BYTES
        for slot in range(len(causes)):
            if causes[slot]:
                if length + _RECORD_BYTES > len(payload):
                    payload[1] = slot - 1
                    self._writer.send(ALARM, payload, length, seq, uptime)
                    payload[0], length = slot | repeat, _HEADER_BYTES
                age = min((seq - alarms.onsets[slot]) & COUNTER_MASK, 0xFFFF)
                pack_into("<BBHi", payload, length, slot, causes[slot], age, alarms.sizes[slot])
                length += _RECORD_BYTES
        payload[1] = len(causes) - 1
        self._writer.send(ALARM, payload, length, seq, uptime)
