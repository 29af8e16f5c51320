"""A model as it travels: JSON of what the node reads, with samples whose results are known."""

import json
from typing import Any

import numpy as np

from pcanode import model_file
from pcanode.model import Model

_NEEDED = ("CHANNELS", "MEAN", "SCALE", "Q_LIMIT", "GRID", "CODING")
_TRIAL_ROWS = 7
_BASIS_DECIMALS = 9  # only ulab reads it, mostly in single precision


def pack(model: Model, learns: bool) -> bytes:
    """`learns` lets a monitor replace the model unasked."""
    random, literals = np.random.default_rng(0), model.literals()
    scores = random.standard_normal((_TRIAL_ROWS, len(model.basis))) * np.sqrt(model.variances)
    noise = random.standard_normal((_TRIAL_ROWS, len(model.channels))) * model.noise
    steps = model.to_grid(model.inverse_transform(scores) + noise)
    rows = model.mean + model.step * steps
    values: dict[str, Any] = {
        "MODEL_ID": model.model_id,  # first, where `doctor` looks for it
        "FORMAT": model_file.FORMAT,
        **{name: literals[name] for name in _NEEDED},
        "LEARNS": int(learns),
        "BASIS": model.basis.round(_BASIS_DECIMALS).tolist(),
        "INTEGERS": model_file.integers(model),
        "TRIAL_READINGS": steps.tolist(),
        "TRIAL_SCORES": np.rint(model.transform(rows) / model.grid).astype(int).tolist(),
        "TRIAL_Q": np.rint(model.q(rows) / model.grid**2).tolist(),
    }
    return json.dumps(values, ensure_ascii=False, separators=(",", ":")).encode()
