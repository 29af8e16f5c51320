"""Decides from a node's history whether to wait, to record, or to change its model."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pcanode import alarms, wire
from pcanode.errors import UserError
from pcanode.fitting.verdict import rows_lacking
from pcanode.learning import refits
from pcanode.learning.history import History, Rows, enough
from pcanode.model import Floats, Model
from pcanode.text import some

# In samples:
STEP = 32  # between two reviews
WINDOW = 512  # by which a model is judged
MEMORY = 4096  # that a new one is fitted to
_HELD_OUT_COUNT = 64  # the newest, on which it must prove better

_MAX_FLAG_SHARE = 0.05  # five times what the limit is set for
_MAX_BYTE_GROWTH = 1.5  # times its first bytes; a change of season makes less of a difference
_REQUIRED_RATIO = 0.8  # times the old model's flags or bytes
_MIN_VISIBILITY_RATIO = 0.25  # of the share of a fault that the old model saw
_MAX_BACKOFF_DOUBLINGS = 8  # doublings of the window, after attempts that came to nothing


@dataclass(frozen=True)
class Advice:
    """Ask the node for `record` exact samples, or give it `model`. Review again after `wait`."""

    wait: int = STEP
    record: int = 0
    model: Model | None = None
    reason: str = ""
    progress: tuple[int, int] | None = None  # the exact rows that there are, and that it takes
    is_setback: bool = False  # a recording gave no better model, so `rest`


def rest(setbacks: int) -> int:
    """The samples to wait after so many setbacks in a row."""
    return WINDOW << min(setbacks, _MAX_BACKOFF_DOUBLINGS)


def review(history: History) -> Advice:
    model = history.model
    if model.is_blank:
        return _advise_first_model(history)
    recent = history.decoded(WINDOW)
    recent = recent.where(recent.is_own)
    if not len(recent.position) or recent.faulty[-1].all():
        return Advice()  # an alarm on the whole array stands, and no new model may end it
    # A tracked baseline follows the season by itself.
    flag_count = 0 if model.is_tracking else _count_healthy_flags(model, recent)
    if flag_count > _MAX_FLAG_SHARE * WINDOW:
        reason = f"Q flagged {flag_count} of the last {len(recent.position)} samples"
        return _advise_refit(history, reason)
    first, last = (
        _get_bytes_per_sample(history.first_frames()),
        _get_bytes_per_sample(history.newest_frames(False)),
    )
    # A recording is dear, so it waits until the growth has cost about as much.
    has_cost = (last - first) * history.samples / 2 > 4 * len(model.channels) * WINDOW
    if last > _MAX_BYTE_GROWTH * first and has_cost and not recent.faulty.any():
        reason = f"a sample had grown from {first:.1f} to {last:.1f} bytes"
        return _advise_new_coding(history, reason)
    return Advice()


def _advise_first_model(history: History) -> Advice:
    blank, rows = history.model, history.recorded(MEMORY)
    rows = rows.where(rows.is_own)
    table = refits.replace_faulty(blank, rows)
    row_count, required_count = (
        len(_drop_incomplete(table)),
        alarms.rows_advised(len(blank.channels), is_tracking=False),
    )
    if faulty := [blank.channels[c] for c in np.flatnonzero(rows.faulty[-1:].any(axis=0))]:
        reason = f"it needs readings from {some(faulty)}"
    else:
        reason = ""
    if row_count >= required_count:
        try:
            fit = refits.refit(blank, table)
        except UserError as error:
            return Advice(WINDOW, reason=str(error))
        required_count = row_count + rows_lacking(fit)
        if required_count == row_count:
            return Advice(model=fit.model, reason=f"learnt from {len(table):,} samples")
    return Advice(
        int(np.clip(required_count - row_count, STEP, WINDOW)),
        reason=reason,
        progress=(row_count, required_count),
    )


def _advise_refit(history: History, reason: str) -> Advice:
    """A steady array's limits are set by its noise, so it takes exact readings.

    With the earlier recordings it learns how the seasons differ, unless the array has changed:
    then they fit badly together, or one sensor's new level takes a component and hides its faults.
    """
    old, (earlier, fresh) = history.model, _get_recordings(history)
    required_count = alarms.rows_advised(len(old.channels), old.is_tracking) + _HELD_OUT_COUNT
    if len(fresh) < required_count:
        return _advise_recording(len(fresh), required_count, reason)
    seen, unseen = fresh[:-_HELD_OUT_COUNT], fresh[-_HELD_OUT_COUNT:]
    for table in [np.vstack([earlier, seen])] * bool(len(earlier)) + [seen]:
        with suppress(UserError):
            fit = refits.refit(old, table)
            is_blinded = (fit.model.visibility < _MIN_VISIBILITY_RATIO * old.visibility).any()
            if table is not seen and (is_blinded or fit.faults):
                continue
            if lacking := rows_lacking(fit):
                return _advise_recording(len(fresh), len(fresh) + lacking, reason)
            if _count_flags(fit.model, unseen) < _REQUIRED_RATIO * _count_flags(old, unseen):
                return Advice(model=fit.model, reason=reason)
    return Advice(reason=reason, is_setback=True)


def _advise_new_coding(history: History, reason: str) -> Advice:
    old, (earlier, table) = history.model, _get_recordings(history)
    if len(table) < WINDOW:
        return _advise_recording(len(table), WINDOW, reason)
    model = refits.replan_coding(old, np.vstack([earlier, table[:-_HELD_OUT_COUNT]]))
    unseen = table[-_HELD_OUT_COUNT:]
    if refits.count_coded_bytes(model, unseen) < _REQUIRED_RATIO * refits.count_coded_bytes(
        old, unseen
    ):
        return Advice(model=model, reason=reason)
    return Advice(reason=reason, is_setback=True)


def _advise_recording(row_count: int, required_count: int, reason: str) -> Advice:
    if required_count > MEMORY:  # most rows are left out as wild
        return Advice(reason=reason, is_setback=True)
    count = max(required_count - row_count, _HELD_OUT_COUNT)
    return Advice(count + STEP, count, reason=reason, progress=(row_count, required_count))


def _get_recordings(history: History) -> tuple[Floats, Floats]:
    """The healthy exact rows: the earlier ones, and those of the present recording."""
    rows, requested = history.recorded(MEMORY), history.recording_from
    start = len(rows.position) if requested is None else np.searchsorted(rows.position, requested)
    # A fault may have begun before its flags, so one that is active spoils the whole recording.
    latest = history.decoded(STEP)
    rows.faulty[start:] |= latest.faulty[-STEP:].all(axis=0)
    table = refits.replace_faulty(history.model, rows)
    return _drop_incomplete(table[:start]), _drop_incomplete(table[start:])


def _count_healthy_flags(model: Model, rows: Rows) -> int:
    """How many samples Q flags, other than for a faulty sensor."""
    has_fault = np.asarray(rows.faulty.any(axis=1))
    replaced = refits.replace_faulty(model, rows.where(has_fault))
    return int(rows.q_alarm[~has_fault].sum()) + _count_flags(model, replaced)


def _count_flags(model: Model, table: Floats) -> int:
    return int(model.flag_samples(_drop_incomplete(table)).sum())


def _drop_incomplete(table: Floats) -> Floats:
    return np.asarray(table[~np.isnan(table).any(axis=1)])


def _get_bytes_per_sample(frames: Iterable[wire.Placed]) -> float:
    """What a sample takes in the first window of these frames."""
    window = [placed.frame for placed in enough(frames, WINDOW)]
    return sum(len(frame.raw) for frame in window) / max(sum(f.samples for f in window), 1)
