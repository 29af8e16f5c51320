"""The quality flags that a node's stored events set."""

import math
from collections.abc import Sequence

from pcanode.alarms import ENDINGS
from pcanode.health import Flags
from pcanode.monitor.store.verdicts import Record
from pcanode.wire.table import BOOT_SPAN


def flags_of(records: Sequence[Record], channels: Sequence[str]) -> Flags:
    """A sample's position is `boot.id * BOOT_SPAN + seq`."""
    flags = Flags(channels)
    real = {record.turn for record in records if record.event.cause == "real"}
    for turn, _, event, _ in records:
        if event.channel is None or event.channel in channels:
            # A change that was real never was a fault, through whatever restarts and gaps.
            withdrawn = turn in real and event.event not in ENDINGS
            position = turn.boot * BOOT_SPAN + event.seq - event.backdate
            flags.add(event, -math.inf if withdrawn else position)
    return flags
