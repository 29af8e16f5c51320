"""A damaged file is read alike whole and in chunks, of which the flawless take a short cut."""

import random

import pytest
from numpy.testing import assert_array_equal

from log_forms import FORMS
from pcanode.logs import lines as text_lines

DAMAGE = ["\n", ",", ";", '"', " ", ".", "-", "e", "NaN", "x", "\0", "#", "1", ",,,", "é", ""]


def counts(log):
    return sorted(note.split(", first")[0] for note in log.notes() if " line " in note)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form", ["clean", "aligned", "decimal commas", "quoted and padded", "totals", "text column"]
)
@pytest.mark.parametrize("seed", range(2))
def test_chunks_change_nothing(read, monkeypatch, form, seed):
    choose, content = random.Random(seed), FORMS[form]
    for _ in range(12):
        place = choose.randrange(4000, len(content) - 50)
        cut = choose.choice([0, 1, 1, 9])
        content = content[:place] + choose.choice(DAMAGE) + content[place + cut :]
    options = {"channels": ["Druck", "probe a"]} if seed % 2 else {}
    whole = read(content, **options)
    monkeypatch.setattr(text_lines, "CHUNK_SIZE", 2000)
    in_chunks = read(content, **options)
    assert_array_equal(in_chunks.table, whole.table)
    assert counts(in_chunks) == counts(whole)
