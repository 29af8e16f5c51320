"""Writes a node as source: to copy to a board as it is, or to freeze into a MicroPython image."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from pcanode.deploy.facts import BUILT_SLOT, Label
from pcanode.deploy.image import ULAB_SHORTEST_PERIOD, node_image
from pcanode.errors import UserError
from pcanode.files import atomic_path
from pcanode.model import Model
from pcanode.profile import Profile
from pcanode.updates import keys

_RECORD = ".pcanode-build"  # the digests of what was written, to tell that from the user's work

_ALIGNMENT_GUARD = """
# MicroPython freezes native code on 2-byte boundaries. On an RP2040 it then loads wrong constants.
import pathlib, sys

tool = pathlib.Path(sys.argv[0]).with_name("mpy-tool.py")
if "aligned (2)" in tool.read_text():
    sys.exit(f"For pcanode on an RP2040, first change 'aligned (2)' to 'aligned (4)' in {tool}")
"""


def write_build(model: Model, profile: Profile, directory: Path) -> None:
    """Write the node's files and manifest.py. Only files of an earlier build are replaced."""
    profile.require_finished()
    is_too_fast = profile.engine == "auto" and profile.period < ULAB_SHORTEST_PERIOD
    engine = "fixed" if is_too_fast else profile.engine
    updates = keys.for_deploy(profile) if keys.find() else None
    files = node_image(profile, model, engine, updates=updates)
    label = Label(BUILT_SLOT, f"{model.model_id:08x}", engine, profile.name)
    files["main.py"] = label.on(files["main.py"])
    files |= {"manifest.py": _manifest(profile, files), ".gitignore": "*\n"}
    contents = {path: text.encode() for path, text in files.items()}
    digests = {path: [_digest(content)] for path, content in contents.items()}
    earlier = _earlier_build(directory, contents)
    directory.mkdir(parents=True, exist_ok=True)
    if profile.link.has_secrets or updates:
        directory.chmod(0o700)  # its settings hold secrets
    # Both builds count as ours until the end, so that one that is cut short can be run again.
    _record(directory, {p: earlier.get(p, []) + digests.get(p, []) for p in {*earlier, *digests}})
    for path in earlier.keys() - contents.keys():
        (directory / path).unlink(missing_ok=True)
    for path, content in contents.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(directory / path) as partial:
            partial.write_bytes(content)
    _record(directory, digests)


def _manifest(profile: Profile, paths: Iterable[str]) -> str:
    # A Pico W's own manifest adds the networking modules to the port's.
    has_own = profile.board.is_rp2 and profile.board.wifi
    base = "$(BOARD_DIR)/manifest.py" if has_own else "$(PORT_DIR)/boards/manifest.py"
    guard = _ALIGNMENT_GUARD if profile.board.chip == "RP2040" else ""
    # A frozen main.py would run instead of any that a later deploy writes.
    listed = "".join(f'    "{path}",\n' for path in sorted(paths) if path != "main.py")
    return f'# Written by pcanode build.\n{guard}\ninclude("{base}")\nfreeze(".", (\n{listed}))\n'


def _earlier_build(directory: Path, paths: Iterable[str]) -> dict[str, list[str]]:
    """Its record, if neither its files nor `paths` hold any work of the user's."""
    try:
        record = dict(json.loads((directory / _RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        if directory.is_file() or (directory.is_dir() and any(directory.iterdir())):
            raise UserError(
                f"{directory} holds other files; name a new or empty directory"
            ) from None
        return {}
    for path in sorted({*record, *paths}):
        file = directory / path
        if file.exists() and _digest(file.read_bytes()) not in record.get(path, ()):
            raise UserError(f"{file} has your own changes; move it away, or name another directory")
    return record


def _record(directory: Path, digests: dict[str, list[str]]) -> None:
    with atomic_path(directory / _RECORD) as partial:
        partial.write_text(json.dumps(digests, sort_keys=True), encoding="utf-8")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
