"""Migrates the active alarms from one model's detector to the next."""

from node.alarms.alarms import ABSENT, STUCK
from node.block import READING_LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.alarms.detector import Detector

    Summary = tuple[list[str], list[float], list[int], object]


def summarise_model(model: Any) -> Summary:
    """Return the channels, their grid steps and visibilities, and the first component.

    The visibility is the 4096ths of an error that an alarm's size states.
    """
    integers, steps = model.INTEGERS, [scale * model.GRID for scale in model.SCALE]
    is_residual = model.BASIS and not integers["is_tracking"]
    visibilities = integers["visibilities"] if is_residual else [4096] * len(steps)
    return list(model.CHANNELS), steps, visibilities, model.BASIS and integers["basis"][0]


def migrate_alarms(
    old: Detector, old_summary: Summary, new: Detector, new_summary: Summary, readings: Any
) -> None:
    """`readings` are the latest ones, on the new model's grid."""
    if old_summary == new_summary:  # only the coding differs
        for target, source in zip(new.get_persistent_buffers(), old.get_persistent_buffers()):
            target[:] = source
        new.resume()
        return
    old_names, old_steps, old_visibilities, _ = old_summary
    names, steps, visibilities, _ = new_summary
    # If the old model was stale, a crowd of offsets was its error. A muted one is accepted.
    count, causes = len(old_names), old.alarms.causes
    is_stale = causes[count] or 2 * sum(map(bool, causes[:count])) >= max(count, 5)
    is_crowd = is_stale and 3 * sum(0 < cause < STUCK for cause in causes[:count]) > count
    for channel, name in enumerate(names):
        old_channel = old_names.index(name) if name in old_names else -1
        cause = causes[old_channel] if old_channel >= 0 else 0
        if cause == ABSENT:
            new.alarms.set(channel, cause, old.alarms.sizes[old_channel], 0)
        elif cause >= STUCK:
            new.alarms.set(channel, cause, readings[channel], 0)
        elif cause and not (is_crowd or old.alarms.muted[old_channel]):
            error = old.alarms.sizes[old_channel] * old_steps[old_channel]
            size = error / old_visibilities[old_channel] * visibilities[channel] / steps[channel]
            new.alarms.set(channel, cause, round(max(-READING_LIMIT, min(size, READING_LIMIT))), 0)
    new.resume()
