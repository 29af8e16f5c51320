"""The host's side of the node's detector: its calibration, and its frames as events."""

from pcanode.alarms.calibration import calibrate
from pcanode.alarms.events import ENDINGS, Absence, Event, describe, ending
from pcanode.alarms.frames import is_repeat, read_frame
from pcanode.alarms.integers import integers
from pcanode.alarms.settings import (
    rows_advised,
    smallest_faults,
    suits,
    summary,
    t2_limit,
)

__all__ = [
    "ENDINGS",
    "Absence",
    "Event",
    "calibrate",
    "describe",
    "ending",
    "integers",
    "is_repeat",
    "read_frame",
    "rows_advised",
    "smallest_faults",
    "suits",
    "summary",
    "t2_limit",
]
