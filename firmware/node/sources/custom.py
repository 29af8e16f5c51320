"""A user's own class, whose read() returns a number or None for each input."""

from array import array

from node.sources import MISSING, READING_LIMIT, BaseSource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Protocol

    class UserSource(Protocol):
        def read(self) -> Sequence[float | None]: ...


class Source(BaseSource):
    def __init__(
        self, user_class: Callable[[], UserSource], inputs: tuple[int, ...], counts_per_unit: float
    ) -> None:
        self._user_class, self._inputs, self._counts_per_unit = user_class, inputs, counts_per_unit
        self._last_error = ""

    def start(self) -> None:
        self._source = self._user_class()

    def diagnose(self) -> str:
        return self._last_error

    def scan(self, counts: array[int]) -> None:
        try:
            values = self._source.read()
            for c in range(len(counts)):
                counts[c] = self._to_count(values[self._inputs[c]])
        except Exception as error:
            self._last_error = "reading your source failed with %r" % error
            for c in range(len(counts)):
                counts[c] = MISSING

    def _to_count(self, value: float | None) -> int:
        if value is None or value != value:
            return MISSING
        count = value * self._counts_per_unit
        if -READING_LIMIT < count < READING_LIMIT - 1:
            return round(count)
        self._last_error = (
            "your source read %s, which needs a coarser resolution in the profile" % value
        )
        return MISSING
