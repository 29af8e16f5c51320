"""Copies a node into a directory on the board, where it can be tried without being the node."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import serial

from pcanode import firmware
from pcanode.deploy.bundle import BUNDLE_PATH, with_bundle
from pcanode.deploy.image import compiled
from pcanode.deploy.session import Session, script_of
from pcanode.errors import UserError

SCRATCH = "pcanode/scratch"
_PIECE = 3072  # bytes in one script; its text must fit the board's RAM a few times over
# As main.py does while it loads: a large model needs a large gap in the heap.
_COLLECT_OFTEN = "import gc\ngc.collect()\ngc.threshold(8192)"


class Stage:
    """A directory with the files of an image, and `data`. The session removes it, unless kept."""

    def __init__(
        self,
        session: Session,
        image: firmware.Files,
        data: Mapping[str, bytes] | None = None,
        directory: str = SCRATCH,
    ) -> None:
        facts = session.facts
        self._session = session
        self.directory, self._on_path = directory, f"sys.path.insert(0, {directory!r})"
        if facts.architecture == "x64":
            image = firmware.for_x64(image)
        if facts.architecture and facts.loads_our_mpy:
            files = with_bundle(compiled(image, facts.architecture))
        else:
            files = {path: text.encode() for path, text in image.items()}
        self.is_bundled = BUNDLE_PATH in files
        self._upload({f"{self.directory}/{p}": b for p, b in {**files, **(data or {})}.items()})

    def launch(self, module: str, call: str) -> serial.Serial:
        """Like `call`, but leaves it running, and gives the port."""
        return self._session.launch(f"{self._on_path}\n{script_of(module)}{call}")

    def follow(self, module: str, call: str, seconds: float) -> Any:
        """Like `call`, for code that may print anything."""
        return self._session.follow(f"{self._on_path}\n{script_of(module)}answer({call})", seconds)

    def call(self, *calls: tuple[str, str]) -> list[Any]:
        """Evaluate expressions, each after the service module that it is paired with."""
        scripts = []
        for module, call in calls:
            scripts += [_COLLECT_OFTEN, f"{script_of(module)}answer({call})"]
        return self._session.run(self._on_path, *scripts)

    def _upload(self, files: Mapping[str, bytes]) -> None:
        session = self._session
        session.leftovers = [self.directory]
        directories = {
            str(directory) for path in files for directory in PurePosixPath(path).parents
        }
        scripts = [
            f"remove_tree({self.directory!r})\nmake_directories(*{sorted(directories - {'.'})!r})"
        ]
        if session.facts.is_unix:  # the settings may hold passwords, and its `os` has no chmod
            scripts[0] += "\nassert not os.system('chmod 700 pcanode')"
        for statement in self._statements(files):
            if len(scripts[-1]) + len(statement) > 2 * _PIECE:
                scripts.append("")
            scripts[-1] += f"\n{statement}"
        (found,) = session.run(*scripts, f"answer(digests({self.directory!r}))")
        if found != {path: digest(content) for path, content in files.items()}:
            raise UserError("the board's flash did not keep what was written; try again")

    def _statements(self, files: Mapping[str, bytes]) -> Iterator[str]:
        """What the running node already has is copied on the board, not sent again."""
        stored = self._session.stored
        reusable = {d: path for path, d in stored.items() if not path.startswith(self.directory)}
        for path, content in files.items():
            if twin := reusable.get(digest(content)):
                yield f"copy({twin!r}, {path!r})"
            else:
                yield from writes(path, content)


def writes(path: str, content: bytes) -> Iterator[str]:
    for at in range(0, len(content) or 1, _PIECE):
        piece = base64.b64encode(content[at : at + _PIECE]).decode()
        yield f"write({path!r}, {'ab' if at else 'wb'!r}, {piece!r})"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
