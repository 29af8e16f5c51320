"""A checked log as one HTML file: every channel, and a close-up of each sensor's faults."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from pcanode.checking.result import CheckResult
from pcanode.checking.summary import FAULT_HEADER, format_group, format_totals, group_faults
from pcanode.envelope import Envelope
from pcanode.health import Fault
from pcanode.health.flags import FAIL, PASS, SUSPECT
from pcanode.logs import find_gaps
from pcanode.model import Floats
from pcanode.report import AMBER, BLUE, GREY, INK, RED, format_label, render_page, render_svg
from pcanode.text import printable, some

_COLOURS = {PASS: BLUE, SUSPECT: AMBER, FAIL: RED}
_BIN_COUNT = 400  # across a plot
_MAX_CLOSE_UPS = 24
_MAX_NEIGHBOURS = 8  # the other channels in a close-up
_MIN_MARGIN_ROWS = 48  # on either side of a fault in its close-up
_SECONDS_PER_DAY = 86_400


def render_report(result: CheckResult) -> str:
    groups = group_faults(result.assessment)
    return render_page(
        Path(__file__).with_suffix(".html"),
        title=f"Check of {some([path.name for path in result.log.paths])}",
        totals=format_totals(result),
        model=result.model,
        notes=result.log.notes(),
        header=FAULT_HEADER,
        rows=[format_group(result, group) for group in groups],
        close_ups=[
            render_svg(_draw_close_up, 4.6, 2.4, result, group.longest)
            for group in groups[:_MAX_CLOSE_UPS]
        ],
        overview=render_svg(_draw_overview, 10, 0.5 + 1.1 * len(result.log.channels), result),
    )


def _draw_overview(figure: Figure, result: CheckResult) -> None:
    panels = figure.subplots(len(result.log.channels), sharex=True, squeeze=False)[:, 0]
    for channel, axes in enumerate(panels):
        _plot_channel(axes, result, slice(None), channel)
        axes.set_title(format_label(result.log.channels[channel]), loc="left", size=9, pad=2)
        axes.tick_params(labelbottom=channel % 8 == 7 or axes is panels[-1])


def _draw_close_up(figure: Figure, result: CheckResult, fault: Fault) -> None:
    axes, units = figure.add_subplot(), result.log.units
    margin = max((fault.end - fault.start) // 2, _MIN_MARGIN_ROWS)
    rows = slice(max(fault.start - margin, 0), fault.end + margin)
    _plot_channel(axes, result, rows, fault.channel)
    is_flagged = result.assessment.flags[rows, fault.channel] != PASS
    estimates = np.where(is_flagged, result.filled[rows, fault.channel], np.nan)
    axes.plot(*_thin(result, rows, estimates), color=INK, linewidth=0.8)
    axes.set_ylim(axes.get_ylim())  # the others may leave the frame
    others = sorted(range(len(units)), key=lambda channel: abs(channel - fault.channel))[1:]
    for channel in [c for c in others if units[c] == units[fault.channel]][:_MAX_NEIGHBOURS]:
        line = _thin(result, rows, result.readings[rows, channel])
        axes.plot(*line, color=GREY, linewidth=0.5, alpha=0.4, zorder=1)


def _plot_channel(axes: Axes, result: CheckResult, rows: slice, channel: int) -> None:
    """Plot the readings in the colours of their flags, and label the axes."""
    readings, flags = result.readings[rows, channel], result.assessment.flags[rows, channel]
    for flag, colour in _COLOURS.items():
        if (flags == flag).any():
            line = _thin(result, rows, np.where(flags == flag, readings, np.nan))
            marker = "" if flag == PASS else "."  # a lone reading makes no line
            axes.plot(*line, color=colour, linewidth=0.8, marker=marker, markersize=3)
    axes.set_ylabel(printable(result.log.units[channel]))
    axes.margins(x=0.005)
    if result.log.time_origin and result.times is not None:
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif axes is axes.figure.axes[-1]:
        axes.set_xlabel("sample" if result.times is None else "time, s")


def _thin(result: CheckResult, rows: slice, values: Floats) -> tuple[Floats, Floats]:
    """Return x and y of a line through each bin's extremes, broken at the gaps of the log."""
    times, gaps = result.times, np.zeros(0)
    if times is None or result.log.period is None:
        positions = np.arange(1.0, len(result.readings) + 1)[rows]
    else:
        positions = times[rows] / (_SECONDS_PER_DAY if result.log.time_origin else 1)
        gaps = positions[find_gaps(times[rows], result.log.period)]
    keys = (positions - positions[0]) * _BIN_COUNT // (np.ptp(positions) or 1)
    bins = Envelope.of(positions, values[:, None]).merged(keys)
    x = np.column_stack([bins.first, bins.last]).ravel()
    y = np.column_stack([bins.low, bins.high]).ravel()
    breaks = 2 * np.flatnonzero(np.isin(bins.first, gaps))
    return np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan)
