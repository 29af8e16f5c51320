"""One pass over a log, in memory that does not grow with it."""

from collections.abc import Iterable, Iterator

import numpy as np

from pcanode.errors import UserError
from pcanode.fitting.wild import find_wild_rows
from pcanode.logs import Samples, find_gaps
from pcanode.model import Floats

CHUNK_ROWS = 1 << 16
MAX_THINNED_ROWS = 1 << 14  # screening takes time in proportion to this
SEGMENT_ROWS = 2048
MIN_SEGMENT_ROWS = 16
MAX_SEGMENTES = 16
MAX_VALUE = 1e100  # its square must stay finite
_QR_ROWS = 256  # a block of this many rows stays in the processor's cache


class Moments:
    """The mean and scatter of rows, kept as the R of a QR factorisation of [1 | X - origin].

    R has the singular values and right vectors of the rows themselves. Unlike X'X it does not
    square the condition number, and the column of ones takes the mean out.
    """

    def __init__(self, width: int) -> None:
        self.count = 0
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)
        self._origin = np.zeros(width)
        self._triangle = np.zeros((width + 1, width + 1))

    def add(self, rows: Floats) -> "Moments":
        count, width = rows.shape
        if not count:
            return self
        if not self.count:
            self._origin = rows[0].copy()
        self.count += count
        self.low = np.minimum(self.low, rows.min(axis=0))
        self.high = np.maximum(self.high, rows.max(axis=0))
        padded = np.empty((width + 1, count + -count % _QR_ROWS))
        padded[0, :count], padded[:, count:] = 1, 0
        np.subtract(rows.T, self._origin[:, None], out=padded[1:, :count])
        blocks = padded.reshape(width + 1, -1, _QR_ROWS).transpose(1, 2, 0)
        triangles = _compute_triangle(blocks).reshape(-1, width + 1)
        self._triangle = _compute_triangle(np.vstack([self._triangle, triangles]))
        return self

    @property
    def mean(self) -> Floats:
        return np.asarray(self._origin + self._triangle[0, 1:] / self._triangle[0, 0])

    @property
    def factor(self) -> Floats:
        """A d x d matrix F with F'F equal to the covariance."""
        return np.asarray(self._triangle[1:, 1:] / np.sqrt(self.count - 1))


class Summary:
    """What a fit needs of a log: its moments, some runs of its rows, and what was left out.

    `blocks` are (n, `width`) arrays, or `Samples` of a log whose usual step is `period` seconds.
    """

    def __init__(
        self,
        blocks: Iterable[Samples | Floats],
        width: int,
        keep_wild: bool,
        period: float | None = None,
    ) -> None:
        self.moments = Moments(width)
        self.rows = 0
        self.incomplete_rows = 0
        self.missing_by_channel = np.zeros(width, dtype=np.int64)
        self.wild_rows = 0
        self.first_wild_rows: list[int] = []  # counted from 0
        self.thinned = np.zeros((0, width))  # every `stride`th row, wild ones too
        self.stride = 1
        self._period = period or np.inf
        self._thinned_times = np.zeros(0)
        self._pieces: list[tuple[Floats, Floats]] = []  # times and rows
        self._piece_spacing = SEGMENT_ROWS
        for times, chunk in _split_chunks(blocks, width):
            self._add(times, chunk, keep_wild)

    @property
    def thinned_times(self) -> Floats | None:
        """The times of the rows of `thinned` in seconds, or None if the log has none."""
        return None if np.isnan(self._thinned_times).any() else self._thinned_times

    @property
    def segments(self) -> list[Floats]:
        """Runs of consecutive rows: the whole log if it is short. Wild rows are all NaN.

        A gap in time ends a run, unless it leaves one of under MIN_SEGMENT_ROWS.
        """
        pieces, segments = self._pieces, []
        if self._piece_spacing == SEGMENT_ROWS:
            times, rows = map(np.concatenate, zip(*pieces, strict=True))
            pieces = [(times, rows)]
        for times, rows in pieces:
            start = 0
            for end in find_gaps(times, self._period):
                if min(end - start, len(rows) - end) >= MIN_SEGMENT_ROWS:
                    segments.append(rows[start:end])
                    start = end
            segments.append(rows[start:])
        return segments

    def _add(self, times: Floats, chunk: Floats, keep_wild: bool) -> None:
        usable = np.ones(len(chunk), dtype=bool)
        if not -MAX_VALUE < chunk.min() <= chunk.max() < MAX_VALUE:  # NaN fails this too
            chunk[np.isinf(chunk)] = np.nan
            if (huge := chunk[np.abs(chunk) >= MAX_VALUE]).size:
                raise UserError(f"{huge[0]:g} is too large for a reading; name it with --missing")
            missing = np.isnan(chunk)
            usable &= ~missing.any(axis=1)
            self.missing_by_channel += missing.sum(axis=0)
            self.incomplete_rows += int((~usable).sum())
        self._keep_thinned(times, chunk)
        rows = chunk if usable.all() else chunk[usable]
        if not keep_wild and (wild := find_wild_rows(rows)).any():
            where = np.flatnonzero(usable)[wild]
            self.wild_rows += len(where)
            self.first_wild_rows = (self.first_wild_rows + (self.rows + where[:5]).tolist())[:5]
            rows = rows[~wild]
            chunk[where] = np.nan
        self.moments.add(rows)
        self._keep_segments(times, chunk)
        self.rows += len(chunk)

    def _keep_thinned(self, times: Floats, chunk: Floats) -> None:
        rows = slice(-self.rows % self.stride, None, self.stride)
        self.thinned = np.vstack([self.thinned, chunk[rows]])
        self._thinned_times = np.append(self._thinned_times, times[rows])
        while len(self.thinned) > MAX_THINNED_ROWS:
            self.thinned, self._thinned_times = self.thinned[::2], self._thinned_times[::2]
            self.stride *= 2

    def _keep_segments(self, times: Floats, chunk: Floats) -> None:
        for start in range(0, len(chunk), SEGMENT_ROWS):
            if (self.rows + start) % self._piece_spacing:
                continue
            rows = slice(start, start + SEGMENT_ROWS)
            self._pieces.append((times[rows].copy(), chunk[rows].copy()))
            if len(self._pieces) > MAX_SEGMENTES:
                self._pieces = self._pieces[::2]
                self._piece_spacing *= 2


def _compute_triangle(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def _split_chunks(
    blocks: Iterable[Samples | Floats], width: int
) -> Iterator[tuple[Floats, Floats]]:
    """Times and rows in chunks of one size, so that the model does not depend on the file."""
    chunk, filled = np.empty((CHUNK_ROWS, width), order="F"), 0
    chunk_times = np.empty(CHUNK_ROWS)
    for block in blocks:
        times, rows = block if isinstance(block, Samples) else (None, block)
        times = np.full(len(rows), np.nan) if times is None else times
        while len(rows):
            count = min(len(rows), CHUNK_ROWS - filled)
            chunk[filled : filled + count] = rows[:count]
            chunk_times[filled : filled + count] = times[:count]
            times, rows, filled = times[count:], rows[count:], filled + count
            if filled == CHUNK_ROWS:
                yield chunk_times, chunk
                filled = 0
    if filled:
        yield chunk_times[:filled], chunk[:filled]
