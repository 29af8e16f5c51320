"""Where frames come from."""

from typing import Protocol


class Inlet(Protocol):
    name: str
    trouble: str  # "" while all is well

    def read(self) -> None:
        """Give the receiver what arrives in the next moment."""

    def confirm(self) -> None:
        """All that was read is on the disk."""
