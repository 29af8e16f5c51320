"""Keeps the detector from naming a sensor for an error that its converter can make."""

from micropython import const

from node.block import READING_LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.sources.calibration import Calibration

_NEAREST_COUNT = const(2)  # a channel may well reach such counts on both sides of its mean


def raise_thresholds(
    model: Any, calibration: Calibration, error_bounds: tuple[tuple[int, int], ...]
) -> None:
    """Raise the model's limits. `error_bounds` has counts, each with the largest error there."""
    errors, integers = _get_errors(calibration, len(model.MEAN), error_bounds), model.INTEGERS
    for name, factor in (("slacks", 1), ("stuck_moves", 3)):  # a reading rests over 2 errors
        integers[name] = [max(old, factor * error) for old, error in zip(integers[name], errors)]
    limit, shift = integers["alarm_q_limit"]
    while limit << 2 * shift < sum(error * error for error in errors):
        limit, shift = (limit >> 1, shift + 1) if limit >> 21 else (limit << 1, shift)
    integers["alarm_q_limit"] = [limit, shift]


def _get_errors(
    calibration: Calibration, channel_count: int, error_bounds: tuple[tuple[int, int], ...]
) -> list[int]:
    """Return the converter's largest error near each channel's mean, in grid steps."""
    candidates: list[list[tuple[int, int]]] = [[] for _ in range(channel_count)]
    for count, error in error_bounds:
        pairs = zip(calibration.convert_counts(count), calibration.convert_counts(count + error))
        for found, (reading, wrong_reading) in zip(candidates, pairs):
            if max(abs(reading), abs(wrong_reading)) < READING_LIMIT:
                found.append((abs(reading), abs(wrong_reading - reading)))
    return [
        max([0] + [error for _, error in sorted(found)[:_NEAREST_COUNT]]) for found in candidates
    ]
