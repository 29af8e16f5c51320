"""Columns' names: as read from headings, as matched to a model's, as picked by patterns."""

import fnmatch
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from pcanode.logs.roles import Column
from pcanode.logs.units import split_unit

_BRACKETED_UNIT = re.compile(r"(.+?) \[([^\[\]]*[^\[\]\d][^\[\]]*)\]")
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")


def name_columns(headings: Sequence[str], units: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each column's name, unit and tidied heading. No two names are the same."""
    headings = [_FORMULA_GUARD.sub("", _remove_controls(heading)) for heading in headings]
    parts = [_BRACKETED_UNIT.fullmatch(heading) for heading in headings]
    stems = Counter(part[1] if part else h for part, h in zip(parts, headings, strict=True))
    used: set[str] = set()
    written, copies = set(headings), Counter[str]()
    for index, (heading, part, unit) in enumerate(zip(headings, parts, units, strict=True)):
        if part and stems[part[1]] == 1:
            stem, unit = part[1], part[2]
        else:
            stem, unit = heading or f"c{index}", split_unit(heading)[1] or _remove_controls(unit)
        name = stem
        while name in used or (name != heading and name in written):
            copies[stem] += 1
            name = f"{stem}_{copies[stem] + 1}"
        used.add(name)
        yield name, unit, heading


def match_names(names: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """The index of each of `names`, by the strictest comparison that finds just one column."""
    found: dict[str, int] = {}
    for key in (
        str.strip,
        _fold_case,
        _remove_signs,
        lambda name: _remove_signs(split_unit(name)[0]),
    ):
        free = [i for i in range(len(columns)) if i not in found.values()]
        keys = {i: {key(columns[i].name), key(columns[i].heading)} for i in free}
        unmatched = [name for name in names if name not in found]
        counts = Counter(map(key, unmatched))
        for name in unmatched:
            indexes = [i for i in free if key(name) in keys[i] and i not in found.values()]
            if len(indexes) > 1:
                indexes = [i for i in indexes if key(columns[i].name) == key(name)]
            if len(indexes) == 1 and key(name) and counts[key(name)] == 1:
                found[name] = indexes[0]
    return found


def split_patterns(given: Sequence[str], columns: Sequence[Column]) -> list[str]:
    """The patterns in "T[1-9],RH*", where a comma may also be part of a column's name."""
    given = given if isinstance(given, str) else ",".join(given)
    names = [re.escape(column.heading) for column in columns if "," in column.heading]
    pieces = re.findall("(?i)" + "|".join([*names, r"(?:\[[^\]]*\]|[^,])+"]), given)
    return [piece.strip() for piece in pieces if piece.strip()]


def match_glob(pattern: str, columns: Sequence[Column]) -> list[int]:
    """The columns that a pattern matches, in any letter case; brackets may be literal."""
    texts = [(_fold_case(column.name), _fold_case(column.heading)) for column in columns]
    globs = _fold_case(pattern), _fold_case(pattern).replace("[", "[[]")
    found = ([i for i, text in enumerate(texts) if fnmatch.filter(text, glob)] for glob in globs)
    return next(filter(None, found), [])


def find_exact_column(pattern: str, columns: Sequence[Column]) -> int | None:
    """The column that the pattern spells out, if it does so."""
    exact = next((i for i, c in enumerate(columns) if pattern in (c.name, c.heading)), None)
    if exact is not None or (re.search(r"[*?\[]", pattern) and match_glob(pattern, columns)):
        return exact
    return match_names([pattern], columns).get(pattern)


def _remove_controls(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff]+", " ", text).strip()


def _fold_case(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _remove_signs(name: str) -> str:
    """Probe_1, probe.1 and probe[1] are one name; 0.5 and 05, or 5 and -5, are not."""
    name = re.sub(r"(?<![^\W_])-(?=\d)", "minus", _fold_case(name))
    name = re.sub(r"^x(?=\d)|(?<!\d)[\W_]+|[\W_]+(?!\d)", "", name)  # R writes X1 for 1
    return re.sub(r"[\W_]+", ".", name)
