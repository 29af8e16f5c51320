"""Imports firmware into this interpreter, where `fit` and `deploy` need its constants and logic."""

import __future__

import builtins
from collections.abc import Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

from pcanode.firmware.sources import Files, path_of, read

# To CPython these three mean nothing.
_MICROPYTHON = SimpleNamespace(**dict.fromkeys(("const", "native", "viper"), lambda value: value))


class Importer:
    """Has its own modules, apart from sys.modules. `files` add to or replace the firmware's."""

    def __init__(self, files: Files | None = None) -> None:
        self._files = files or {}
        self._modules: dict[str, ModuleType] = {}
        self._builtins = {**vars(builtins), "__import__": self._import}
        self._builtins.update(self.load("node.hosted").CASTS)

    def load(self, name: str) -> Any:
        if name not in self._modules:
            path = path_of(name) or f"{name.replace('.', '/')}.py"
            if path not in self._files and not path_of(name):
                raise ImportError(name)
            source = self._files[path] if path in self._files else read(path)
            module = self._modules[name] = ModuleType(name)
            vars(module)["__builtins__"] = self._builtins
            exec(compile(source, path, "exec", __future__.annotations.compiler_flag), vars(module))
        return self._modules[name]

    def _import(self, name: str, _g: Any, _l: Any, members: Sequence[str], _level: int) -> Any:
        if name == "micropython":
            return _MICROPYTHON
        if name.partition(".")[0] != "node":
            return __import__(name, fromlist=members)
        module = self.load(name)
        vars(module).update(
            {m: self.load(f"{name}.{m}") for m in members if path_of(f"{name}.{m}")}
        )
        return module


load = Importer().load
