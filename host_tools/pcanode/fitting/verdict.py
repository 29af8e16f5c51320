"""What `pcanode fit` prints: a verdict in plain words, then the figures behind it."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import numpy as np

from pcanode import alarms
from pcanode.dates import Dates
from pcanode.errors import UserError
from pcanode.files import BOARDS
from pcanode.fitting.pipeline import Fit
from pcanode.fitting.screening import find_moved_channels
from pcanode.logs import Log, Samples
from pcanode.model import Model
from pcanode.quantities import samples_in_words
from pcanode.text import printable, quantity, some, table


def verdict(fit: Fit, log: Log, path: Path, previous: Model | None = None) -> Iterator[str]:
    model, name = fit.model, shlex.quote(str(path))
    moves = list(_moves(fit, previous)) if previous else []
    concerns = [*_faults(fit, log), *moves, *_concerns(fit)]
    if concerns:
        yield "This log gives a working model, but mind these points:"
        yield from (f"  - {concern}" for concern in concerns)
    else:
        yield "This log is long and clean enough."
    if previous and not moves:
        yield "No sensor is seen to have moved since the previous model."
    yield alarms.summary(model)
    yield ""
    yield from _channels(fit)
    yield ""
    yield (
        f"Expect about {fit.bytes_a_sample:.1f} bytes a sample in full frames of 32, against "
        f"{4 * len(model.channels)} as floats. `deploy` says what your profile costs."
    )
    yield f"Wrote {path}. Next, check it on a later log, then put it on the board:"
    yield f"  pcanode evaluate {name} later.csv"
    if boards := list(_shipped_profiles(model)):
        yield from (f"  pcanode deploy {name} --board {board:14}# {what}" for board, what in boards)
    else:
        yield f"  pcanode deploy {name} --board YOUR.toml"
        yield "That profile needs these channel names; `pcanode boards` lists some to start from."
    yield ""
    yield "The log"
    yield from (f"  {line}" for line in (*log.notes(), *_rows_used(fit)))
    yield ""
    yield from _spectrum(fit)


def _shipped_profiles(model: Model) -> Iterator[tuple[str, str]]:
    """Those for USB that have the model's channels, each with its chip."""
    for path in sorted(BOARDS.glob("*.toml"), reverse=True):
        if model.channels[0] in path.read_text(encoding="utf-8"):
            from pcanode import profile  # slow to import, and most logs are of other channels

            with suppress(UserError):
                wiring = profile.load(path)
                wiring.require_channels(model)
                if wiring.link.kind == "serial":
                    yield path.stem, f"for an {wiring.board.chip}"


def rows_lacking(fit: Fit) -> int:
    """How many more usable rows would make the log long enough."""
    enough = alarms.rows_advised(len(fit.model.channels), fit.model.is_tracking)
    return max(enough - fit.summary.moments.count, 0)


def _faults(fit: Fit, log: Log) -> Iterator[str]:
    """One line for each faulty channel: its longest fault, and how many more it has."""
    model, last = fit.model, fit.summary.rows - 1
    longest = {f.channel: f for f in sorted(fit.faults, key=lambda fault: fault.end - fault.start)}
    rows = sorted({min(row, last) for f in longest.values() for row in (f.start, f.end - 1)})
    dates = Dates(log.dates()).of(rows) if log.is_dated else [""] * len(rows)
    when = {row: date or f"row {row + 1:,}" for row, date in zip(rows, dates, strict=True)}
    counts = Counter(fault.channel for fault in fit.faults)
    for channel, start, end, cause, size, _ in sorted(longest.values(), key=attrgetter("start")):
        text = alarms.describe(
            alarms.Event(0, "alarm", cause, model.channels[channel], size), model
        )
        more = f", and is faulty {counts[channel] - 1:,} more times" * (counts[channel] > 1)
        yield printable(f"{text} from {when[start]} to {when[min(end - 1, last)]}{more}.")
    if fit.faults:
        yield "Those rows were left out. Check the sensors; --keep-wild takes the readings as real."


