"""How each node is. It is healthy only if it is heard, read and judged, and nothing stands."""

from collections.abc import Iterator
from typing import Any

from pcanode.monitor.receiver.summary import Summary, lacks_model
from pcanode.monitor.web.logbook import Lately
from pcanode.quantities import duration

Json = dict[str, Any]

# A lone loss or dropout is in the history. These say that the link cannot be relied on.
_POOR_LOSS = 0.1
_POOR_DROPOUTS = 3


def overview(summary: Summary, lately: Lately, cut_off: bool, now: float) -> Json:
    """`cut_off` is whether the monitor has lost its broker or port."""
    channels = summary.model.channels if summary.model else ()
    verdicts = [
        {
            "state": verdict.event,
            "text": verdict.text,
            "channel": channels.index(verdict.channel) if verdict.channel in channels else None,
        }
        for verdict in summary.standing
    ]
    others = [{"state": s, "text": t} for s, t in _troubles(summary, lately, cut_off, now)]
    return {
        "name": summary.name,
        "troubles": verdicts + others,
        "online": summary.online(now),
        "alarm": summary.has("alarm"),
        "channels": len(channels),
        "battery": summary.boot and summary.boot.battery,
        "learning": summary.learning and summary.learning._asdict(),
        "heard": summary.heard,
        **summary.totals,
    }


def _troubles(
    summary: Summary, lately: Lately, cut_off: bool, now: float
) -> Iterator[tuple[str, str]]:
    """What is amiss beside the verdicts, the most urgent first."""
    if summary.boot and not summary.model:
        yield "modelless", lacks_model(summary.boot.model_id)
    if cut_off and summary.connected is not False:
        yield "unknown", "cannot be heard while the monitor is cut off"
    elif not summary.online(now):
        yield "offline", "is not heard, so this is its last word"
    elif not (summary.boot and summary.boot.end_sample):
        yield "unknown", "has sent no readings since it started"
    if summary.model and summary.boot and summary.boot.end_sample and not summary.judged:
        yield "unknown", "its readings are still being judged"
    if summary.boot and summary.boot.battery_low:
        yield "battery", f"its battery is low, at {summary.boot.battery:.2f} V"
    if lately.loss >= _POOR_LOSS:
        yield "lossy", f"has lost {100 * lately.loss:.0f} % of its latest samples"
    if lately.dropouts >= _POOR_DROPOUTS:
        yield "lossy", f"has dropped out {lately.dropouts} times in {duration(lately.within)}"
    if summary.learning and summary.learning.offer:
        yield "offer", summary.learning.text
    elif summary.model and summary.model.is_blank:
        yield "learning", summary.learning.text if summary.learning else "has no model yet"
