"""Each sensor's health. docs/alarms.md explains the tests.

The `suite` runs independent tests on a stream of readings: those of single `readings`, the
`cross_sensor` test, the `wiring` test and the vote of `peers`. `verdicts` reports the worst finding
on each sensor as events, from which come `episodes` and `flags`. `node_health` does that live, with
the node's own alarms; `assessment` does it for a whole log, with the `flat_line` test.
"""

from pcanode.health.assessment import REASONS, Assessment, Fault, assess_readings, find_faults
from pcanode.health.flags import Flags
from pcanode.health.node_health import Health, Reason
from pcanode.health.suite import compute_gaps

__all__ = [
    "REASONS",
    "Assessment",
    "Fault",
    "Flags",
    "Health",
    "Reason",
    "assess_readings",
    "compute_gaps",
    "find_faults",
]
