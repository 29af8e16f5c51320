"""Counts of what the reader left out or read as missing."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from pcanode.errors import UserError
from pcanode.text import some

# Power cuts and line noise cost fewer rows than this; a misread layout costs more.
_MAX_ERROR_COUNT, _MAX_ERROR_SHARE = 5, 1 / 20


class Note(NamedTuple):
    """A sentence with a {count} of `noun`, and up to `example_count` {examples}."""

    template: str
    noun: str
    example_count: int = 1
    remedy: str = ""  # if given, a file with a high count is refused


class Notes:
    """The count and the first examples of each note."""

    def __init__(self) -> None:
        self.counts = Counter[Note]()
        self._examples = defaultdict[Note, list[str]](list)

    def add(self, note: Note, *examples: str, count: int = 1) -> None:
        if count:
            self.counts[note] += count
            self._examples[note] = [*dict.fromkeys([*self._examples[note], *examples])]
            del self._examples[note][note.example_count :]

    def require_few_errors(self, counts: Counter[Note], row_count: int) -> None:
        """Refuse a file with so many `counts` of errors that its other rows may be misread too."""
        for note, count in counts.items():
            if note.remedy and count > max(_MAX_ERROR_COUNT, _MAX_ERROR_SHARE * row_count):
                excess = f"That is too many beside {row_count:,} rows"
                raise UserError(f"{self.format_note(note)}. {excess}; {note.remedy}")

    def format_lines(self) -> list[str]:
        return list(map(self.format_note, self.counts))

    def format_note(self, note: Note) -> str:
        count = format_count(self.counts[note], note.noun)
        return note.template.format(count=count, examples=some(self._examples[note]))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_location(path: Path, line: int, text: str) -> str:
    return f"{path.name} line {line}: {text if len(text) <= 48 else text[:45] + '...'!r}"
