"""What is said of a node's sensors and its model, as data and in words."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from pcanode.model import Model

ENDINGS = {"alarm": "clear", "suspect": "trusted", "stale": "fresh"}


class Absence(IntEnum):
    """Why a reading is missing, where the node can tell. These numbers travel in frames."""

    OPEN = 1
    SHORTED = 2
    UNDER = 3
    OVER = 4

    @property
    def words(self) -> str:
        return {
            Absence.OPEN: "an open circuit, or colder than it can measure",
            Absence.SHORTED: "a short circuit, or hotter than it can measure",
            Absence.UNDER: "its voltage is below the converter's range",
            Absence.OVER: "its voltage is above the converter's range",
        }[self]


@dataclass(frozen=True)
class Event:
    """The start or end of an alarm (alarm, clear) or a notice (suspect, trusted; stale, fresh).

    An `update` restates the size of an active one, and an `outlier` is one bad reading.
    `backdate` is how many samples before `seq` the
    change took place.

    `size` is the error in the channel's unit for offset, drift, gain and noise, the reading for
    stuck and range, an Absence or None for missing, and a multiple of the limit for q and t2.
    """

    seq: int
    event: str
    cause: str
    channel: str | None = None
    size: float | None = None
    backdate: int = field(default=0, compare=False)

    def as_json(self) -> dict[str, Any]:
        """The event as a line of an events file holds it."""
        line = {name: getattr(self, name) for name in ("seq", "event", "cause", "channel", "size")}
        if self.event == "outlier":
            return line | {"reading_seq": self.seq - self.backdate}
        return line | {"size": None, "why": self.absence.name.lower()} if self.absence else line

    @property
    def absence(self) -> Absence | None:
        return Absence(round(self.size)) if self.cause == "missing" and self.size else None


def ending(start: Event, seq: int) -> Event:
    return Event(seq, ENDINGS[start.event], start.cause, start.channel)


_WORDS = {
    ("alarm", "offset"): "{channel} reads {error} {direction}",
    ("alarm", "drift"): "{channel} has drifted and reads {error} {direction}",
    ("alarm", "gain"): "{channel} swings too {swing}, wrong by about {error}",
    ("alarm", "noise"): "{channel} is noisy, wrong by about {error}",
    ("alarm", "stuck"): "{channel} is stuck at {reading}",
    ("alarm", "missing"): "{channel} gives no reading",
    ("alarm", "range"): "{channel} reads {reading}, outside its range",
    ("alarm", "unit"): "{channel} seems to be in another unit of temperature than before",
    ("alarm", "q"): "the sensors disagree, and no single one is to blame",
    ("alarm", "t2"): "the sensors agree on a jump far beyond anything in the training log",
    ("clear", "stuck"): "{channel} is no longer stuck",
    ("clear", "missing"): "{channel} is no longer missing",
    ("clear", "range"): "{channel} is no longer out of range",
    ("clear", "q"): "the alarm on the sensors' disagreement has ended",
    ("clear", "t2"): "the alarm on the sensors' common jump has ended",
    ("clear", None): "the {cause} alarm on {channel} has ended",
    ("update", None): "{channel} is now wrong by about {error}",
    ("update", "offset"): "{channel} now reads {error} {direction}",
    ("update", "drift"): "{channel} now reads {error} {direction}",
    ("suspect", None): "{channel} is suspect: it seems to read {error} {direction}; check it",
    ("suspect", "drift"): "{channel} is suspect: it seems to have drifted {error} {way}; check it",
    ("suspect", "ambiguous"): "{channel} disagrees with another sensor, and either may be wrong",
    ("suspect", "noise"): "{channel} is suspect: it is noisy, by about {error}; check its wiring",
    ("alarm", "swap"): "{channel} has been swapped with another sensor",
    ("alarm", "spike"): "{channel} has a spike of {error} {way}",
    ("suspect", "swap"): "{channel} seems to have been swapped with another sensor",
    ("suspect", "jump"): "most sensors jumped at once, by more than their whole range so far",
    ("outlier", "spike"): "{channel} has a spike of {error} {way}",
    ("outlier", "range"): "{channel} reads {reading}, far outside its range",
    ("trusted", "jump"): "the sensors' common jump is no longer suspect",
    ("trusted", None): "{channel} is no longer suspect",
    ("stale", None): "the model no longer fits: record a new log and run pcanode fit on it",
    ("fresh", None): "the model fits again",
}
_WITHOUT_SIZE = {
    "alarm": "{channel} is wrong by more than the node can hold",
    "suspect": "{channel} is suspect: it moved and stayed there; check it",
}


def describe(event: Event, model: Model) -> str:
    """The event in words that need no statistics, such as "probe 5 reads 0.8 degC high"."""
    unit = model.units[model.channels.index(event.channel)] if event.channel else ""
    size = event.size or 0.0
    words = _WORDS.get((event.event, event.cause)) or _WORDS[event.event, None]
    if event.size is None and "{error}" in words:
        words = _WITHOUT_SIZE[event.event]
    if event.absence:
        words += f": {event.absence.words}"
    return words.format(
        channel=event.channel,
        cause=event.cause,
        error=f"{float(f'{abs(size):.2g}'):g} {unit}".rstrip(),
        reading="an off-scale value" if event.size is None else f"{size:.5g} {unit}".rstrip(),
        direction="high" if size > 0 else "low",
        way="up" if size > 0 else "down",
        swing="far" if size > 0 else "little",
    )
