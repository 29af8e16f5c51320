"""Both engines under MicroPython, against numpy's float64."""

import numpy as np
import pytest

import pcanode
from arrays import TEXTBOOK, mixed_array
from overflow import importer, model_files
from pcanode import engines
from pcanode.model import READING_LIMIT
from pcanode.reference import reference_array
from pcanode.simulation import runtimes, simulate

ENGINES = [
    "fixed on Unix",
    "general on Unix",
    "fixed on WebAssembly",
    "ulab on WebAssembly",
    "ulab on Unix",
]


@pytest.fixture(params=ENGINES)
def engine(request):
    """The general engine is the fixed one without its accelerator."""
    name, _, place = request.param.split()
    runtime = runtimes.unix() if place == "Unix" else runtimes.webassembly()
    if name == "ulab" and not runtime.has_ulab:
        pytest.skip("this Unix port has no ulab; MICROPYTHON names another")
    return name, runtime


@pytest.fixture
def project(engine):
    name, runtime = engine

    def run(model, table):
        options = {"runtime": runtime, "accelerate": name != "general", "plain": True}
        return simulate(model, table, "ulab" if name == "ulab" else "fixed", **options)[1]

    return run


def on_the_grid(model, table):
    return model.mean + model.step * model.to_grid(table)


def q_error(model, table, trace):
    q = model.q(table)
    return (abs(trace.q - q) / np.maximum(q, model.q_limit)).max()


def test_reference_array_with_an_offset(project, engine):
    train, test = reference_array(0, 1000, 1000)
    test[500:, 5] += 3
    model = pcanode.fit(train, **TEXTBOOK)
    trace = project(model, test)
    assert abs(trace.scores - model.transform(test)).max() < 0.02
    assert abs(trace.residuals - model.residuals(test)).max() < 0.02
    assert q_error(model, test, trace) < 0.005
    assert (trace.q_alarm != (model.q(test) > model.q_limit)).sum() <= 1
    assert 400 < trace.q_alarm.sum() < 520
    if engine[0] == "ulab":
        assert q_error(model, on_the_grid(model, test), trace) < 1e-4


@pytest.mark.parametrize(
    ("channels", "components", "noise"),
    [
        (2, 1, 0.1),
        (5, 4, 0.1),
        (16, 3, 0.003),
        (16, 3, 0.0002),
        (9, 2, 0.00001),
        (52, 9, 0.3),
        (64, 12, 0.1),
        (64, 63, 0.1),
    ],
)
def test_q_holds_for_any_shape_and_far_outside_the_training_range(
    project, channels, components, noise
):
    table = mixed_array(channels, 660, channels, components, noise)
    model = pcanode.fit(table[:600], components=components)
    test = table[600:]
    along_the_model = model.inverse_transform(model.transform(test)) - model.mean
    test = test + along_the_model * np.linspace(0, 3, len(test))[:, None]
    assert q_error(model, on_the_grid(model, test), project(model, test)) < 0.01


@pytest.mark.parametrize(("channels", "components"), [(3, 1), (16, 3), (64, 12)])
def test_no_reading_is_too_wild(project, channels, components):
    model = pcanode.fit(mixed_array(1, 600, channels, components), components=components)
    table = wild_table(model, 80)
    trace = project(model, table)
    assert q_error(model, table, trace) < 0.01
    assert (trace.q_alarm == (model.q(table) > model.q_limit)).all()
    scores = model.transform(table)
    sizes = np.linalg.norm((table - model.mean) / model.scale, axis=1)
    allowed = 0.001 * sizes + 0.05 * np.sqrt(model.q_limit)
    assert (abs(trace.scores - scores).max(axis=1) < allowed).all()


def wild_table(model, rows):
    """Readings of every size, and the corners of the range that each sum fears most."""
    random = np.random.default_rng(0)
    sizes = 2 ** random.uniform(8, 28, (rows, 1))
    steps = random.uniform(-1, 1, (rows, len(model.channels))) * sizes
    away = np.eye(len(model.channels)) - model.basis.T @ model.basis
    corners = np.sign(np.vstack([model.basis[:3], away[:3]]))
    edges = [sign * corners * (2**bits - 1) for bits in range(15, 28, 2) for sign in (1, -1)]
    steps = np.vstack([steps, *edges]).round().clip(-READING_LIMIT, READING_LIMIT)
    return model.mean + model.step * steps


