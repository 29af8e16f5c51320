"""Which sensors were wrong, when and by how much, for the terminal and the report."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcanode import text
from pcanode.checking.columns import FLAG_NAMES
from pcanode.checking.result import CheckResult
from pcanode.health import REASONS, Assessment, Fault
from pcanode.health.findings import READING_CAUSES

FAULT_HEADER = ("sensor", "fault", "flag", "count", "samples", "longest from", "until", "size")
_MAX_TERMINAL_GROUPS = 12


class FaultGroup(NamedTuple):
    """The faults of one cause on one channel, or on several that have them at the same times."""

    channels: list[int]
    faults: list[Fault]  # of the first channel

    @property
    def sample_count(self) -> int:
        return sum(fault.end - fault.start for fault in self.faults)

    @property
    def longest(self) -> Fault:
        return max(self.faults, key=lambda fault: (fault.end - fault.start, abs(fault.size or 0)))


def group_faults(assessment: Assessment) -> list[FaultGroup]:
    """Return the groups with the most samples first, without faults that others hide."""
    by_channel = defaultdict(list)
    for fault in assessment.faults:
        reasons = assessment.reasons[fault.start : fault.end, fault.channel]
        if REASONS.index(fault.cause) in reasons:
            by_channel[fault.channel, fault.cause].append(fault)
    groups: dict[object, FaultGroup] = {}
    for (channel, cause), own in sorted(by_channel.items()):
        key = cause, *((fault.start, fault.end) for fault in own)
        groups.setdefault(key, FaultGroup([], own)).channels.append(channel)
    return sorted(groups.values(), key=lambda group: -group.sample_count)


def format_group(result: CheckResult, group: FaultGroup) -> list[str]:
    """Return the cells under FAULT_HEADER."""
    names, fault = [result.log.channels[channel] for channel in group.channels], group.longest
    size = ""
    if fault.size is not None and len(names) == 1:
        prefix = "reads " if fault.cause in READING_CAUSES else "+" * (fault.size > 0)
        size = prefix + text.quantity(fault.size, result.log.units[fault.channel], digits=3)
    return [
        "all" if len(names) == len(result.log.channels) > 1 else text.some(names, 3),
        fault.cause,
        FLAG_NAMES[max(fault.flag for fault in group.faults)],
        f"{len(group.faults):,}",
        f"{group.sample_count:,}",
        result.format_time(fault.start),
        result.format_time(fault.end - 1),
        size,
    ]


def format_totals(result: CheckResult) -> str:
    """Return a sentence with the number of readings that have each flag."""
    flags = result.assessment.flags
    counts = {name: np.count_nonzero(flags == flag) for flag, name in FLAG_NAMES.items()}
    parts = [f"{count:,} {name}" for name, count in counts.items() if count]
    return f"Checked {flags.size:,} readings: {', '.join(parts)}."


def format_summary(result: CheckResult) -> Iterator[str]:
    """Yield the lines for the terminal."""
    yield format_totals(result)
    groups = group_faults(result.assessment)
    if not groups:
        yield "No fault was found."
        return
    rows = [format_group(result, group) for group in groups[:_MAX_TERMINAL_GROUPS]]
    yield from map(str.rstrip, text.table(FAULT_HEADER, rows))
    if len(groups) > len(rows):
        yield f"  and {len(groups) - len(rows)} more lines of shorter faults, which --report lists"
