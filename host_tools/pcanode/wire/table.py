"""The table of decoded readings."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pcanode.dates import Dates
from pcanode.health import Flags
from pcanode.health.filling import fill_gaps
from pcanode.health.relation import Relation
from pcanode.model import Floats, Model
from pcanode.wire.samples import Block, read_samples
from pcanode.wire.text import decimals

if TYPE_CHECKING:
    from pcanode.tables import WriteBlock

BOOT_SPAN = 1 << 40  # boot * this + seq puts all samples in order


class Table:
    """Its columns are seq, time, a column a channel, q_alarm, and what was asked for besides.

    `time` is the node's uptime, or else counts from the first of `times`, the seconds of each seq.
    """

    def __init__(
        self,
        model: Model,
        write_block: "WriteBlock",
        estimate: bool,
        scores: bool,
        flags: Flags | None = None,
        dates: Dates | None = None,
        times: Floats | None = None,
    ) -> None:
        self._model, self._write_block, self._scores = model, write_block, scores
        self._flags, self._dates, self._times = flags, dates, times
        self._estimate = estimate
        own = ["seq", "time", "q_alarm"]
        own += [*(f"t{j + 1}" for j in range(len(model.basis))), "q"] if scores else []
        own += ["estimated"] if estimate else []
        own += [f"{name} flag" for name in model.channels] if flags else []
        own += ["date"] if dates else []
        channels = [f"{name} (channel)" if name in own else name for name in model.channels]
        self._names = [*own[:2], *channels, *own[2:]]
        self.write(read_samples(model, []))  # the header, even if no sample follows

    def write(self, block: Block) -> None:
        import polars as pl  # slow to import, and not needed for events alone

        positions, readings = block.boot * BOOT_SPAN + block.seq, block.readings
        if self._estimate:
            readings = fill_gaps(readings, positions * 1.0, Relation.from_model(self._model))
        digits = decimals(self._model.tolerance).tolist()
        seconds = block.uptime / 1000
        if self._times is not None:
            seconds = np.round(self._times[block.seq] - self._times[0], 6)
        columns: list[NDArray[Any]] = [block.seq, seconds]
        # Adding 0 turns -0.0 into 0.0.
        columns += [np.round(x, n) + 0.0 for x, n in zip(readings.T, digits, strict=True)]
        columns += [block.q_alarm.view(np.uint8)]
        if self._scores:
            columns += [*np.vstack([self._model.transform(readings).T, block.q], dtype="f4")]
        series = [pl.Series(str(i), x, nan_to_null=True) for i, x in enumerate(columns)]
        if self._estimate:
            is_estimated = np.isnan(block.readings) & ~np.isnan(readings)
            names = np.array(self._model.channels)
            patterns, index = np.unique(is_estimated, axis=0, return_inverse=True)
            labels = ["; ".join(names[pattern]) or None for pattern in patterns]
            series.append(pl.Series("estimated", labels, pl.String).gather(index))
        if self._flags:
            flags = self._flags.compute_codes(positions, block.readings)
            series += [pl.Series(f"flag {i}", x) for i, x in enumerate(flags.T)]
        if self._dates:
            dates = self._dates.of(block.seq.tolist())
            series.append(pl.Series("date", [date or None for date in dates], pl.String))
        self._write_block(pl.DataFrame(dict(zip(self._names, series, strict=True))))
