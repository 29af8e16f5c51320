"""Made-up readings and wiring that suit a model, for timing and testing a node without sensors."""

from pathlib import Path

import numpy as np

from pcanode.model import Floats, Model
from pcanode.profile import Profile
from pcanode.profile.calibration import Channel, Thermistor
from pcanode.profile.chips import Board
from pcanode.profile.links import serial_link
from pcanode.profile.pins import Pins
from pcanode.profile.sources import Source, read_source
from pcanode.wire.samples import scheme_of

_ADC_COUNT_VOLTS = 3.3 / 4096
_THERMISTOR = Thermistor(10e3, 3950, 10e3, True, 3.3, (-40, 125))


def healthy_rows(model: Model, count: int) -> Floats:
    """`count` rows that take a node about as long as its own readings would.

    Where the coder predicts from the last sample, independent rows would take three times the
    bytes, so the scores take a random walk with steps that are on the scale of the tolerance.
    """
    random, (k, d) = np.random.default_rng(0), model.basis.shape
    scores = random.standard_normal((count, k))
    scores[0] *= np.sqrt(model.variances)
    if any(rule.carry for rule in scheme_of(model).rules[1]):
        scores[1:] *= np.median(model.tolerance / model.scale) * np.sqrt(d / max(k, 1)) / 2
        scores = scores.cumsum(axis=0)
    else:
        scores[1:] *= np.sqrt(model.variances)
    return model.inverse_transform(scores) + random.standard_normal((count, d)) * model.noise


def with_faults(model: Model, rows: Floats) -> Floats:
    """One channel reads high in the first half, and another is missing in the second."""
    faulty, half = rows.copy(), len(rows) // 2
    channel = int(model.visibility.argmax())
    faulty[:half, channel] += 3 * np.sqrt(model.q_limit) * model.scale[channel]
    faulty[half:, channel - 1] = np.nan
    return faulty


def multiplexed(board: Board, model: Model, period: float | None = None) -> Profile:
    """Thermistors behind a multiplexer with no settling time, scaled to the model's channels."""
    curve = _THERMISTOR.curve(_ADC_COUNT_VOLTS, (0, 3.3))
    gains = np.maximum(model.high - model.low, model.scale) / 40  # for each degree
    channels = tuple(
        Channel(name, unit, gain * curve.per_unit, mean - 25 * gain, curve)
        for name, unit, gain, mean in zip(
            model.channels, model.units, gains.tolist(), model.mean.tolist(), strict=True
        )
    )
    return Profile(
        name="a multiplexer",
        board=board,
        period=period or 0.01,
        engine="auto",
        watchdog=not board.is_unix,
        alarm_pin=None,
        alarm_high=True,
        source=_multiplexer(board, len(channels)),
        channels=channels,
        link=serial_link(board),
    )


def _multiplexer(board: Board, count: int) -> Source:
    if board.is_unix:
        return Source("none", {}, 0, "", "V", _ADC_COUNT_VOLTS)
    outputs = [pin for pin in board.pins if pin >= 2 and pin != board.adc[0]]
    wiring = {
        "kind": "mux",
        "adc_pins": board.adc[0],
        "select_pins": outputs[: (count - 1).bit_length()],
        "settle_us": 0,
    }
    return read_source(wiring, Pins(board, uses_wifi=False), count, Path())
