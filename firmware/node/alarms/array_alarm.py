"""An alarm on the whole array, for a statistic that stays over its limit."""

import micropython
from micropython import const

from node.words import zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.alarms.alarms import Alarms

_COUNTER_MASK = const((1 << 30) - 1)

_COUNT = const(0)  # samples over the limit less those under it, from 0 to _PERSISTENCE
_PERSISTENCE = const(1)
_ONSET = const(2)
_IS_ACTIVE = const(3)


class ArrayAlarm:
    STATE = ("_state",)

    def __init__(self, alarms: Alarms, slot: int, cause: int, persistence: int) -> None:
        """The alarm is raised after a net `persistence` samples over the limit."""
        self._alarms, self._slot, self._cause = alarms, slot, cause
        self._state = zeros(_IS_ACTIVE + 1)
        self._state[_PERSISTENCE] = persistence

    def resume(self) -> None:
        if self._alarms.causes[self._slot]:
            self._state[_COUNT], self._state[_IS_ACTIVE] = self._state[_PERSISTENCE], 1

    @micropython.viper
    def update(self, ratio: int, seq: int) -> int:
        """Count a sample, whose `ratio` is in 16ths of the limit, or 0 if it is not over it.

        Return the count. While that is 0, samples under the limit need no call.
        """
        state = ptr32(self._state)
        if ratio:
            if not state[_COUNT]:
                state[_ONSET] = seq & _COUNTER_MASK
            state[_COUNT] += int(state[_COUNT] < state[_PERSISTENCE])
            if state[_COUNT] == state[_PERSISTENCE] and not state[_IS_ACTIVE]:
                state[_IS_ACTIVE] = 1
                self._alarms.set(self._slot, self._cause, ratio, state[_ONSET])
        elif state[_COUNT]:
            state[_COUNT] -= 1
            if state[_IS_ACTIVE] > state[_COUNT]:
                state[_IS_ACTIVE] = 0
                self._alarms.clear(self._slot)
        return state[_COUNT]
