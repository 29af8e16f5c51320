"""Stores the tests' state as JSON. The names in each STATE are part of the checkpoint format."""

from base64 import b64decode, b64encode
from dataclasses import astuple, is_dataclass
from typing import Any, ClassVar

import numpy as np

from pcanode.alarms import Event
from pcanode.health.findings import Finding


class Stateful:
    """STATE names the attributes that change: arrays, plain values, or Stateful objects."""

    STATE: ClassVar[tuple[str, ...]]

    def get_state(self) -> dict[str, Any]:
        return {name: encode_value(getattr(self, name)) for name in self.STATE}

    def set_state(self, state: dict[str, Any]) -> None:
        for name in self.STATE:
            if isinstance(part := getattr(self, name), Stateful):
                part.set_state(state[name])
            else:
                setattr(self, name, decode_value(state[name]))
        self.derive()

    def derive(self) -> None:
        """Compute the attributes that follow from the state."""


def encode_value(value: Any) -> Any:
    match value:
        case Stateful():
            return value.get_state()
        case np.ndarray():
            stored = value.astype(value.dtype.newbyteorder("<"))
            return {"array": [stored.dtype.str, value.shape, b64encode(stored.tobytes()).decode()]}
        case dict():
            return {"items": [[key, encode_value(item)] for key, item in value.items()]}
        case Finding():
            return {"finding": value}
        case Event():
            return {"event": astuple(value)}
        case _ if is_dataclass(value):
            return {name: encode_value(field) for name, field in vars(value).items()}
    return value


def decode_value(value: Any) -> Any:
    match value:
        case {"array": [dtype, shape, text]}:
            return np.frombuffer(b64decode(text), dtype).reshape(shape).copy()
        case {"items": items}:
            return {key: decode_value(item) for key, item in items}
        case {"finding": list(fields)}:  # a dataclass may have a field of that name
            return Finding(*fields)
        case {"event": fields}:
            return Event(*fields)
        case dict():
            return {name: decode_value(item) for name, item in value.items()}
    return value
