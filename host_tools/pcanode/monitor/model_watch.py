"""The model files that the user named, read again when they change."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pcanode import model_file
from pcanode.errors import UserError
from pcanode.model import Model


class ModelWatch:
    """Each path is a model.py, or a folder of them."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._seen: dict[Path, tuple[int, int]] = {}

    def first(self) -> list[Model]:
        """All the models. A file that was named must be one; a folder may hold other things."""
        named = [model_file.load(path) for path in self._paths if not path.is_dir()]
        return [*named, *self.changed()]

    def changed(self) -> Iterator[Model]:
        for path in self._paths:
            for file in sorted(path.glob("*.py")) if path.is_dir() else [path]:
                with suppress(OSError, UserError):  # perhaps half copied: it will change again
                    status = file.stat()
                    if self._seen.get(file) != (status.st_mtime_ns, status.st_size):
                        self._seen[file] = (status.st_mtime_ns, status.st_size)
                        yield model_file.load(file)
