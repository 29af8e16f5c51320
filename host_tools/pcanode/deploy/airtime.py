"""What a healthy LoRaWAN node will put on the air."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from pcanode import firmware, wire
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.profile import Profile
from pcanode.quantities import DAY
from pcanode.wire.samples import scheme_of

_HEADER_BYTES: int = firmware.load("node.frames.uplinks").HEADER_BYTES
_airtime_ms = firmware.load("node.links.airtime").airtime_ms
_FULL_FRAMES_FROM, _SAMPLES_SHARE = 0.5, 0.8  # of the budget, as in node/links/lorawan.py
USUAL_FACTOR = 9
# The payload limit at a spreading factor. The slowest rate's is the region's.
_LIMITS = {7: 242, USUAL_FACTOR: 53}
_SLOWEST_FACTORS = {11: 10, 51: 12}


class Traffic(NamedTuple):
    """Of a day."""

    uplinks: float
    seconds: float
    payload_bytes: float


def traffic(profile: Profile, model: Model, factor: int = USUAL_FACTOR) -> Traffic:
    framing, batch = wire.lorawan_framing(model, period=profile.period, **profile.link.framing)
    found = _traffic(profile, model, factor, batch)
    if found.seconds > _FULL_FRAMES_FROM * _budget(profile):
        return _traffic(profile, model, factor, framing["batch"])
    return found


def cost(profile: Profile, model: Model) -> Iterator[str]:
    """Raises UserError if no data rate is fast enough."""
    slowest = _SLOWEST_FACTORS[profile.link.settings["least_limit"]]
    by_factor = {factor: traffic(profile, model, factor) for factor in (*_LIMITS, slowest)}
    max_seconds = _SAMPLES_SHARE * _budget(profile)
    remedy = "lengthen the period, widen the tolerance, or raise airtime on a network of your own"
    if by_factor[7].seconds > max_seconds:
        raise UserError(
            f"even at SF7 the node needs {by_factor[7].seconds:,.0f} s on the air a day, and its "
            f"samples have {max_seconds:.0f}; {remedy}"
        )
    yield "On the air each day: " + "; ".join(
        f"{day.seconds:.1f} s in {day.uplinks:.0f} uplinks at SF{factor}"
        for factor, day in by_factor.items()
    )
    if too_slow := [factor for factor, day in by_factor.items() if day.seconds > max_seconds]:
        yield f"Note: at SF{too_slow[0]} its budget may run out and samples be dropped; {remedy}"


def _budget(profile: Profile) -> float:
    return float(profile.link.settings["budget_ms"] / 1000)


def _traffic(profile: Profile, model: Model, factor: int, batch: int) -> Traffic:
    def message_bytes(samples: int) -> int:
        if profile.link.framing.get("plain"):
            return _HEADER_BYTES + samples * (2 * len(model.basis) + 2)
        return _HEADER_BYTES + round(scheme_of(model).usual_bytes(samples))

    limit = _LIMITS.get(factor, profile.link.settings["least_limit"])
    samples = max((n for n in range(1, batch + 1) if message_bytes(n) <= limit), default=1)
    size = message_bytes(samples)
    parts = 1 if size <= limit else math.ceil((size + 1) / (limit - 1))
    uplinks, each = parts * DAY / profile.period / samples, math.ceil(size / parts) + (parts > 1)
    return Traffic(uplinks, uplinks * _airtime_ms(each, factor) / 1000, uplinks * each)
