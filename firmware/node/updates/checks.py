"""Checks every size, index and divisor of a model that came over the link: viper checks none."""

from micropython import const

from node.block import READING_LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_CHANNELS = const(64)
_CONTEXTS = const(21)
_CLASSES = const(22)


def check(model: Any) -> None:
    """Raises ValueError with the name of the first thing that is wrong, or KeyError."""
    d, k = len(model["CHANNELS"]), len(model["BASIS"])
    _require(0 < k < d <= _MAX_CHANNELS and len(set(model["CHANNELS"])) == d, "CHANNELS")
    _require_integers(model, "MODEL_ID", 1, 0xFFFFFFFF)
    _require_integers(model, "LEARNS", 0, 1)
    for name in ("MEAN", "SCALE"):
        _require(_are_finite(model[name], d), name)
    _require(_are_finite([model["GRID"], model["Q_LIMIT"]], 2), "GRID")
    _require(min(model["SCALE"]) > 0 and model["GRID"] > 0, "SCALE")
    _require(all(_are_finite(row, d) for row in model["BASIS"]), "BASIS")
    _check_integers(model["INTEGERS"], d, k)
    _check_detector(model["INTEGERS"], d, k)
    _check_coding(model["CODING"], d, k)
    _require_integers(
        model, "TRIAL_READINGS", -READING_LIMIT, READING_LIMIT, len(model["TRIAL_Q"]), d
    )
    _require(len(model["TRIAL_SCORES"]) == len(model["TRIAL_Q"]) > 0, "TRIAL_SCORES")


def _check_integers(integers: Any, d: int, k: int) -> None:
    _require_integers(integers, "basis", -(1 << 26), 1 << 26, k, d)
    _require_integers(integers, "gap_gains", 16, 4096, d)
    _require_integers(integers, "gap_tolerance", 1, 1 << 20)
    for name in ("input_bits", "square_bits"):
        _require_integers(integers, name, 12, 16)
    for name in ("fine_shift", "residual_shift"):
        _require_integers(integers, name, 0, 30)
    _require_integers(integers, "q_limit", 1 << 16, 1 << 23)


def _check_detector(integers: Any, d: int, k: int) -> None:
    for name in ("lowest", "highest", "floors", "ceilings"):
        _require_integers(integers, name, -READING_LIMIT, READING_LIMIT, d)
    for name in ("stuck_moves", "small_changes", "large_changes", "rest_margins"):
        _require_integers(integers, name, 0, READING_LIMIT, d)
    _require_integers(integers, "initial_mean_repeats", 0, 1 << 28, d)
    _require_integers(integers, "stuck_repeats", 1, 1 << 29, d)
    _require_integers(integers, "frozen_repeats", 1, 1 << 29)
    _require_integers(integers, "is_tracking", 0, 1)
    _require_integers(integers, "visibilities", 16, 4096, d)
    _require_integers(integers, "contribution_weights", 256, 4096, d)
    _require_integers(integers, "slacks", 2, 1 << 22, d)
    _require_integers(integers, "spreads", 1, READING_LIMIT, d)
    _require_integers(integers, "alarm_ratio", 16, 1 << 14)
    _require_integers(integers, "alarm_q_limit", 0, 1 << 23, 2)
    limit, shift = integers["alarm_q_limit"]
    _require(limit >= 1 << 16 and shift <= 24, "alarm_q_limit")
    _require_integers(integers, "score_steps", 2, 1 << 28, k)


def _check_coding(coding: Any, d: int, k: int) -> None:
    _require_integers(coding, "format", 1, 1)
    _require_integers(coding, "period", 0, 1 << 28)
    _require_integers(coding, "scores", 0, k)
    _require_integers(coding, "order", 0, d - 1, d)
    _require(len(set(coding["order"])) == d, "order")
    rows = 1 + coding["scores"] + d
    _require_integers(coding, "shifts", 0, 27, rows)
    _require_integers(coding, "starts", 0, 1 << 20, rows)
    _require_integers(coding, "frequencies", 1, 1 << 14, _CONTEXTS, _CLASSES)
    _require(all(sum(row) == 1 << 14 for row in coding["frequencies"]), "frequencies")
    for name in ("first_mixes", "later_mixes"):
        _require_integers(coding, name, 0, 1 << 21, rows, 3)
        _require(all(own <= 4 and cross <= 127 for _, own, cross in coding[name]), name)
    for name in ("first_rules", "later_rules"):
        _require(len(coding[name]) == rows, name)
        for rule in coding[name]:
            _require(len(rule) % 2 and _are_integers(rule, -(6 << 14), 6 << 14, (len(rule),)), name)
            carry, half, first = rule[:3]
            _require(0 <= carry <= 1 and 0 <= half <= 127 and 0 < first <= 2 * half + 1, name)
            terms = [rule[at : at + 2] for at in range(3, len(rule), 2)]
            _require(_are_terms(terms, 2 * rows, 6 << 14), name)


def _are_terms(terms: list[list[int]], inputs: int, max_total: int) -> bool:
    """Each is an index and a coefficient. To the coder, one of 0 would end the list."""
    are_valid = all(0 <= index < inputs and coefficient for index, coefficient in terms)
    return are_valid and sum(abs(coefficient) for _, coefficient in terms) <= max_total


def _require_integers(owner: Any, name: str, low: int, high: int, *shape: int) -> None:
    _require(_are_integers(owner[name], low, high, shape), name)


def _are_integers(value: Any, low: int, high: int, shape: tuple[int, ...]) -> bool:
    if not shape:
        return type(value) is int and low <= value <= high
    if type(value) is not list or len(value) != shape[0]:
        return False
    inner = shape[1:]
    return all(_are_integers(item, low, high, inner) for item in value)


def _are_finite(values: Any, count: int) -> bool:
    return type(values) is list and len(values) == count and all(x - x == 0 for x in values)


def _require(condition: object, name: str) -> None:
    if not condition:
        raise ValueError(name)
