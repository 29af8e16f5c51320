"""The model of a node that has yet to learn: no components, and a coding that loses nothing.

The receiver rebuilds it from the node's description, so what is here must never change.
"""

import json
import math
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from pcanode.errors import UserError
from pcanode.model import MAX_CHANNELS, READING_LIMIT, Model
from pcanode.profile import Profile
from pcanode.wire.coding import scheme

_NOISE_STEPS = 256  # stands in for a sensor's noise where `deploy` makes up readings
_RANGE_STEPS = 1 << 20
_STUCK_REPEATS = 128  # at least; a receiver dates the fault back by them
_LARGE = 1 << 18  # as an expected size, the last context
_SIZE_BITS = 9  # the fraction bits of an expected size


@dataclass(frozen=True)
class Description:
    """What a node says of itself."""

    name: str  # on MQTT, if its profile gives one
    period: float
    channels: list[tuple[str, str, float, float]]  # name, unit, one count in it, and count 0

    @classmethod
    def of(cls, profile: Profile) -> "Description":
        channels = [(c.name, c.unit, float(abs(c.gain)), float(c.offset)) for c in profile.channels]
        return cls(profile.link.mqtt.name if profile.link.mqtt else "", profile.period, channels)

    @classmethod
    def parse(cls, text: bytes) -> "Description":
        try:
            name, period, channels = json.loads(text)
            found = cls(
                str(name),
                float(period),
                [(str(n), str(unit), float(step), float(zero)) for n, unit, step, zero in channels],
            )
            sizes = [found.period, *(step for _, _, step, _ in found.channels)]
            is_sound = all(1e-40 < size < 1e40 for size in sizes)
            is_sound &= all(f"{n}{unit}".isprintable() for n, unit, *_ in found.channels)
            is_sound &= all(math.isfinite(zero) for *_, zero in found.channels)
            if (
                is_sound
                and 2 <= len({c[0] for c in found.channels}) == len(channels) <= MAX_CHANNELS
            ):
                return found
        except (ValueError, TypeError, OverflowError, RecursionError):
            pass
        raise UserError("its description of itself is damaged")

    def encode(self) -> bytes:
        return json.dumps(astuple(self), ensure_ascii=False, separators=(",", ":")).encode()

    def blank_model(self) -> Model:
        names, units, steps, zeros = zip(*self.channels, strict=True)
        width, step, zero = len(names), np.array(steps), np.array(zeros)
        detector = {
            "version": 1,
            "drifting": False,
            "lowest": [1 - READING_LIMIT] * width,
            "highest": [READING_LIMIT - 1] * width,
            "stuck_repeats": [_STUCK_REPEATS] * width,
            "stuck_moves": [0] * width,
            "smallest_faults": [0] * width,
        }
        return Model(
            channels=names,
            units=units,
            mean=zero,
            scale=step,
            basis=np.zeros((0, width)),
            variances=np.zeros(0),
            q_limit=float(width * _NOISE_STEPS**2),
            noise=_NOISE_STEPS * step,
            low=zero - _RANGE_STEPS * step,
            high=zero + _RANGE_STEPS * step,
            tolerance=step,
            grid=1.0,
            period=self.period,
            detector=detector,
            coding=_lossless_coding(width, self.period),
        )


def for_profile(profile: Profile) -> Model:
    if profile.link.kind not in ("serial", "mqtt") or profile.link.framing.get("plain"):
        raise UserError(
            "a node can learn only if it sends its readings by USB or MQTT; for "
            f"{profile.name}, give a model from `pcanode record` and `pcanode fit`"
        )
    return Description.of(profile).blank_model()


def _lossless_coding(width: int, period: float) -> dict[str, Any]:
    """Each reading is its last one plus a correction, expected to be of the recent size."""
    return {
        "format": 1,
        "period": min(round(1000 * period), 1 << 28),
        "scores": 0,
        "order": list(range(width)),
        "shifts": [0] * (1 + width),
        "first_rules": [[0, 0, 1]] * (1 + width),
        "later_rules": [[0, 0, 1]] + [[1, 0, 1]] * width,
        "first_mixes": [[0, 0, 0]] + [[_LARGE, 0, 0]] * width,
        "later_mixes": [[0, 0, 0]] + [[1, 4, 0]] * width,
        "starts": [0] + [_LARGE >> 4] * width,
        "frequencies": [_frequencies(context) for context in range(scheme.AFTER_UNKNOWN + 1)],
        "first_bytes": 5 * width,
    }


def _frequencies(context: int) -> list[int]:
    """A class is half as likely for each bit by which its sizes differ from those expected."""
    bits = [floor.bit_length() for floor in scheme.CLASS_FLOORS[: scheme.UNKNOWN]]
    counts = [1024 >> min(abs(bit - max(context - _SIZE_BITS, 0)), 5) for bit in bits] + [16, 1]
    if not context:  # the Q flag, which is never set
        counts = [1] * scheme.CLASSES
    elif context == scheme.AFTER_UNKNOWN - 1:  # it has no upper end
        counts[16 : scheme.UNKNOWN] = [1024] * 4
    likeliest = scheme.UNKNOWN if context == scheme.AFTER_UNKNOWN else 0
    total = 1 << scheme.FREQUENCY_BITS
    if 0 < context < scheme.AFTER_UNKNOWN:
        counts = [count * total // sum(counts) for count in counts]
    counts[likeliest] += total - sum(counts)
    return counts
