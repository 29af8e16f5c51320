"""The demo: fit the reference array, break a sensor, and see what the node sends."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pcanode import alarms, wire
from pcanode.engines import ENGINES
from pcanode.errors import UserError
from pcanode.fitting import fit
from pcanode.model import Floats, Model
from pcanode.reference import NOISE, reference_array
from pcanode.simulation import Trace, simulate
from pcanode.text import table

_CHANNELS = [f"probe {number}" for number in range(16)]  # as the profile pico-mux16 has them
_UNIT = "degC"
_BROKEN, _OFFSET, _START, _END = 5, 0.8, 600, 800


def _logs() -> dict[str, Floats]:
    train, later, faulty = (20 + rows for rows in reference_array(0, 1000, 5000, 1280))
    faulty[_START:_END, _BROKEN] += _OFFSET
    return {"log.csv": train, "later.csv": later, "faulty.csv": faulty}


def write_logs(folder: Path) -> None:
    logs = _logs()
    if taken := [name for name in logs if (folder / name).exists()]:
        raise UserError(f"{folder / taken[0]} exists; name a new folder for the demo's logs")
    folder.mkdir(parents=True, exist_ok=True)
    header = ",".join(f"{name} [{_UNIT}]" for name in _CHANNELS)
    for name, rows in logs.items():
        np.savetxt(folder / name, rows, "%.4f", ",", header=header, comments="")


def tour() -> Iterator[str]:
    logs = _logs()
    train, faulty = logs["log.csv"], logs["faulty.csv"]
    model = fit(train, channels=_CHANNELS, units=[_UNIT] * len(_CHANNELS))
    yield f"1. Fit: {len(train):,} rows of {len(_CHANNELS)} simulated probes, noise {NOISE} {_UNIT}"
    yield f"  {len(model.basis)} components describe them. The Q limit is {model.q_limit:.1f}."

    yield f"\n2. Run the firmware under MicroPython on {len(faulty):,} new samples"
    yield f"  We add {_OFFSET} {_UNIT} to {_CHANNELS[_BROKEN]} from sample {_START} to {_END}."
    runs = {engine: simulate(model, faulty, engine) for engine in ENGINES}
    frames, trace = runs["fixed"]
    yield from _scores(trace, range(_START - 2, _START + 4))

    decoded = wire.Decoder(model).feed(frames)
    yield "\n3. What the receiver learns from the frames alone"
    for event in decoded.events:
        if isinstance(event, alarms.Event):
            yield f"  sample {event.seq}: {event.event}: {alarms.describe(event, model)}"
    size, raw = len(frames) / len(faulty), 4 * len(_CHANNELS)
    worst = (np.abs(decoded.block.readings - faulty) / model.tolerance).max()
    yield f"  {size:.2f} bytes a sample with framing, {raw / size:.0f} times fewer than floats."
    yield (
        f"  Readings are promised within {model.tolerance.max():.2g} {_UNIT} or better; "
        f"the worst used {100 * worst:.1f} % of its tolerance."
    )

    yield "\n4. Both engines against numpy's float64"
    header = ["engine", "worst score error", "worst Q error", "Q flags that differ"]
    yield from table(
        header, [[name, *_errors(model, faulty, run[1])] for name, run in runs.items()]
    )


def _scores(trace: Trace, samples: range) -> list[str]:
    header = ["sample", *(f"t{j + 1}" for j in range(trace.scores.shape[1])), "Q", "Q flag"]
    rows = [
        [str(i), *(f"{v:.1f}" for v in (*trace.scores[i], trace.q[i])), str(int(trace.q_alarm[i]))]
        for i in samples
    ]
    return table(header, rows)


def _errors(model: Model, rows: Floats, trace: Trace) -> list[str]:
    q, limits = model.measure_q(rows)
    return [
        f"{np.abs(trace.scores - model.transform(rows)).max():.4f}",
        f"{100 * (np.abs(trace.q - q) / np.maximum(q, limits)).max():.3f} %",
        f"{(trace.q_alarm != (q > limits)).sum()} of {len(q):,}",
    ]
