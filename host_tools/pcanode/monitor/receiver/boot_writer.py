"""Stores the frames of one boot, and keeps its counts and its clock."""

from pcanode import wire
from pcanode.alarms import Event
from pcanode.monitor.judging.judge import Tell
from pcanode.monitor.receiver.anchoring import Anchoring
from pcanode.monitor.receiver.host_clock import HostClock
from pcanode.monitor.receiver.membership import STREAMS
from pcanode.monitor.store import Boot, Store, Stream
from pcanode.wire.samples import scheme_of


class BootWriter:
    def __init__(self, boot: Boot, store: Store, clock: HostClock, tell: Tell) -> None:
        self.boot = boot
        self.model = store.model(boot.model_id)
        self._store, self._tell = store, tell
        self._anchoring = Anchoring(boot, store, clock)
        self._unsaved = False

    def span(self, frame: wire.Frame) -> float:
        """The milliseconds from a frame's first sample to its last."""
        if frame.kind is not wire.Kind.CODED:
            return frame.lateness
        if not self.model:
            return (frame.samples - 1) * self.boot.period * 1000
        return (frame.samples - 1) * scheme_of(self.model).period + frame.lateness

    def take(self, placed: wire.Placed, now: float) -> None:
        """A frame that the store lacks. Raises ValueError for a malformed status frame."""
        boot, frame = self.boot, placed.frame
        stream = STREAMS.get(frame.kind)
        if stream is None:  # it leaves between two samples: the last one's uptime, the next's seq
            placed = placed._replace(seq=max(placed.seq - 1, 0))
        # Status frames are not stored, so only their number shows that they are no repeat.
        if stream is not None or placed.seq > boot.seq or not boot.heard:
            self._observe(placed, now)
        self._unsaved = True
        if stream is None:
            self._read_status(wire.read_status(frame), now)
            return
        self._store.add_frame(boot, stream, placed)
        if stream is Stream.EXACT:
            return
        boot.size += len(frame.raw)
        if stream is Stream.DATA:
            self._count(placed)

    def end(self) -> None:
        """Another boot has taken over."""
        self.boot.ended = self._unsaved = True

    def save(self) -> None:
        if self._unsaved:
            self._unsaved = False
            self._store.save_boot(self.boot)
            self._anchoring.save()

    def _observe(self, placed: wire.Placed, now: float) -> None:
        boot = self.boot
        if placed.seq < boot.first_seq:
            boot.first_seq, boot.first_uptime = placed.seq, placed.uptime
        if placed.seq >= boot.seq:
            boot.seq, boot.uptime = placed.seq, placed.uptime
        boot.heard = now
        self._anchoring.observe(placed.uptime + round(self.span(placed.frame)), now)

    def _count(self, placed: wire.Placed) -> None:
        boot, frame = self.boot, placed.frame
        if not boot.end_sample or placed.seq < boot.first_sample:
            boot.first_sample, boot.opening = placed.seq, frame.raw[-4:]
        boot.end_sample = max(boot.end_sample, placed.seq + frame.samples)
        boot.samples += frame.samples
        if placed.seq or frame.samples > 1:  # a boot's first sample leaves alone
            boot.batch = max(boot.batch, frame.samples)

    def _read_status(self, status: wire.Status, now: float) -> None:
        boot = self.boot
        if status.dropped > boot.dropped:
            text = f"dropped {status.dropped - boot.dropped:,} samples while its link was behind"
            self._tell(now, text, Event(boot.seq, "dropped", "link"))
        boot.overruns = max(boot.overruns, status.overruns)
        boot.dropped = max(boot.dropped, status.dropped)
        if status.battery_low and not boot.battery_low:
            text = f"has a low battery, {status.battery:.2f} V: replace or charge it"
            self._tell(now, text, Event(boot.seq, "battery", "link"))
        boot.battery, boot.battery_low = status.battery, status.battery_low
        if status.restart and not boot.restart:
            boot.restart = status.restart
            if not boot.is_new_model:
                text = f"reason for its last start: {status.restart}"
                self._tell(now, text, Event(0, "start", "link"))
