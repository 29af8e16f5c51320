"""The columns that `check` adds to the user's rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pcanode.checking.result import CheckResult
from pcanode.health import REASONS
from pcanode.health.flags import FAIL, MISSING, PASS, SUSPECT
from pcanode.logs import RowStatus

_ROW_REASONS = [status.name.lower() for status in RowStatus if status > RowStatus.DUPLICATE]
_UNCHECKED = "unchecked"  # a reading in a long log, of a sensor that is not a channel
ALL_REASONS = ("pass", *REASONS[1:], *_ROW_REASONS, _UNCHECKED)
NOT_EVALUATED = 2  # QARTOD's flag for an unchecked reading
FLAG_NAMES = {
    PASS: "pass",
    NOT_EVALUATED: "not_evaluated",
    SUSPECT: "suspect",
    FAIL: "fail",
    MISSING: "missing",
}
_STATUS_REASONS = np.array(
    [
        ALL_REASONS.index(status.name.lower() if status > RowStatus.DUPLICATE else _UNCHECKED)
        for status in RowStatus
    ],
    np.uint8,
)
REASON_TYPE = pl.Enum(ALL_REASONS[1:])  # null for a pass
_REASON_NAMES = pl.Series([None, *ALL_REASONS[1:]], dtype=REASON_TYPE)


def get_value_names(result: CheckResult) -> Sequence[str]:
    """Return the NAME in the added columns' names, for each of the user's columns of readings."""
    return result.rows.value_columns if result.rows.is_long else result.log.channels


def build_columns(result: CheckResult, rows: slice) -> pl.DataFrame:
    """Return `NAME flag`, `NAME reason` and perhaps `NAME estimate` for the user's `rows`."""
    source, assessment, columns = result.rows, result.assessment, []
    samples, statuses = source.sample_indexes[rows], source.statuses[rows]
    unused_flags = np.where(statuses > RowStatus.DUPLICATE, SUSPECT, NOT_EVALUATED).astype(np.uint8)
    unused_reasons = _STATUS_REASONS[statuses]
    for name, value_column, channels in zip(
        get_value_names(result), source.value_columns, source.channel_indexes[rows].T, strict=True
    ):
        is_used = (samples >= 0) & (channels >= 0)
        flags = np.where(is_used, assessment.flags[samples, channels], unused_flags)
        reasons = np.where(is_used, assessment.reasons[samples, channels], unused_reasons)
        is_empty = source.cells[value_column][rows].is_null().to_numpy()  # its sample may be held
        flags[is_empty], reasons[is_empty] = MISSING, REASONS.index("missing")
        columns.append(pl.Series(f"{name} flag", flags))
        columns.append(_REASON_NAMES.gather(reasons).alias(f"{name} reason"))
        if result.include_estimates:
            is_estimated = is_used & np.isin(flags, (FAIL, MISSING))
            estimates = pl.Series(np.where(is_estimated, result.filled[samples, channels], np.nan))
            columns.append(estimates.fill_nan(None).round_sig_figs(7).alias(f"{name} estimate"))
    return pl.DataFrame(columns)


def name_input_columns(names: Sequence[str], added_names: Sequence[str]) -> dict[str, str]:
    """Return the name in the output of each input column that is kept.

    Columns from an earlier `check`, known by a pair of flag and reason, are replaced. Any other
    column whose name is in `added_names` is renamed.
    """
    output_names = {}
    for name in names:
        stem = str(name).rpartition(" ")[0]
        if name in added_names and {f"{stem} flag", f"{stem} reason"} <= set(names):
            continue
        output_name = name
        while output_name in added_names or (output_name != name and output_name in names):
            output_name += " (input)"
        output_names[name] = output_name
    return output_names


def join_columns(cells: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """Return the user's `cells`, followed by the columns of `added`."""
    names = name_input_columns(cells.columns, added.columns)
    kept = [cells.get_column(name).alias(output_name) for name, output_name in names.items()]
    return pl.DataFrame([*kept, *added])
