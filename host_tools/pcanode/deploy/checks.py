"""What can be refused, or foretold, before anything is copied to a board."""

from collections.abc import Iterator
from dataclasses import replace

from pcanode import firmware, wire
from pcanode.deploy import airtime
from pcanode.deploy.facts import Facts
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.profile import Profile
from pcanode.quantities import DAY, byte_count, duration
from pcanode.wire.plain import get_plain_dtype
from pcanode.wire.samples import scheme_of

_FULL_BATCH = 32
_STATUS_SHARE = 2  # bytes a frame: every sixteenth is followed by a status frame
_WORTH_SAVING = 1.5  # times the bytes
_OLDEST_FOR_PICO_W = (1, 27)  # before it, a sleep on the second core can stop the radio


def bytes_a_sample(profile: Profile, model: Model) -> float:
    """What a healthy node sends after its first day."""
    framing = wire.framing(model, period=profile.period, **profile.link.framing)
    writing = firmware.load("node.frames.writer")
    max_payload = writing.payload_limit(len(model.channels), framing["batch"], framing["max_frame"])

    def payload(samples: int) -> int:
        if framing["plain"]:
            return samples * get_plain_dtype(model).itemsize
        return round(scheme_of(model).usual_bytes(samples))

    samples = max(
        (n for n in range(1, framing["batch"] + 1) if payload(n) <= max_payload), default=1
    )
    writer, sizes = writing.Writer(model.model_id, max_payload), []
    writer.connect(lambda _frame, length, _samples: sizes.append(length), 0)
    seq, length = round(DAY / profile.period), min(payload(samples), max_payload)
    writer.send(writing.CODED, bytes(length), length, seq, 1000 * DAY, samples)
    return float(sizes[0] + _STATUS_SHARE) / samples


def cost(profile: Profile, model: Model) -> Iterator[str]:
    """What the node will send. Raises UserError if its link cannot carry that."""
    if profile.link.kind == "lorawan":
        yield from airtime.cost(profile, model)
        return
    size = bytes_a_sample(profile, model)
    needed, carried = size / profile.period, profile.link.bytes_a_second
    is_known = bool(scheme_of(model).usual_bits or profile.link.framing.get("plain"))
    if is_known and needed > carried:
        raise UserError(
            f"the node would send {needed:,.0f} bytes a second, and its link carries "
            f"{carried:,.0f}; lower the rate, or raise the batch, the baud or the tolerance"
        )
    about = "about" if is_known else "at most about"
    yield f"It will send {about} {size:.1f} bytes a sample, {byte_count(needed * DAY)} a day"
    framing = dict(profile.link.framing)
    latency = framing.pop("latency", None)
    if latency is not None and wire.batch_size(None, latency, profile.period) < _FULL_BATCH:
        least = bytes_a_sample(replace(profile, link=replace(profile.link, framing=framing)), model)
        if size > _WORTH_SAVING * least:
            yield (
                f"Note: a latency of {duration(latency)} keeps frames short. With "
                f"{duration(_FULL_BATCH * profile.period)} a sample would take {least:.1f} bytes"
            )


def require_fit(facts: Facts, profile: Profile, force: bool) -> None:
    facts.require_supported(profile.board)
    if facts.has_foreign_main and not force:
        raise UserError(
            "the board has a main.py that pcanode did not write; add --force to replace it "
            "(a copy stays on the board)"
        )
    if profile.engine == "ulab" and not facts.ulab:
        raise UserError('the board has no ulab; flash an image with it, or set engine = "auto"')
    mqtt = profile.link.mqtt
    if (queue := (mqtt or profile.link).queue_bytes) > facts.heap_bytes // 2:
        raise UserError(
            f"a queue of {byte_count(queue)} does not fit beside the node in this board's "
            f"{byte_count(facts.heap_bytes)} of RAM; lower queue_bytes"
        )
    if mqtt and not (facts.wifi or facts.is_unix):
        raise UserError("this board's MicroPython has no Wi-Fi; flash the image for a W board")
    if mqtt and profile.board.is_rp2 and facts.version < _OLDEST_FOR_PICO_W:
        raise UserError("this MicroPython can stop a Pico W's radio; flash 1.27 or later")
