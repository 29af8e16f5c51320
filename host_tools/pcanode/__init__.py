"""Host tools for PCA sensor nodes. docs/fitting.md and docs/check.md describe these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcanode.checking import check
    from pcanode.errors import UserError
    from pcanode.fitting import fit
    from pcanode.logs import open_log
    from pcanode.model import Model
    from pcanode.model_file import load, save

__all__ = ["Model", "UserError", "check", "fit", "load", "open_log", "save"]

_MODULES = {
    "Model": "model",
    "UserError": "errors",
    "check": "checking",
    "fit": "fitting",
    "load": "model_file",
    "open_log": "logs",
    "save": "model_file",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        """Import on first use, so that the command line starts without numpy."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
