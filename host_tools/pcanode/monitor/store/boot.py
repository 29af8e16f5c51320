"""A node's life from one restart to the next, and its accounts."""

from dataclasses import dataclass

from pcanode import wire
from pcanode.wire.settings import DEFAULT_BATCH

_SILENCE_S = 60.0
_SILENT_FRAMES = 3


@dataclass
class Boot:
    """A row of the table `boots`, which the migrations explain."""

    id: int
    node: str
    boot_id: int
    model_id: int
    first_seq: int
    first_uptime: int
    seq: int
    uptime: int
    heard: float
    first_sample: int = 0
    end_sample: int = 0
    samples: int = 0
    size: int = 0
    overruns: int = 0
    dropped: int = 0
    restart: str = ""
    ended: bool = False
    batch: int = 0
    opening: bytes = b""
    unconfirmed: int = 0
    deleted: int = 0
    kept_from: int = 0
    battery: float | None = None
    battery_low: bool = False

    @property
    def is_new_model(self) -> bool:
        """Whether it began with a change of model, and no restart."""
        return self.restart == "new model"

    @property
    def known_batch(self) -> int:
        """0 at first, when frames may be cut short so that a receiver sees a reading at once."""
        return self.batch if self.samples > self.batch + 1 else 0

    @property
    def due(self) -> int:
        """How many samples should have come: all that it took, but for a frame in the making."""
        taken = self.seq + 1  # status and alarm frames carry the number of the present sample
        unsent = 0 if self.ended else self.known_batch or wire.MAX_BATCH
        return taken if taken > self.end_sample + unsent else self.end_sample

    @property
    def lost(self) -> int:
        return max(self.due - self.samples - self.deleted, 0)

    @property
    def period(self) -> float:
        """Seconds between samples, on average; 0 until two frames have shown it."""
        return (self.uptime - self.first_uptime) / 1000 / max(self.seq - self.first_seq, 1)

    @property
    def longest_silence(self) -> float:
        """Seconds without a frame, after which the node must be off or out of reach."""
        return self.silence_at(self.period)

    def silence_at(self, period: float) -> float:
        return max(
            _SILENCE_S,
            _SILENT_FRAMES * (self.known_batch or max(self.batch, DEFAULT_BATCH)) * period,
        )

    @property
    def started(self) -> int:
        """The uptime of sample 0, whether or not it was heard."""
        return self.first_uptime - round(self.first_seq * self.period * 1000)

    def uptime_of(self, seq: int) -> int:
        """About when a sample near the newest frame was taken."""
        return self.uptime + round((seq - self.seq) * self.period * 1000)
