"""Fits a model to a table in memory or to a log of any size."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pcanode.alarms.calibration import Baseline
from pcanode.errors import UserError
from pcanode.fitting.decomposition import Scaling
from pcanode.fitting.limits import Limit
from pcanode.fitting.options import Options
from pcanode.fitting.pipeline import Fit, fit_blocks
from pcanode.frames import select_channels
from pcanode.logs import Log, Samples, open_log
from pcanode.model import Model

__all__ = ["Fit", "Options", "fit", "fit_log"]


def fit(
    table: ArrayLike | Log,
    *,
    channels: Sequence[str] | None = None,
    units: Sequence[str] | None = None,
    components: int | Literal["auto"] = "auto",
    scale: Scaling = "auto",
    limit: Limit = "auto",
    tolerance: float | Mapping[str, float] | None = None,
    false_alarms: float | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    keep_wild: bool = False,
    baseline: Baseline = "auto",
) -> Model:
    """Fit a model to healthy rows: an (n, d) array, a data frame or an open log.

    A frame with times in a column or its index is read like a file. Other rows are in time order.
    NaN and infinity are missing readings. `channels` defaults to a data frame's column names, or
    else to c0, c1, ...; names that a frame has select its columns. A log has its own. The other
    options are those of `pcanode fit`.
    """
    options = Options(
        components, scale, limit, tolerance, false_alarms, ranges or {}, keep_wild, baseline
    )
    channels = None if channels is None else list(channels)
    units = None if units is None else list(units)
    headings = getattr(table, "columns", None)
    if channels and headings is not None and set(channels) <= set(headings):
        log = open_log(table, channels=channels)  # `channels` select, and do not rename
        table = log if log.period else select_channels(table, channels)
        log.units = tuple(units or log.units)
    elif headings is not None and (log := open_log(table)).period:
        log.channels, log.units = tuple(channels or log.channels), tuple(units or log.units)
        if not len(log.channels) == len(log.units) == (width := next(log.blocks()).shape[1]):
            raise UserError(f"give one name and one unit for each of the {width} columns")
        table = log
    if isinstance(table, Log):
        return fit_log(table, options).model
    try:
        rows = np.asarray(table, dtype=np.float64)
        _, width = rows.shape
    except (TypeError, ValueError):
        raise UserError("fit needs a table of numbers, one sample a row") from None
    if channels is None:
        channels = list(getattr(table, "columns", [f"c{i}" for i in range(width)]))
    units = [""] * width if units is None else units
    if not len(channels) == len(units) == width:
        raise UserError(f"give one name and one unit for each of the {width} columns")
    names = [str(name) for name in channels]
    return fit_blocks(lambda: [Samples(None, rows)], names, units, None, options).model


def fit_log(log: Log, options: Options) -> Fit:
    """Fit a log, and keep what `fit` reports about it."""
    if "q_alarm" in log.other_columns:
        raise UserError(
            "these are decoded readings, which have lost the noise that limits are set from; "
            "fit exact readings from `pcanode record` instead"
        )
    return fit_blocks(log.timed_blocks, log.channels, log.units, log.period, options)
