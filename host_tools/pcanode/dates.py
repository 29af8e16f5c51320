"""The dates of a log's rows, as the log spells them."""

from collections.abc import Iterable, Iterator
from itertools import islice


class Dates:
    """Looks up rows in rising order, reading no further than it must and keeping nothing."""

    def __init__(self, dates: Iterator[str]) -> None:
        self._dates, self._row, self._date = dates, -1, ""

    def of(self, rows: Iterable[int]) -> list[str]:
        """Each row's date, or "" if it has none or has been passed."""
        found = []
        for row in rows:
            if row > self._row:
                self._date = next(islice(self._dates, row - self._row - 1, None), "")
                self._row = row
            found.append(self._date if row == self._row else "")
        return found
