"""The validator of profiles: a subclass of Section declares the settings under one heading."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar, cast

from pcanode.errors import UserError
from pcanode.profile.values import squeezed, suggestion

T = TypeVar("T")
_REQUIRED = object()
_TOP_KEYS = ("format", "board", "rate", "period", "engine", "watchdog", "alarm_pin", "alarm_level")


class _Setting(NamedTuple):
    read: Callable[[Any], object]
    default: object


def setting(read: Callable[[Any], T], default: object = _REQUIRED) -> T:
    """Declare a key. On an instance, the attribute is what `read` made of the key's value."""
    return cast(T, _Setting(read, default))


def optional(read: Callable[[Any], T]) -> T | None:
    return setting(read, None)


class Section:
    """Reads and checks `values`. If it is `partial`, it passes over keys that it does not know."""

    def __init__(self, values: object, title: str = "", partial: bool = False) -> None:
        self.title = title
        self.given = self.respelled(values, title, partial)
        for key, (read, default) in self._settings().items():
            if key not in self.given and default is _REQUIRED:
                raise self.error(key, "is missing; add it")
            try:
                setattr(self, key, read(self.given[key]) if key in self.given else default)
            except UserError as error:
                raise self.error(key, str(error)) from None

    def error(self, key: str, problem: str) -> UserError:
        return _error(self.title, key, problem)

    @classmethod
    def respelled(cls, values: object, title: str, partial: bool = False) -> dict[str, Any]:
        """The values by their declared keys. Letter case, dashes and a plural s do not matter."""
        if not isinstance(values, Mapping):
            raise UserError(f"write {title} once, as a heading with its settings below it")
        known = cls._settings()
        spellings = {squeezed(key).removesuffix("s"): key for key in known}
        found: dict[str, Any] = {}
        for typed, value in values.items():
            key = re.sub(r"[\s-]+", "_", typed.strip().lower())
            meant = key if key in known else spellings.get(squeezed(key).removesuffix("s"))
            if meant and meant in found:
                raise _error(title, meant, "is given twice; keep one")
            if meant:
                found[meant] = value
            elif title and key in _TOP_KEYS:
                raise _error(title, key, "belongs at the top; move it above the first [heading]")
            elif not partial:
                names = [name.rstrip("_") for name in known]
                raise _error(title, key, f"is not a setting here; {suggestion(key, names)}")
        return found

    @classmethod
    def _settings(cls) -> dict[str, _Setting]:
        members = (item for base in reversed(cls.__mro__) for item in vars(base).items())
        return {key: member for key, member in members if isinstance(member, _Setting)}


def _error(title: str, key: str, problem: str) -> UserError:
    key = key.rstrip("_")  # as in class_
    return UserError(f"{key} in {title} {problem}" if title else f"{key} {problem}")
