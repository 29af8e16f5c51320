"""The active alarms. A slot is a channel index or, after those, Q, T^2 and one that is unused."""

from micropython import const

from node.words import zeros

# Causes. Their numbers are in frames and in flash, so they never change; 2, 3 and 10 stay free.
OFFSET = const(1)
NOISE = const(4)
STUCK = const(5)  # this one and the next two are found by node.alarms.readings
ABSENT = const(6)
RANGE = const(7)
Q_CAUSE = const(8)
T2_CAUSE = const(9)


class Alarms:
    STATE = (
        "causes",
        "sizes",
        "onsets",
        "muted",
        "active_count",
        "has_unsent_change",
        "has_unsaved_change",
    )

    def __init__(self, channel_count: int) -> None:
        self.causes = bytearray(channel_count + 3)  # 0 where no alarm is active
        self.sizes = zeros(channel_count + 3)
        self.onsets = zeros(channel_count + 3)  # the number of the fault's first sample
        self.muted = bytearray(channel_count + 3)  # 1 if acknowledged: the pin ignores the alarm
        self.active_count = 0  # the number of active alarms that are not muted
        self.has_unsent_change = False  # a change has yet to be sent
        self.is_due = False  # an alarm frame is to leave after the last sample tested
        self.has_unsaved_change = False  # a change has yet to be written to flash

    def set(self, slot: int, cause: int, size: int, onset: int) -> None:
        """Raise the alarm in `slot`, or replace it."""
        self.active_count += (cause > 0) - (self.causes[slot] > 0) + self.muted[slot]
        self.muted[slot] = 0
        self.causes[slot], self.sizes[slot], self.onsets[slot] = cause, size, onset
        self.has_unsent_change = self.has_unsaved_change = True

    def clear(self, slot: int) -> None:
        self.set(slot, 0, 0, 0)

    def mute(self, channel: int) -> None:
        """Take an offset or noise alarm off the pin, until it ends or changes."""
        if 0 < self.causes[channel] < STUCK and not self.muted[channel]:
            self.muted[channel] = 1
            self.active_count -= 1
            self.has_unsaved_change = True
