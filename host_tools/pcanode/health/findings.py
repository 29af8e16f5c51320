"""What a test reports about a sensor. Rows count all that a stream has held, from 0."""

from typing import Literal, NamedTuple

Grade = Literal["alarm", "suspect", "stale", "outlier"]

# Causes whose size is a reading, or a reason for having none, and not an error.
READING_CAUSES = ("stuck", "missing", "range")
AMBIGUOUS_LIKENESS = 0.9  # two channels whose faults look this much alike cannot be told apart


class Finding(NamedTuple):
    grade: Grade
    cause: str
    size: float | None
    start: int  # the first faulty row


class Change(NamedTuple):
    """A test's finding on a channel begins, is restated, or ends. An outlier is one reading."""

    row: int  # the first at which this can be known
    test: str
    slot: int  # a channel, or one of the array's slots that follow the channels
    finding: Finding | None
    end: int = 0  # with no `finding`, the first healthy row


def has_size_changed(reported: float | None, size: float | None) -> bool:
    """Whether a fault's size differs enough from the `reported` one to report it again."""
    return size is not None and (reported is None or abs(size - reported) > abs(reported) / 4)
