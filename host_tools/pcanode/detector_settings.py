"""The settings of the node's detector, and the versions of their stored form.

The stored form is DETECTOR in model.py. MODEL_ID covers it, so a model keeps the one it was given.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcanode.errors import UserError

VERSION = 2
MIN_FROZEN_REPEATS = 8
_UNKNOWN_CHANGE = 1 << 12  # grid steps: about the root of the Q limit

Steps = NDArray[np.int64]


@dataclass(frozen=True)
class DetectorSettings:
    """Each array has an entry for each channel, in grid steps unless its comment says otherwise."""

    is_tracking: bool  # Q is measured from a tracked baseline
    row_count: int  # of the training log; 0 in an untrained model
    false_alarm_rate: float  # the target, for each sample
    lowest: Steps  # the range of valid readings
    highest: Steps
    resolutions: Steps  # 0 if too fine to tell
    large_changes: Steps  # a larger change from one sample to the next is a jump
    stuck_repeats: Steps  # a count: more repeats of one reading are suspicious
    stuck_moves: Steps  # how far the residual must move meanwhile
    frozen_repeats: int  # a count: more repeats of a whole sample are suspicious
    clips: Steps  # the residual that counts most in a CUSUM; unused with a tracked baseline
    alarm_q_limit: float  # the least Q that raises an alarm if it lasts
    t2_limit: float  # unused with a tracked baseline
    smallest_faults: NDArray[np.float64]  # in the channel's unit

    @classmethod
    def from_literal(cls, stored: Mapping[str, Any]) -> "DetectorSettings":
        """Read any version. A field that version 1 or an untrained model lacks has a default."""
        if stored.get("version") not in range(1, VERSION + 1):
            raise UserError(
                "this pcanode cannot read the model's detector settings; "
                "upgrade pcanode, or fit the model again"
            )
        shape = len(stored["lowest"])
        stored = {**_DEFAULTS, **stored}
        values = {name: stored[key] for name, key in _KEYS.items()}
        for name, value in values.items():
            if cls.__annotations__[name] not in (bool, int, float):
                values[name] = np.broadcast_to(value, shape)
        return cls(**values)

    def to_literal(self) -> dict[str, Any]:
        stored = {key: np.asarray(getattr(self, name)).tolist() for name, key in _KEYS.items()}
        return {"version": VERSION, **stored}


# The key that stores each field. These never change.
_KEYS = {
    "is_tracking": "drifting",
    "row_count": "rows",
    "false_alarm_rate": "false_alarms",
    "lowest": "lowest",
    "highest": "highest",
    "resolutions": "resolutions",
    "large_changes": "large_changes",
    "stuck_repeats": "stuck_repeats",
    "stuck_moves": "stuck_moves",
    "frozen_repeats": "frozen_repeats",
    "clips": "level_clips",
    "alarm_q_limit": "q_limit",
    "t2_limit": "t2_limit",
    "smallest_faults": "smallest_faults",
}
_DEFAULTS = {
    "resolutions": 0,
    "large_changes": _UNKNOWN_CHANGE,
    "frozen_repeats": 3 * MIN_FROZEN_REPEATS,
    "rows": 0,
    "false_alarms": 0.0,
    "level_clips": 0,
    "q_limit": 0.0,
    "t2_limit": 0.0,
}
