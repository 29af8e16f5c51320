"""Running statistics down the columns of a table whose rows are in time order."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcanode.model import Floats


def running_mean(table: Floats, width: int) -> Floats:
    """The means of every `width` consecutive rows, or of all rows if there are fewer."""
    width = min(width, len(table))
    sums = np.cumsum(np.vstack([np.zeros_like(table[:1]), table]), axis=0)
    return np.asarray((sums[width:] - sums[:-width]) / width)


def lasting(sizes: Floats, width: int) -> Floats:
    """The largest size that `width` consecutive rows all reach."""
    windows = sliding_window_view(sizes, min(width, len(sizes)), axis=0)
    return np.asarray(windows.min(axis=-1).max(axis=0))
