"""Matches the columns of a pandas or polars frame to a model's channels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcanode.errors import UserError
from pcanode.text import some

_DEFAULT_NAME = r"(?:c|column_)?{}"  # of a column by its index, in pcanode, polars and pandas


def select_channels(table: Any, channels: Sequence[str]) -> ArrayLike:
    """Return the readings of `table` in the order of `channels`.

    A frame's columns, or the labels of a pandas row, are matched by name as a log's are, and the
    others are ignored. Anything else is returned unchanged, as is a frame that does not match if
    it or the model has only default names.
    """
    labels = getattr(table, "columns", getattr(table, "index", None))
    if labels is None or callable(labels):  # a list has a method `index`
        return table  # type: ignore[no-any-return]
    from pcanode.logs.names import match_names, name_columns  # imports polars, which is slow
    from pcanode.logs.roles import Column

    headings = [str(label) for label in labels]
    columns = [Column(*naming) for naming in name_columns(headings, [""] * len(headings))]
    indexes = match_names(channels, columns)
    if not (absent := [name for name in channels if name not in indexes]):
        labels = list(labels)
        return np.asarray(table[[labels[indexes[name]] for name in channels]], np.float64)
    if not indexes and (_has_default_names(headings) or _has_default_names(channels)):
        return np.asarray(table)
    raise UserError(
        f"the frame has no column {some(list(map(repr, absent)))}; it has {some(headings, 24)}"
    )


def _has_default_names(names: Sequence[str]) -> bool:
    return all(re.fullmatch(_DEFAULT_NAME.format(index), name) for index, name in enumerate(names))
