"""From rows to a finished model: summarise, decompose, set the limit, calibrate the node."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pcanode import alarms, wire
from pcanode.errors import UserError
from pcanode.fitting import limits
from pcanode.fitting.decomposition import choose
from pcanode.fitting.options import Options
from pcanode.fitting.screening import find_training_faults, mask_faults
from pcanode.fitting.summary import Summary
from pcanode.health import Fault
from pcanode.logs import Samples
from pcanode.model import READING_LIMIT, Floats, Model

# In steps of the node's grid:
_LIMIT_ROOT_STEPS = 4096  # the square root of the Q limit, by choice
_LEAST_LIMIT_ROOT_STEPS = 384  # below this the node's rounding would pass 1 % of Q
_DETAIL_STEPS = 64  # the noise and the tolerance of any channel, by choice
_HEADROOM = 8  # the node's range, at least, in training ranges


@dataclass(frozen=True)
class Fit:
    """A model, and what was learnt on the way to it."""

    model: Model
    spectrum: Floats  # the variances along all d axes
    summary: Summary
    bytes_a_sample: float
    faults: list[Fault]  # in the log, and left out


def fit_blocks(
    read: Callable[[], Iterable[Samples]],
    channels: Sequence[str],
    units: Sequence[str],
    period: float | None,
    options: Options,
) -> Fit:
    """Fit the rows that `read` yields. A fault in them, or the percentile limit, reads again."""
    options.check(channels)
    keep_wild = options.keep_wild or options.limit == "percentile"
    summary = Summary(read(), len(channels), keep_wild, period)
    _require_rows(summary, channels, options.rows_needed(len(channels)))

    thinned = Samples(summary.thinned_times, summary.thinned)
    faults = [] if keep_wild else find_training_faults(thinned, summary.stride, units)
    if faults:
        summary = Summary(mask_faults(read(), faults), len(channels), keep_wild, period)
        _require_rows(summary, channels, options.rows_needed(len(channels)))
    model, spectrum = _decomposed(summary, read, channels, units, options)
    model = replace(model, period=period)
    is_textbook = options.limit == "percentile" and options.baseline == "auto"
    detector = alarms.calibrate(
        model,
        summary.segments,
        baseline="fixed" if is_textbook else options.baseline,
        false_alarms=options.false_alarms,
        ranges=options.ranges_by_channel(channels),
    )
    model = replace(model, detector=detector)
    tolerance, coding, bytes_a_sample = wire.plan(model, summary.segments, model.tolerance)
    return Fit(
        replace(model, tolerance=tolerance, coding=coding),
        spectrum,
        summary,
        bytes_a_sample,
        faults,
    )


def _decomposed(
    summary: Summary,
    read: Callable[[], Iterable[Samples]],
    channels: Sequence[str],
    units: Sequence[str],
    options: Options,
) -> tuple[Model, Floats]:
    """The model without its coding and its detector, and the variances along all axes."""
    moments = summary.moments
    asked = None if options.components == "auto" else int(options.components)
    found, kept = choose(moments, options.scale, asked)
    model = Model(
        channels=tuple(channels),
        units=tuple(units),
        mean=moments.mean,
        scale=found.scale,
        basis=found.axes[:kept],
        variances=found.spectrum[:kept],
        q_limit=0.0,
        noise=found.scale * np.sqrt(found.residual_variances(kept)),
        low=moments.low,
        high=moments.high,
        tolerance=options.tolerances(channels),
        grid=0.0,
    )
    if options.limit == "percentile":
        q_limit = limits.percentile((model.q(rows) for _, rows in read()), moments.count)
    elif options.limit == "jackson-mudholkar":
        q_limit = limits.jackson_mudholkar(found.spectrum[kept:])
    else:
        q_limit = limits.held_out(_complete_rows(summary, channels, options), model.scale, kept)
    return _on_a_grid(model, q_limit), found.spectrum


def _require_rows(summary: Summary, channels: Sequence[str], needed: int) -> None:
    if summary.moments.count >= needed:
        return
    problem = f"this fit needs {needed} complete rows, and the log has {summary.moments.count}"
    raise UserError(f"{problem}; {_remedy(summary, channels)}")


def _complete_rows(summary: Summary, channels: Sequence[str], options: Options) -> Floats:
    rows = np.vstack(summary.segments)
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) < options.rows_needed(len(channels)):
        raise UserError(f"too few of this log's rows are complete; {_remedy(summary, channels)}")
    return rows


def _remedy(summary: Summary, channels: Sequence[str]) -> str:
    if 2 * summary.incomplete_rows <= summary.rows:
        return "record for longer"
    worst = int(summary.missing_by_channel.argmax())
    return (
        f"{channels[worst]} is missing in {summary.missing_by_channel[worst]:,} of "
        f"{summary.rows:,} rows, so leave it out with --columns"
    )


def _on_a_grid(model: Model, q_limit: float) -> Model:
    """Choose the node's integer step, and keep the limit and the noise above its rounding."""
    reach = np.maximum(model.high - model.mean, model.mean - model.low) / model.scale
    finest = _HEADROOM * float(reach.max()) / READING_LIMIT
    has_noise = model.noise > model.scale * math.sqrt(q_limit) * 1e-6
    details = np.fmin(np.where(has_noise, model.noise, np.inf), model.tolerance) / model.scale
    wanted = min(math.sqrt(q_limit) / _LIMIT_ROOT_STEPS, float(details.min()) / _DETAIL_STEPS)
    grid = max(wanted, finest)
    return replace(
        model,
        grid=grid,
        q_limit=max(q_limit, (_LEAST_LIMIT_ROOT_STEPS * grid) ** 2),
        noise=np.maximum(model.noise, 4 * grid * model.scale),
    )
