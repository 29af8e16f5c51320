"""What the node reads from model.py, for the type checker. pcanode.model_file writes it."""

from typing import Protocol, TypeAlias, TypedDict

class Coding(TypedDict):
    """docs/wire-format.md explains each key."""

    period: int
    scores: int
    order: list[int]
    shifts: list[int]
    first_rules: list[list[int]]
    later_rules: list[list[int]]
    first_mixes: list[list[int]]
    later_mixes: list[list[int]]
    starts: list[int]
    frequencies: list[list[int]]

class EngineIntegers(TypedDict):
    """pcanode.engines.integers explains each key. The detector has further ones."""

    basis: list[list[int]]
    gap_gains: list[int]
    gap_tolerance: int
    input_bits: int
    square_bits: int
    fine_shift: int
    residual_shift: int
    q_limit: int

class Model(Protocol):
    FORMAT: int
    MODEL_ID: int
    CHANNELS: list[str]
    MEAN: list[float]
    SCALE: list[float]
    BASIS: list[list[float]]
    Q_LIMIT: float
    GRID: float
    CODING: Coding
    INTEGERS: EngineIntegers

# A channel of settings.py: its name, gain, offset and curve.
Channel: TypeAlias = tuple[str, float, float, tuple[int, ...] | None]
