"""model.py: literals that MicroPython can import, and that the host parses but never runs."""

import ast
import re
import textwrap
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from pcanode import alarms
from pcanode.engines.integers import IntegerModel
from pcanode.errors import UserError
from pcanode.files import atomic_path
from pcanode.model import Model, checksum

FORMAT = 3  # the formats differ only in INTEGERS, which the host does not read
MAX_BYTES = 2_000_000  # ten times the largest model

_HEADER = """\
# A pcanode model, written by `pcanode fit`. To change it, fit again: MODEL_ID is a checksum.
# z = (x - MEAN) / SCALE; scores t = BASIS z; residual r = z - BASIS' t; Q = r . r
"""
_COMMENTS = {
    "BASIS": "One component a row",
    "VARIANCES": "Of each score",
    "Q_LIMIT": "A sample with Q above this is flagged; a tracked baseline may raise it",
    "NOISE": "The standard deviation of each channel's residual, in its unit",
    "LOW": "The range of the training log",
    "TOLERANCE": "The largest error of a decoded reading, in its unit",
    "GRID": "The node holds z in whole multiples of this",
    "PERIOD": "Seconds between training rows",
    "DETECTOR": "Settings of the node's alarms",
    "CODING": "Settings of the node's encoder",
    "INTEGERS": "What the node needs of the above, rounded once so that every processor agrees",
}
_VECTORS = {"mean", "scale", "basis", "variances", "noise", "low", "high", "tolerance"}
_WIDTH = 100


def save(model: Model, path: str | Path) -> None:
    """Write model.py, whole or not at all."""
    with atomic_path(path) as partial:
        partial.write_text(dumps(model), encoding="utf-8", newline="\n")


def load(path: str | Path) -> Model:
    """Read model.py without executing it."""
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        return loads(file.read(MAX_BYTES + 1), str(path))


def require_replaceable(path: Path) -> None:
    """A slip of the hand must not put a model over a log, or over a program."""
    if path.is_file() and path.stat().st_size:
        stated_id(path)


def stated_id(path: Path) -> str:
    """The id in a model's file, as messages spell it. The model need not be intact."""
    with path.open("rb") as file:
        found = re.search(rb"^MODEL_ID = (0x[0-9A-F]{8})\b", file.read(MAX_BYTES), re.MULTILINE)
    if not found:
        raise UserError(f"{path} exists and is not a model; choose another output name")
    return found[1].decode()


def dumps(model: Model) -> str:
    """The text of model.py."""
    lines = [_HEADER, f"FORMAT = {FORMAT}", f"MODEL_ID = 0x{model.model_id:08X}"]
    for name, value in {**model.literals(), "INTEGERS": integers(model)}.items():
        if name in _COMMENTS:
            lines.append(f"\n# {_COMMENTS[name]}")
        lines.append(_layout(f"{name} = ", value, ""))
    return "\n".join(lines) + "\n"


def integers(model: Model) -> dict[str, object]:
    return ({} if model.is_blank else IntegerModel(model).literals()) | alarms.integers(model)


def loads(text: str, origin: str = "the model") -> Model:
    """The model in the text of a model.py. `origin` names it in messages."""
    values = _assignments(text, origin)
    version, model_id = values.pop("FORMAT", None), values.pop("MODEL_ID", None)
    values.pop("INTEGERS", None)  # they follow from the rest
    if not isinstance(version, int):
        raise UserError(f"{origin} is not a pcanode model; make one with `pcanode fit`")
    if version > FORMAT:
        raise UserError(f"{origin} has format {version}, from a newer pcanode; upgrade pcanode")
    try:
        whole = set(values) == {f.name.upper() for f in fields(Model)}
        intact = whole and checksum(values) == model_id
    except TypeError:  # a literal that no model holds, such as a set
        intact = False
    if not intact:
        raise UserError(f"{origin} is damaged or was edited; restore it or run `pcanode fit` again")
    found = {name.lower(): value for name, value in values.items()}
    found.update({name: np.array(found[name], dtype=np.float64) for name in _VECTORS})
    found.update(channels=tuple(found["channels"]), units=tuple(found["units"]))
    found["basis"] = found["basis"].reshape(-1, len(found["channels"]))  # it may have no rows
    return Model(**found)


def _assignments(text: str, origin: str) -> dict[str, Any]:
    problem = UserError(
        f"{origin} is damaged or is not a pcanode model; give the model.py that `pcanode fit` wrote"
    )
    if len(text) > MAX_BYTES:
        raise problem
    values = {}
    try:
        for statement in ast.parse(text).body:
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    values[name] = ast.literal_eval(value)
                case _:
                    raise problem
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise problem from None
    return values


def _layout(prefix: str, value: Any, indent: str) -> str:
    """`prefix` and the value's literal, on one line if it fits."""
    line, inner = f"{indent}{prefix}{value!r}", indent + "    "
    if len(line) < _WIDTH or not isinstance(value, list | dict):
        return line
    if isinstance(value, dict):
        rows = [_layout(f"{key!r}: ", item, inner) + "," for key, item in value.items()]
    elif all(isinstance(item, int | float) for item in value):
        numbers = repr(value)[1:-1] + ","
        rows = textwrap.wrap(
            numbers, _WIDTH, initial_indent=inner, subsequent_indent=inner, break_on_hyphens=False
        )
    else:
        rows = [_layout("", item, inner) + "," for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return "\n".join([f"{indent}{prefix}{opening}", *rows, f"{indent}{closing}"])
