"""A boot's sample numbers and times, from the moments at which the network heard it.

The node's own clock is not sent: in deep sleep it may be wrong by a percent.
"""

from dataclasses import dataclass, field

from pcanode.wire.lorawan.messages import NODE

_WRAP = 1 << NODE.SEQ_BITS
_APART_S = 3600.0  # sightings this far apart give the period to a thousandth
_LEAST_APART_S = 60.0  # and nearer ones give it too roughly to count wraps by


@dataclass
class Timing:
    highest: int = 0  # seq
    origin: float = 0.0  # Unix time of sample 0
    sightings: list[tuple[int, float]] = field(default_factory=list)  # seq and time; the last few
    end: tuple[int, int] = (0, 0)  # the seq and least uptime that follow the samples so far

    def unwrap(self, low_bits: int, time: float) -> int:
        """The whole seq of a message that arrived then."""
        expected = self.highest
        if self.sightings and self.sightings[-1][1] - self.sightings[0][1] >= _LEAST_APART_S:
            seq, seen = self.sightings[-1]
            expected = max(expected, seq + round((time - seen) / self._period(1.0)))
        oldest = max(expected - NODE.OLDEST, 0)
        return int(oldest + (low_bits - oldest) % _WRAP)

    def see(self, seq: int, time: float, is_prompt: bool, usual_period: float) -> None:
        """The node took this sample at that time or, unless it `is_prompt`, earlier."""
        self.highest = max(self.highest, seq)
        sightings = self.sightings
        if not sightings:
            self.origin = time - seq * usual_period
            sightings.append((seq, time))
        elif is_prompt and seq > sightings[-1][0] and time > sightings[-1][1]:
            is_fresh = len(sightings) > 1 and sightings[-1][1] - sightings[-2][1] < _APART_S
            self.sightings = [*sightings[: len(sightings) - is_fresh], (seq, time)][-3:]

    def uptimes(self, seq: int, samples: int, usual_period: float) -> tuple[int, int]:
        """The milliseconds of a frame's first and last sample. Samples never run backward."""
        seen_seq, seen = self.sightings[-1]
        first, last = (
            max(round(1000 * (seen - self.origin + n * self._period(usual_period))), 0)
            for n in (seq - seen_seq, seq + max(samples - 1, 0) - seen_seq)
        )
        if samples and seq >= self.end[0]:
            first = max(first, self.end[1])
            last = max(last, first + samples - 1)
            self.end = seq + samples, last + 1
        return first, last

    def _period(self, usual: float) -> float:
        (first_seq, first), (last_seq, last) = self.sightings[0], self.sightings[-1]
        return (last - first) / (last_seq - first_seq) if last_seq > first_seq else usual
