"""The one file from which a node that sleeps deeply imports: see firmware/bundle.py."""

import json
from collections.abc import Mapping

BUNDLE_PATH = "bundle.bin"
_LOADER_PATH = "bundle.mpy"


def with_bundle(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return these compiled files and, if the bundle's loader is among them, their bundle."""
    if _LOADER_PATH not in files:
        return dict(files)
    index, modules = {}, b""
    for path, content in files.items():
        index[f"/{path}"] = len(modules), len(content)
        modules += content
    header = json.dumps(index, separators=(",", ":")).encode()
    return {**files, BUNDLE_PATH: b"%d\n" % len(header) + header + modules}
