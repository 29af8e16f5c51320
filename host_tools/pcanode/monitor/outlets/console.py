"""What the monitor prints."""

import math
import time
from datetime import datetime
from functools import lru_cache

import numpy as np

from pcanode import wire
from pcanode.model import Model
from pcanode.monitor.inlets import Inlet
from pcanode.monitor.receiver import Receiver
from pcanode.monitor.receiver.summary import News, Summary
from pcanode.monitor.store import history
from pcanode.text import printable

_ROW_S = 1.0
_ROWS_A_HEADER = 20
_LABELS = {"alarm": "ALARM ", "stale": "STALE "}


def say(text: str, at: float | None = None) -> None:
    """Print a line with its time. A name cannot send the terminal a command."""
    moment = datetime.fromtimestamp(time.time() if at is None else at)
    stamp = f"{moment:%H:%M:%S}" if moment.date() == datetime.now().date() else f"{moment:%F %T}"
    print(stamp, printable(text), flush=True)


@lru_cache(maxsize=2048)
def shown_decimals(model: Model) -> list[int]:
    """Enough decimals to show each channel's tolerance, and the same for like channels."""
    units, tolerances = np.array(model.units), model.tolerance
    typical = np.array([np.median(tolerances[units == unit]) for unit in units])
    shown = np.where(np.abs(np.log10(tolerances / typical)) < 0.5, typical, tolerances)
    return [max(math.ceil(0.3 - math.log10(tolerance)), 0) for tolerance in shown]


def tally(summaries: list[Summary]) -> str:
    samples, lost = (sum(s.totals[name] for s in summaries) for name in ("samples", "lost"))
    nodes = f"{len(summaries):,} node{'' if len(summaries) == 1 else 's'}"
    return f"{samples:,} samples of {nodes} are stored, {lost:,} lost"


class Journal:
    """Prints news, warnings, and the troubles of the inlet."""

    def __init__(self, receiver: Receiver, inlet: Inlet) -> None:
        self._receiver, self._inlet = receiver, inlet
        self._trouble = ""
        self._warnings = 0
        for summary in receiver.summaries.values():
            for words in summary.standing_words():
                say(f"{summary.name}: when last heard, {words}")

    def update(self, news: list[News]) -> None:
        if self._inlet.trouble != self._trouble:
            self._trouble = self._inlet.trouble
            say(self._trouble or f"receiving from {self._inlet.name} again")
        for warning in self._receiver.warnings[self._warnings :]:
            say(warning)
            self._warnings += 1
        for item in news:
            say(f"{_LABELS.get(item.details['event'], '')}{item.node}: {item.text}", item.time)


class Readings:
    """Prints one node's latest sample, once a second at most."""

    def __init__(self, receiver: Receiver, node: str) -> None:
        self._receiver, self._node = receiver, node
        summary = receiver.summaries.get(node)
        self._samples = summary.totals["samples"] if summary else 0
        self._printed = 0.0
        self._model: Model | None = None
        self._rows = 0

    def update(self, news: list[News]) -> None:
        summary = self._receiver.summaries.get(self._node)
        if not summary or not summary.model or summary.totals["samples"] == self._samples:
            return
        if time.monotonic() - self._printed >= _ROW_S:
            self._samples, self._printed = summary.totals["samples"], time.monotonic()
            if block := history.latest(self._receiver.store, summary.boot, summary.model):
                self._print(summary.model, block)

    def _print(self, model: Model, block: wire.Block) -> None:
        decimals = shown_decimals(model)
        widths = [
            max(len(name), len(unit), *(len(f"{edge:.{n}f}") for edge in edges))
            for name, unit, n, *edges in zip(
                model.channels, model.units, decimals, model.low, model.high, strict=True
            )
        ]
        values = [
            "-" if math.isnan(value) else f"{value:.{n}f}"
            for value, n in zip(block.readings[-1], decimals, strict=True)
        ]
        if model is not self._model or self._rows >= _ROWS_A_HEADER:
            self._model, self._rows = model, 0
        header = (
            [] if self._rows else [cells for cells in (model.channels, model.units) if any(cells)]
        )
        for cells in (*header, values):
            say(" ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True)))
        self._rows += 1
