"""The report's plots."""

import re
from collections.abc import Iterable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pcanode import alarms
from pcanode.evaluation import Evaluation
from pcanode.evaluation.stretches import Stretch
from pcanode.health.episodes import Episode, find_covered
from pcanode.report import AMBER, BLUE, GREY, INK, ORANGE, RED, format_label
from pcanode.text import printable

_SHADES = {"alarm": RED, "suspect": AMBER, "stale": GREY}
_MOST_IN_LEGEND = 32


def readings(figure: Figure, evaluation: Evaluation, unit: str) -> None:
    """The whole log of the channels in one unit, and their errors."""
    model, whole = evaluation.model, evaluation.healthy.whole
    own = [c for c, each in enumerate(model.units) if each == unit]
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    palette = matplotlib.colormaps["tab10" if len(own) <= 10 else "turbo"]
    colours = palette(np.linspace(0.05, 0.9, max(len(own), 10)))[: len(own)]
    for c, colour in zip(own, colours, strict=True):
        _extremes(above, whole, c, color=colour)
        below.plot(whole.bins.middle, whole.errors[:, c], color=colour, linewidth=0.8)
    names = [None, *(model.channels[c] for c in own)]
    for axes, quantity in ((above, "reading"), (below, "error")):
        _shade(axes, whole, (f for f in evaluation.healthy.faults if f.verdict.channel in names))
        axes.set_ylabel(f"{quantity}, {printable(unit)}" if unit else quantity)
    if len(own) <= _MOST_IN_LEGEND:
        labels = [format_label(model.channels[c]) for c in own]
        figure.legend(above.lines, labels, loc="outside upper center", ncols=5)
    _date(below, evaluation, whole)


def close_up(figure: Figure, evaluation: Evaluation, number: int) -> None:
    """A fault, among the channels that share its unit."""
    model, healthy = evaluation.model, evaluation.healthy
    fault, stretch, axes = healthy.faults[number], healthy.close_ups[number], figure.add_subplot()
    blamed = model.channels.index(fault.verdict.channel) if fault.verdict.channel else None
    unit = model.units[blamed or 0]
    if blamed is not None:
        _extremes(axes, stretch, blamed, color=ORANGE, zorder=3)
        axes.plot(stretch.bins.middle, stretch.expected[:, blamed], "--", color=INK, linewidth=1)
        axes.set_ylim(axes.get_ylim())  # the others may leave the frame
    alike = [c for c, each in enumerate(model.units) if each == unit and c != blamed]
    axes.plot(
        stretch.bins.middle, stretch.bins.mean[:, alike], color=GREY, linewidth=0.5, alpha=0.6
    )
    axes.set_ylabel(printable(unit))
    _shade(axes, stretch, [fault])
    _date(axes, evaluation, stretch)


def distances(figure: Figure, evaluation: Evaluation) -> None:
    healthy, model = evaluation.healthy, evaluation.model
    q_limit = model.min_tracked_limit if model.is_tracking else model.q_limit
    limits = {"Q": q_limit, "T\u00b2": alarms.t2_limit(model)}
    panels, peaks = figure.subplots(2, sharex=True), healthy.peaks
    for axes, (name, limit), high in zip(panels, limits.items(), peaks.high.T, strict=False):
        axes.plot(peaks.middle, high.clip(min=limit / 1e4), color=BLUE, linewidth=0.8)
        axes.axhline(limit, color=GREY, linestyle="--", linewidth=1)
        axes.set(ylabel=name, yscale="log")
        _shade(axes, healthy.whole, healthy.faults)
    _date(panels[1], evaluation, healthy.whole)


def sensitivity(figure: Figure, evaluation: Evaluation) -> None:
    sized = {fault: found for fault, found in evaluation.sensitivity.items() if fault.size_in}
    panels = figure.subplots(1, max(len(sized), 1), sharey=True, squeeze=False)[0]
    for axes, (fault, results) in zip(panels, sized.items(), strict=False):
        for row, result in enumerate(results):
            if not result.seen:
                axes.text(0, row, " not seen", color=RED, verticalalignment="center")
        axes.barh(range(len(results)), [r.size * r.seen for r in results], color=BLUE)
        unit = "%" if fault.size_in == "percent" else "channel's unit"
        axes.set(title=fault.name, xlabel=unit, xlim=0)
    labels = [*map(format_label, evaluation.model.channels)]
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.5, -0.5)


def scree(figure: Figure, evaluation: Evaluation) -> None:
    axes = figure.add_subplot(title="Scree", xlabel="component", ylabel="variance", yscale="log")
    if (spectrum := evaluation.spectrum) is not None:
        floored = spectrum.clip(min=evaluation.model.q_limit / 1e6)
        axes.plot(range(1, len(spectrum) + 1), floored, ".-", color=GREY, label="this log")
    kept = evaluation.model.variances
    axes.plot(range(1, len(kept) + 1), kept, "o", color=BLUE, label="kept by the model")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def loadings(figure: Figure, evaluation: Evaluation) -> None:
    basis, labels = evaluation.model.basis, [*map(format_label, evaluation.model.channels)]
    axes = figure.add_subplot(title="Loadings", xlabel="component")
    size = np.abs(basis).max()
    components, channels = range(1, len(basis) + 1), range(len(labels))
    edges = np.arange(len(basis) + 1) + 0.5, np.arange(len(labels) + 1) - 0.5
    cells = axes.pcolormesh(*edges, basis.T, cmap="RdBu", vmin=-size, vmax=size)
    axes.set_xticks(components[:: -(-len(basis) // 12)])
    axes.set_yticks(channels, labels)
    axes.invert_yaxis()
    figure.colorbar(cells)


def _extremes(axes: Axes, stretch: Stretch, channel: int, **style: Any) -> None:
    """A line through the lowest and the highest reading of each point."""
    bins = stretch.bins
    values = np.column_stack([bins.low[:, channel], bins.high[:, channel]])
    axes.plot(
        np.column_stack([bins.first, bins.last]).ravel(), values.ravel(), linewidth=0.8, **style
    )


def _shade(axes: Axes, stretch: Stretch, faults: Iterable[Episode]) -> None:
    first, last, faults = stretch.bins.first, stretch.bins.last, list(faults)
    edges, across = np.append(first, last[-1] + 1), axes.get_xaxis_transform()
    for grade, colour in _SHADES.items():
        within = find_covered(
            [fault for fault in faults if fault.verdict.event == grade], first, last
        )
        runs = edges[np.flatnonzero(np.diff(within, prepend=False, append=False))].reshape(-1, 2)
        spans = [(start, end - start) for start, end in runs.tolist()]
        axes.broken_barh(spans, (0, 1), transform=across, color=colour, alpha=0.15, linewidth=0.5)


def _date(axes: Axes, evaluation: Evaluation, stretch: Stretch) -> None:
    labels = (printable(evaluation.when(row)) for row in stretch.ticks)
    axes.set_xticks(
        stretch.ticks, [re.sub(r"[ T](?=\d+:)", "\n", text, count=1) for text in labels]
    )
    axes.set_xlim(stretch.bins.first[0], stretch.bins.last[-1] + 1)
