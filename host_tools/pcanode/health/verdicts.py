"""Makes one verdict for each sensor of all the findings against it, and reports it as events."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pcanode.alarms import ENDINGS, Event
from pcanode.health.findings import READING_CAUSES, Change, Finding, has_size_changed
from pcanode.health.state import Stateful

_MAX_REPAIR_DELAY = 64  # rows between two tests that see the same repair
_WIRING_CAUSES = ("swap", "unit")


class Verdicts(Stateful):
    STATE = ("findings", "reported", "starts", "repairs", "seen")

    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = channels
        self.findings: dict[int, dict[str, Finding]] = {}  # by slot and test
        self.reported: dict[int, Event] = {}  # by slot, with the latest size
        self.starts: dict[int, int] = {}  # the first row of each reported fault
        self.repairs: dict[int, int] = {}  # the row at which an offset last ended
        self.seen: list[int] = []  # slots whose size is not reported again

    def apply(self, changes: Iterable[Change], seq: int, row: int) -> list[Event]:
        """Take changes that became known together, at `seq`, which is `row` of the stream."""
        outliers, end_rows = dict[tuple[int, int], Event](), dict[int, int]()
        for _, test, slot, finding, end in changes:
            if finding and finding.grade == "outlier":
                if finding.cause == "range" or slot not in self.reported:
                    event = self._create_event(slot, finding, seq, row)
                    outliers.setdefault((slot, finding.start), event)
                continue
            findings = self.findings.setdefault(slot, {})
            if finding:
                findings[test] = finding
            elif ended := findings.pop(test, None):
                end_rows[slot] = end
                if ended.cause == "offset":  # the first test to see a repair dates it best
                    if not 0 < end - self.repairs.get(slot, end) <= _MAX_REPAIR_DELAY:
                        self.repairs[slot] = end
                    end_rows[slot] = self.repairs[slot]
        events = list(outliers.values())
        for slot, finding in sorted(self._select_findings().items()):
            events += self._report(slot, finding, seq, row, end_rows.get(slot, row))
        self.findings = {slot: findings for slot, findings in self.findings.items() if findings}
        return events

    def get_findings(self, test: str) -> dict[int, Finding]:
        return {slot: found[test] for slot, found in self.findings.items() if test in found}

    def _select_findings(self) -> Mapping[int, Finding | None]:
        """Return the most severe finding of each slot. A tie goes to the reported cause."""
        selected, width = dict[int, Finding | None](), len(self._channels)
        for slot, findings in self.findings.items():
            cause = self.reported[slot].cause if slot in self.reported else None
            selected[slot] = max(
                findings.values(),
                key=lambda f: (_get_severity(f.grade, f.cause), f.cause == cause),
                default=None,
            )
        if any(f and f.cause == "unit" for f in selected.values()):  # which explains a jump
            selected |= {slot: None for slot in (width, width + 1) if slot in selected}
        return selected

    def _report(
        self, slot: int, finding: Finding | None, seq: int, row: int, end: int
    ) -> list[Event]:
        old, events = self.reported.get(slot), []
        if old and finding:
            is_same = (finding.grade, finding.cause) == (old.event, old.cause)
            is_error = _is_error(old.cause) and _is_error(finding.cause)
            # A fault stays an alarm for as long as any test sees it.
            if is_same or (is_error and (old.event, finding.grade) == ("alarm", "suspect")):
                if is_error and has_size_changed(old.size, finding.size):
                    self.reported[slot] = new = replace(old, size=_round_size(finding))
                    events += [replace(new, seq=seq, event="update", backdate=0)]
                return [] if slot in self.seen else events
            if _get_severity(finding.grade, finding.cause) >= _get_severity(old.event, old.cause):
                end = max(finding.start, self.starts[slot])
        if old:
            events.append(Event(seq, ENDINGS[old.event], old.cause, old.channel, None, row - end))
            del self.reported[slot], self.starts[slot]
            self.repairs.pop(slot, None)
            self.seen = [other for other in self.seen if other != slot]
        if finding:
            events.append(self._create_event(slot, finding, seq, row))
            self.reported[slot], self.starts[slot] = events[-1], finding.start
        return events

    def _create_event(self, slot: int, finding: Finding, seq: int, row: int) -> Event:
        name = self._channels[slot] if slot < len(self._channels) else None
        size = _round_size(finding)
        return Event(seq, finding.grade, finding.cause, name, size, row - finding.start)


def _get_severity(grade: str, cause: str) -> tuple[bool, ...]:
    """A cause that says more outranks one that it explains: a stuck sensor also has an offset."""
    return cause == "missing", cause in READING_CAUSES, cause in _WIRING_CAUSES, grade == "alarm"


def _is_error(cause: str) -> bool:
    return cause in ("offset", "drift", "gain", "noise", "ambiguous", "spike")


def _round_size(finding: Finding) -> float | None:
    digits = 3 if _is_error(finding.cause) else 7
    return finding.size and float(f"{finding.size:.{digits}g}")
