"""Chooses the columns that are channels."""

import re
from collections.abc import Generator, Sequence
from contextlib import closing
from difflib import get_close_matches
from itertools import compress

import numpy as np

from pcanode.errors import UserError
from pcanode.logs.cells import Kind
from pcanode.logs.names import find_exact_column, match_glob, match_names, split_patterns
from pcanode.logs.notes import format_count
from pcanode.logs.roles import Column, is_whole
from pcanode.logs.source import HEAD_ROWS, Floats
from pcanode.logs.table import Schema
from pcanode.logs.units import find_unit_change, split_unit
from pcanode.text import some

_MAX_CHANNELS = 64
_MIN_SURVEY_ROWS = 10_000


def select_channels(schema: Schema) -> list[int]:
    """The indexes of the columns of readings, or of those that --columns lists."""
    columns, picks = schema.columns, list[int]()
    for pattern in split_patterns(schema.options.columns or (), columns):
        exact, matches = find_exact_column(pattern, columns), match_glob(pattern, columns)
        is_exact = exact is not None and columns[exact].kind is not Kind.TIME
        if not (found := [exact or 0] if is_exact else [i for i in matches if not columns[i].role]):
            roles = sorted({role.value for index in matches if (role := columns[index].role)})
            only = f"only {some(roles)}" if roles else f"which has {schema.format_names()}"
            raise UserError(
                f"--columns {pattern!r} matches no column of readings in {schema.path}, {only}"
            )
        picks += found
    picks = list(dict.fromkeys(picks)) or [i for i, column in enumerate(columns) if not column.role]
    if not picks:
        format_exclusions(schema, (), {})
    if (
        len(picks) > max(_MAX_CHANNELS, row_count := len(columns[0].cells))
        and 0 < row_count < HEAD_ROWS
    ):
        raise UserError(
            f"{schema.path} has {len(picks)} columns and {format_count(row_count, 'row')}; "
            "if each row is a sensor, transpose it, since a log has a row a sample"
        )
    return picks


def find_non_channels(
    schema: Schema, columns: Sequence[Column], blocks: Generator[Floats], keep_sparse: bool
) -> dict[str, str]:
    """The reason, by name, for each of `columns` whose readings in `blocks` are no sensor's.

    A sensor that mostly lacks readings would cost a fit its rows. `keep_sparse` keeps it.
    """
    counts, row_count = np.zeros(len(columns), int), 0
    levels = [set[float]() for _ in columns]  # the distinct values, as long as they may be codes
    with closing(blocks):
        for block in blocks:
            counts, row_count = counts + (~np.isnan(block)).sum(axis=0), row_count + len(block)
            for found, values in zip(levels, block.T, strict=True):
                found.update(np.unique(values[~np.isnan(values)])[-11:] if len(found) <= 10 else ())
            is_sparse = counts < max(np.median(counts[counts > 0]) / 2 if counts.any() else 1, 1)
            is_coded = list(map(_are_codes, levels))
            if row_count >= _MIN_SURVEY_ROWS and not (is_sparse | is_coded).any():
                break
    patterns = split_patterns(schema.options.columns or (), schema.columns)
    listed = {find_exact_column(pattern, columns) for pattern in patterns}
    # T3 beside T1, or a column in another sensor's unit, is a sensor, though it may be stuck.
    kinds = [{re.sub(r"\d", "", column.heading), column.unit or column.name} for column in columns]
    sensor_kinds = set().union(*compress(kinds, np.logical_not(is_coded)))
    reasons = {}
    for index, column in enumerate(columns):
        is_sensor = kinds[index] & sensor_kinds and (index or schema.is_named)
        if index in listed or (patterns and counts[index]):
            continue
        if is_sparse[index] and not (keep_sparse and (counts[index] or is_sensor)):
            reasons[column.name] = "mostly empty" if counts[index] else "no readings"
        elif is_coded[index] and sensor_kinds and row_count >= 50 and not is_sensor:
            reasons[column.name] = "constant" if len(levels[index]) == 1 else "a few codes"
    return reasons


def _are_codes(levels: set[float]) -> bool:
    """Whether `levels` are one value, digits, or a few whole numbers that are not consecutive."""
    is_few = 1 < len(levels) <= 5 and is_whole(np.array([*levels]))
    is_scattered = is_few and max(levels) - min(levels) > 2 * len(levels)
    return len(levels) < 2 or levels <= set(range(10)) or is_scattered


def format_exclusions(
    schema: Schema, channels: Sequence[str], reasons: dict[str, str]
) -> list[str]:
    """A line on any columns other than `channels`. It is an error if there are no channels."""
    groups: dict[str, list[str]] = {}
    for column in (column for column in schema.columns if column.name not in channels):
        default = (
            column.role.value if column.role and not schema.options.columns else "not in --columns"
        )
        groups.setdefault(reasons.get(column.name, default), []).append(column.name)
    listed = "; ".join(f"{some(names)} ({reason})" for reason, names in groups.items())
    if not channels:
        raise UserError(f"{schema.path} has no column of readings ({listed})")
    return [f"Left out the columns {listed}"] if listed else []


def locate_channels(schema: Schema, channels: Sequence[str], units: Sequence[str]) -> list[int]:
    """The index of each of `channels`: by name, or by position if there are no names to match."""
    columns, path = schema.columns, schema.path
    found = match_names(channels, columns)
    if not schema.is_named or (schema.options.columns and not found):
        return _locate_by_position(schema, channels, found)
    found = {name: index for name, index in found.items() if columns[index].kind is not Kind.TIME}
    if absent := [name for name in channels if name not in found]:
        spare = [c.name for index, c in enumerate(columns) if index not in found.values()]
        close = get_close_matches(absent[0], spare, 1)
        advice = (
            f"rename {close[0]!r} if that is it" if close else f"it has {schema.format_names()}"
        )
        for name in spare:
            if change := find_unit_change(absent[0], name):
                advice = f"{name!r} is in {change[1]}, not in {change[0]}, so export it again"
        raise UserError(f"{path} has no column {some(list(map(repr, absent)))}; {advice}")
    for name, stated in zip(channels, units, strict=True):
        if not schema.request_unit(found[name], unit := stated or split_unit(name)[1]):
            own = columns[found[name]].unit
            raise UserError(f"{path} has {name!r} in {own}, not in {unit}; export it again")
    return [found[name] for name in channels]


def _locate_by_position(
    schema: Schema, channels: Sequence[str], found: dict[str, int]
) -> list[int]:
    picks, is_listed = select_channels(schema), schema.options.columns
    if not is_listed and len(found) == len(channels) and set(found.values()) <= set(picks):
        return [found[name] for name in channels]  # such names as c3 are positions already
    filled = [index for index in picks if schema.columns[index].kind is not Kind.EMPTY]
    for candidates in (picks, filled, [] if is_listed else list(range(len(schema.columns)))):
        if len(candidates) == len(channels):
            return candidates
    raise UserError(
        f"{schema.path} has {format_count(len(filled), 'column')} of readings for "
        f"{format_count(len(channels), 'channel')} and none of their names; add a header, or list "
        f"them in order with --columns (it has {schema.format_names()})"
    )
