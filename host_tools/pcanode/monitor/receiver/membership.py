"""Which boot a frame is from. A boot's id is 16 random bits, so in time one is drawn again."""

from pcanode import wire
from pcanode.monitor.store import Boot, Store, Stream
from pcanode.wire.timeline import unwrap

STREAMS = {
    wire.Kind.CODED: Stream.DATA,
    wire.Kind.PLAIN: Stream.DATA,
    wire.Kind.EXACT: Stream.EXACT,
    wire.Kind.ALARM: Stream.ALARMS,
}


def place(boot: Boot, frame: wire.Frame, span: float) -> wire.Placed:
    """Its place if it is from this boot. `span` is the milliseconds that its samples cover."""
    pace = boot.period * 1000 or span / max(frame.samples - 1, 1)
    return wire.Placed(frame, boot.id, *unwrap(frame, boot.seq, boot.uptime, pace))


def is_repeat(store: Store, boot: Boot, placed: wire.Placed) -> bool:
    """Whether the boot has this very frame."""
    stream = STREAMS.get(placed.frame.kind)
    return stream is not None and placed.seq <= boot.seq and store.has_frame(boot, stream, placed)


def was_deleted(boot: Boot, placed: wire.Placed) -> bool:
    """Whether the frame seems to be one that the boot had, before `--keep` took it."""
    if STREAMS.get(placed.frame.kind) is not Stream.DATA or placed.seq >= boot.kept_from:
        return False
    return placed.seq != boot.first_sample or placed.frame.raw[-4:] == boot.opening


def has_room(store: Store, boot: Boot, placed: wire.Placed) -> bool:
    """Whether a frame that the boot lacks falls where it has no other."""
    if STREAMS.get(placed.frame.kind) is not Stream.DATA or placed.seq >= boot.end_sample:
        return True
    before = store.last_frames(boot, Stream.DATA, 1, last=placed.uptime)
    after = [*store.frames(boot, Stream.DATA, first=placed.uptime + 1, limit=1)]
    low = before[0].seq + before[0].frame.samples if before else boot.kept_from
    high = after[0].seq if after else boot.end_sample
    return low <= placed.seq and placed.seq + placed.frame.samples <= high
