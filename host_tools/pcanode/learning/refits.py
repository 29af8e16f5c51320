"""New models from a node's own readings."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from pcanode import firmware, wire
from pcanode.alarms.cusum import DEFAULT_RATE
from pcanode.alarms.integers import TRACKING_RATE
from pcanode.fitting.options import Options
from pcanode.fitting.pipeline import Fit, fit_blocks
from pcanode.health.relation import Relation
from pcanode.learning.history import Rows
from pcanode.logs import Samples
from pcanode.model import READING_LIMIT, Floats, Model


def replace_faulty(model: Model, rows: Rows) -> Floats:
    """Return the readings, (n, d), with what the other sensors imply in place of each faulty one.

    So a new model sees an active fault at its full size. A row that is mostly faulty is NaN.
    """
    readings = np.where(rows.faulty, np.nan, rows.readings)
    if not model.is_blank and rows.faulty.any():
        noise = np.random.default_rng(0).standard_normal(readings.shape) * model.noise
        readings = Relation.from_model(model).fill(readings) + noise * rows.faulty
        readings[2 * rows.faulty.sum(axis=1) >= len(model.channels)] = np.nan
    return readings


def refit(old: Model, table: Floats) -> Fit:
    """Fit exact readings like any log, screening included, with the user's options for `old`."""
    options = Options()
    if not old.is_blank:
        rate = old.detector_settings.false_alarm_rate
        ranges = map(tuple, np.transpose(old.sensor_range).tolist())
        options = Options(
            tolerance=dict(zip(old.channels, old.tolerance.tolist(), strict=True)),
            false_alarms=None if rate in (DEFAULT_RATE, TRACKING_RATE) else rate,
            ranges=dict(zip(old.channels, ranges, strict=True)),
        )
    return fit_blocks(lambda: [Samples(None, table)], old.channels, old.units, old.period, options)


def replan_coding(model: Model, table: Floats) -> Model:
    """Return the model with a coding for these readings, at the same tolerance."""
    return replace(model, coding=wire.plan(model, [table], model.tolerance)[1])


def count_coded_bytes(model: Model, table: Floats) -> int:
    """Return the size of the frames that the node's own coder makes of the rows."""
    block = firmware.load("node.block").Block(*model.basis.shape[::-1], len(table))
    rows = np.frombuffer(block.words, np.int32).reshape(len(table), block.row_words)
    width, q_flag = len(model.channels), firmware.load("node.block").Q_FLAG
    scores = np.rint(model.transform(table) / model.grid).clip(-READING_LIMIT, READING_LIMIT)
    rows[:, :width], rows[:, 2 * width : block.q_index] = model.to_grid(table), scores
    rows[:, block.q_index + q_flag] = model.flag_samples(table)
    literals = SimpleNamespace(MODEL_ID=0, CODING=model.coding)
    frames, sizes = firmware.load("node.frames").Frames(literals, block), list[int]()
    frames.writer.connect(lambda _frame, length, _samples: sizes.append(length), 0)
    frames.append(0, len(table))
    frames.flush()
    return sum(sizes)