def _moves(fit: Fit, previous: Model) -> Iterator[str]:
    model = fit.model
    samples = Samples(fit.summary.thinned_times, fit.summary.thinned)
    for name, size in find_moved_channels(previous, model.channels, samples).items():
        unit = previous.units[previous.channels.index(name)]
        how = f"by {quantity(size, unit)}" if size else "against another sensor"
        yield (
            f"{printable(name)} has moved {how} since the previous model. "
            "This model takes that for normal, so check the sensor first."
        )


def _concerns(fit: Fit) -> Iterator[str]:
    model, summary = fit.model, fit.summary
    names = np.array(model.channels)
    if lacking := rows_lacking(fit):
        advised = samples_in_words(summary.moments.count + lacking, model.period)
        yield f"It is short: {summary.moments.count:,} usable rows. Record {advised} or more."
    if summary.wild_rows > summary.rows / 100:
        yield f"{summary.wild_rows:,} rows look like glitches and were left out. Check the wiring."
    if summary.incomplete_rows > summary.rows / 10 and not fit.faults:
        worst = summary.missing_by_channel.argmax()
        yield (
            f"{summary.incomplete_rows:,} of {summary.rows:,} rows have a gap, most often in "
            f"{some([names[worst]])}. Mend that channel, or leave it out with --columns."
        )
    if (constant := names[model.low == model.high]).size:
        yield f"{some(list(constant))} never changed, so any change there will look like a fault."
    if (blind := names[np.isinf(alarms.smallest_faults(model))]).size:
        yield f"The other channels cannot vouch for {some(list(blind))}, so no offset shows there."


def _channels(fit: Fit) -> list[str]:
    model = fit.model
    rows = [
        [
            name,
            quantity(smallest, unit) if math.isfinite(smallest) else "none",
            quantity(tolerance, unit),
            quantity(noise, unit),
            f"{100 * visibility:.0f} %",
        ]
        for name, unit, smallest, tolerance, noise, visibility in zip(
            model.channels,
            model.units,
            alarms.smallest_faults(model),
            model.tolerance,
            model.noise,
            model.visibility,
            strict=True,
        )
    ]
    header = ["channel", "smallest fault seen", "decoded within", "residual", "offset visible in Q"]
    return table(header, rows)


def _rows_used(fit: Fit) -> Iterator[str]:
    summary = fit.summary
    yield f"Fitted {summary.moments.count:,} of {summary.rows:,} rows."
    if summary.incomplete_rows:
        yield f"Rows left out for a missing or faulty reading: {summary.incomplete_rows:,}."
    if summary.wild_rows:
        first = ", ".join(str(row + 1) for row in summary.first_wild_rows)
        more = ", ..." if summary.wild_rows > len(summary.first_wild_rows) else ""
        yield (
            f"Rows left out as wild: {summary.wild_rows:,} (data rows {first}{more}); "
            "--keep-wild uses them."
        )


def _spectrum(fit: Fit) -> Iterator[str]:
    model, spectrum, count = fit.model, fit.spectrum, fit.summary.moments.count
    kept, width = model.basis.shape
    shares = 100 * spectrum / spectrum.sum()
    yield f"The model: k = {kept} of {width} components explain {shares[:kept].sum():.2f} %"
    rows = [
        [f"{i + 1}{' kept' * (i < kept)}", f"{spectrum[i]:.4g}", f"{shares[i]:.2f} %"]
        for i in range(min(width, max(kept + 3, 10)))
    ]
    yield from table(["component", "variance", "explained"], rows)
    squared_error = spectrum[kept:].sum() * (count - 1)
    yield (
        f"  Reconstruction error, scaled: sum of squares {squared_error:,.6f}; "
        f"RMSE {math.sqrt(squared_error / (count * width)):.4g} over {count:,} x {width} readings."
    )
    yield f"  Q limit {model.q_limit:.5g}, which 1 % of healthy samples should pass."