@pytest.mark.parametrize("gaps", [1, 2, 5])
def test_missing_readings_are_filled_by_least_squares(project, gaps):
    train, test = reference_array(1, 1000, 60)
    model = pcanode.fit(train)
    random = np.random.default_rng(gaps)
    for row in test:
        row[random.choice(16, gaps, replace=False)] = np.nan
    trace = project(model, test)
    for row, q, residuals in zip(test, trace.q, trace.residuals, strict=True):
        present = ~np.isnan(row)
        scaled = ((row - model.mean) / model.scale)[present]
        expected = np.linalg.lstsq(model.basis.T[present], scaled)[1][0]
        assert q == pytest.approx(expected, abs=0.01 * model.q_limit)
        assert not residuals[~present].any()


def test_nothing_read_at_all_raises_no_flag(project):
    model = pcanode.fit(reference_array(0, 1000)[0])
    table = np.vstack([model.mean + 50 * model.scale * np.eye(16)[3], np.full((2, 16), np.nan)])
    trace = project(model, table)
    assert trace.q_alarm.tolist() == [True, False, False]
    assert trace.q[0] == pytest.approx(model.q(table[0]), rel=0.01)
    assert not trace.q[1:].any() and not trace.scores[1:].any()


def test_the_fixed_engine_allocates_nothing():
    train, test = reference_array(0, 1000, 20)
    model = pcanode.fit(train)
    test[5, 3] += 10
    test[6, :4] = np.nan
    rows = model.to_grid(np.vstack([test, wild_table(model, 20)]))
    script = f"""
import micropython
import model
from array import array
from node.block import Block, Q_FLAG
from node.engines import make_engine

def main():
    block, flagged = Block(16, 3, {len(rows)}), 0
    engine = make_engine(model, "fixed", block.size)
    block.load(array("i", {rows.ravel().tolist()}), block.size)
    micropython.heap_lock()
    engine.project(block.words, block.size)
    micropython.heap_unlock()
    for index in range(block.size):
        flagged += block.get_row(index)[block.q_index + Q_FLAG]
    print(flagged)

main()
"""
    assert int(runtimes.unix().run(model_files(model), script)) > 20


@pytest.mark.parametrize(
    ("channels", "components", "noise"), [(16, 3, 0.3), (16, 3, 0.002), (64, 5, 0.1)]
)
def test_no_intermediate_value_needs_more_than_32_bits(channels, components, noise):
    """Hosts have wide words, so watch every operation of the fixed engine's own source."""
    model = pcanode.fit(mixed_array(2, 600, channels, components, noise), components=components)
    assert engines.accelerator(model)
    table = wild_table(model, 30)
    table[::3, 1 : channels // 2 : 2] = np.nan
    load = importer(model).load
    engine = load("node.engines").make_engine(load("model"), "fixed", len(table))
    block = load("node.block").Block(channels, components, len(table))
    rows = np.frombuffer(block.words, np.int32).reshape(len(table), -1)
    rows[:, :channels] = model.to_grid(table)
    engine.project(block.words, len(table))
    assert (rows[:, :channels] == model.to_grid(table)).all()
    assert rows[:, block.q_index + load("node.block").Q_FLAG].mean() > 0.5


@pytest.mark.parametrize("name", ["mendota.wtr", "sparkling.wtr"])
def test_q_holds_on_a_real_log(project, shared_data, name):
    table = np.vstack(list(pcanode.open_log(shared_data / "arrays" / name).blocks()))
    table = table[~np.isnan(table).any(axis=1)]
    model = pcanode.fit(table[: len(table) // 2], baseline="fixed")
    later = table[len(table) // 2 :: 10]
    assert q_error(model, later, project(model, later)) < 0.01
