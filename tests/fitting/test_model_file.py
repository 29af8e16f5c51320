import json
from pathlib import Path

import numpy as np
import pytest

import pcanode
from arrays import mixed_array
from pcanode import UserError, model_file, wire
from pcanode.simulation import runtimes, simulate

NAMES = ['say "hi"', "temp\u00e9rature \U0001f321", "=1+1", "<b>\\n</b>", "a\nimport os"]


@pytest.fixture(scope="module")
def model():
    return pcanode.fit(mixed_array(0, 300, 5, 2), channels=NAMES)


def test_a_model_survives_saving_exactly(model, tmp_path):
    pcanode.save(model, tmp_path / "model.py")
    assert pcanode.load(tmp_path / "model.py").literals() == model.literals()
    assert [path.name for path in tmp_path.iterdir()] == ["model.py"]


def test_micropython_imports_it(model):
    script = (
        "import json, model\nprint(json.dumps([model.MODEL_ID, model.CHANNELS, model.Q_LIMIT]))"
    )
    printed = runtimes.unix().run({"model.py": model_file.dumps(model)}, script)
    assert json.loads(printed) == [model.model_id, NAMES, pytest.approx(model.q_limit)]


def test_an_editor_may_change_line_ends_and_add_comments(model, tmp_path):
    path = tmp_path / "model.py"
    path.write_text("# the cellar\n" + model_file.dumps(model), "utf-8-sig", newline="\r\n")
    assert pcanode.load(path).model_id == model.model_id


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace("Q_LIMIT = ", "Q_LIMIT = 1"), "was edited"),
        (lambda text: text.replace("GRID = ", "SPACING = "), "was edited"),
        (lambda text: text + "MEAN = {1, 2}\n", "was edited"),
        (lambda text: text.replace("FORMAT = 3", "FORMAT = 4"), "upgrade pcanode"),
        (lambda text: "", "not a pcanode model"),
        (lambda text: "\0\1\2", "not a pcanode model"),
        (lambda text: "A = " + "[" * 5000, "not a pcanode model"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(model, damage, message):
    with pytest.raises(UserError, match=message):
        model_file.loads(damage(model_file.dumps(model)))


def test_it_is_never_executed(model, tmp_path):
    witness = tmp_path / "witness"
    with pytest.raises(UserError):
        model_file.loads(model_file.dumps(model) + f"X = open({str(witness)!r}, 'w')\n")
    assert not witness.exists()


@pytest.mark.parametrize("kind", ["steady", "drifting"])
def test_a_model_of_format_1_still_runs(kind):
    """Users keep their models, so these files never change."""
    model = pcanode.load(Path(__file__).with_name("golden") / f"{kind}-format-1.txt")
    table = mixed_array(5, 400, 5, 1)
    table[300:, 2] += 3
    frames, trace = simulate(model, table)
    decoded = wire.Decoder(model).feed(frames)
    assert np.flatnonzero(trace.alarms)[[0, -1]] == pytest.approx([304, 399], abs=2)
    assert (abs(decoded.block.readings - table) <= model.tolerance).all()
    first = decoded.events[0]
    assert (first.event, first.channel) == ("alarm", "c2")
    assert 300 <= first.seq < 310
