"""The firmware as the host uses it: the files that a program needs, or a module to call here."""

from pcanode.firmware.importer import Importer, load
from pcanode.firmware.sources import Files, sources, with_imports
from pcanode.firmware.x64 import for_x64

__all__ = ["Files", "Importer", "for_x64", "load", "sources", "with_imports"]
