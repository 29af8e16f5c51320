"""Readers of a profile's values, as people type them. An error's text follows the key's name."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pcanode import quantities
from pcanode.errors import UserError
from pcanode.quantities import PLAIN, Units

T = TypeVar("T")
Reader = Callable[[Any], T]


def squeezed(word: object) -> str:
    return re.sub(r"[\s_-]", "", str(word)).casefold()


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"


def unread(value: object) -> object:
    """For a value that is itself a section, and is read when its kind is known."""
    return value


def text(value: object) -> str:
    if not isinstance(value, str):
        raise UserError("must be text in quotes")
    return value.strip()


def path(value: object) -> Path:
    try:
        return Path(text(value)).expanduser()
    except RuntimeError:
        raise UserError(f"names {value}, in no user's home; write the whole path") from None


def choice(options: Mapping[str, T]) -> Reader[T]:
    def read(value: object) -> T:
        for name, option in options.items():
            if squeezed(name) == squeezed(value):
                return option
        raise UserError(f"cannot be {value!r}; {suggestion(str(value), options)}")

    return read


switch = choice({"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False})


def number(low: float = -1e30, high: float = 1e30, units: Units = PLAIN) -> Reader[float]:
    def read(value: object) -> float:
        found = quantities.parse(value, units)
        if not low <= found <= high:
            raise UserError(f"must be from {low:.7g} to {high:.7g}, not {found:.7g}")
        return found

    return read


def integer(low: int, high: int, units: Units = PLAIN) -> Reader[int]:
    def read(value: object) -> int:
        found = number(low, high, units)(value)
        if abs(found - round(found)) > 1e-6:
            raise UserError(f"must be a whole number, not {found:g}")
        return round(found)

    return read


def one_of(options: tuple[float, ...], units: Units) -> Reader[float]:
    def read(value: object) -> float:
        found = round(quantities.parse(value, units), 6)
        if found not in options:
            raise UserError(f"must be one of {', '.join(map(str, options))}, not {found:g}")
        return found

    return read


def several(read_one: Reader[T], least: int = 0, most: int = 256) -> Reader[tuple[T, ...]]:
    """A list, which may also be typed as one value or as text with commas."""

    def read(value: object) -> tuple[T, ...]:
        if isinstance(value, str):
            value = [part.strip() for part in value.split(",") if part.strip()]
        items = value if isinstance(value, list | tuple) else [value]
        if not least <= len(items) <= most:
            raise UserError(f"must list {least} to {most} entries, not {len(items)}")
        return tuple(map(read_one, items))

    return read


def gpio(value: object) -> int:
    typed = re.fullmatch(r"(?:gpio|gp|io)?[ _]?([0-9]{1,3})", str(value).strip().lower())
    if not typed:
        raise UserError(f'must be a GPIO number, like 15 or "GP15", not {value!r}')
    return int(typed[1])
