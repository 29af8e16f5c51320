"""Self-contained HTML reports. Their plots are SVG whose text takes the colour of the page."""

import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from pcanode.text import printable

INK = "#010203"  # stands for the page's text colour
BLUE, RED, ORANGE, AMBER, GREY = "#3f7fc4", "#d9453a", "#e2661c", "#d99a1b", "#868e98"
_MAX_LABEL_LENGTH = 24


def render_page(template: Path, **values: object) -> str:
    """Render a Jinja `template`, which extends base.html, with `values` escaped."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True)
    return environment.get_template(template.name).render(values)


def render_svg(draw: Callable[..., None], width: float, height: float, *args: object) -> Markup:
    """Call `draw(figure, *args)` on a figure of `width` by `height` inches, and return its SVG."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        # The browser draws the text, so names stay text and our fonts do not matter.
        matplotlib.rc("svg", fonttype="none", hashsalt=draw.__name__)
        matplotlib.rc("text", parse_math=False, color=INK)
        matplotlib.rc("axes", edgecolor=GREY, labelcolor=INK)
        matplotlib.rc("xtick", color=GREY, labelcolor=INK)
        matplotlib.rc("ytick", color=GREY, labelcolor=INK)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("legend", frameon=False)
        matplotlib.rc("font", size=9)
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure, *args)
        for axes in figure.axes:
            for axis, scale in ((axes.xaxis, axes.get_xscale()), (axes.yaxis, axes.get_yscale())):
                if scale == "log":  # its own labels are mathematical markup
                    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
                    axis.set_minor_formatter("")
        text, no_metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=no_metadata, transparent=True)
    svg = "<svg" + text.getvalue().partition("<svg")[2]
    return Markup(re.sub(f"(fill|stroke): {INK}", r"\1: currentColor", svg))


def format_label(name: str) -> str:
    """Return a channel's name, shortened to fit an axis or a legend."""
    name = printable(name)
    return name if len(name) <= _MAX_LABEL_LENGTH else name[: _MAX_LABEL_LENGTH - 1] + "\u2026"
