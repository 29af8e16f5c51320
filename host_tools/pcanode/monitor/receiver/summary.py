"""What the receiver tells others about a node: its news, and its state at a commit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pcanode.model import Model
from pcanode.monitor.store import Boot
from pcanode.monitor.store.verdicts import Verdict

TOTALS = ("samples", "lost", "deleted", "size", "overruns", "dropped", "unconfirmed")


class News(NamedTuple):
    node: str
    time: float
    text: str
    details: dict[str, Any]  # seq, event, cause, channel, size


class Learning(NamedTuple):
    """What is being done about a node's model."""

    text: str
    progress: float | None = None  # from 0 to 1
    offer: bool = False  # a better model waits for the user's word

    @classmethod
    def so_far(cls, what: str, have: int, need: int, why: str = "") -> "Learning":
        text = f"{what}: {have:,} of at least {need:,} samples"
        return cls(f"{text}; {why}" if why else text, have / need)


@dataclass(frozen=True)
class Summary:
    """A node's state at a commit. Other threads may read it."""

    name: str
    connected: bool | None  # by its presence message, if there is one
    heard: float
    totals: dict[str, int]  # TOTALS of all boots, and the frames that were `rejected`
    boot: Boot | None = None
    model: Model | None = None
    standing: tuple[Verdict, ...] = ()  # the most urgent first
    judged: bool = False  # whether `standing` covers its stored readings
    learning: Learning | None = None

    def online(self, now: float) -> bool:
        """A broker that is killed forgets the wills, so long silence also means offline."""
        if self.connected is False:
            return False
        if self.boot and self.boot.period:
            return now - self.heard < self.boot.longest_silence
        if self.connected or not self.boot:
            return bool(self.connected)
        period = (self.model and self.model.period) or 0.0  # one sample shows no pace
        return now - self.heard < self.boot.silence_at(period)

    def has(self, event: str) -> bool:
        return any(mark.event == event for mark in self.standing)

    def standing_words(self) -> list[str]:
        return [verdict.text for verdict in self.standing]


def lacks_model(model_id: int) -> str:
    if not model_id:
        return "runs no model: fit one and deploy it"
    return f"runs model 0x{model_id:08X}; its frames are kept until you give monitor that model.py"


def restarted(boot: Boot) -> str:
    return f"restarted ({boot.restart})" if boot.restart else "restarted"
