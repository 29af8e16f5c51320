"""No sensors, for timing the rest of the node on a computer."""

from array import array

from node.sources import BaseSource


class Source(BaseSource):
    def scan(self, counts: array[int]) -> None:
        pass
