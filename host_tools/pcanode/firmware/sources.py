"""Picks the firmware's files by following imports."""

import re
from collections.abc import Mapping
from functools import cache

from pcanode.files import FIRMWARE

Files = Mapping[str, str]  # source by relative path

_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import ([\w.*]+)", re.MULTILINE)


def sources(*modules: str) -> dict[str, str]:
    """The files of these modules of the firmware, and of all that they import."""
    found = with_imports({"": "".join(f"import {module}\n" for module in modules)})
    return {path: text for path, text in found.items() if path}


def with_imports(files: Files) -> dict[str, str]:
    """`files`, and those of the firmware that they may come to import."""
    found, waiting = dict(files), list(files.values())
    while waiting:
        for package, name in _IMPORT.findall(waiting.pop()):
            module = f"{package}.{name}".lstrip(".")
            while module:
                if (path := path_of(module)) and path not in found:
                    found[path] = read(path)
                    waiting.append(found[path])
                module = module.rpartition(".")[0]
    return dict(sorted(found.items()))


@cache
def path_of(module: str) -> str | None:
    stem = module.replace(".", "/")
    return next((p for p in (f"{stem}.py", f"{stem}/__init__.py") if p in _paths()), None)


def read(path: str) -> str:
    return (FIRMWARE / path).read_text(encoding="utf-8")


@cache
def _paths() -> frozenset[str]:
    return frozenset(path.relative_to(FIRMWARE).as_posix() for path in FIRMWARE.rglob("*.py"))
