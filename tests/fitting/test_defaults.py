"""What a fit chooses by itself, and how it treats awkward logs."""

import numpy as np
import pandas as pd
import pytest

import pcanode
from arrays import TEXTBOOK, mixed_array
from pcanode import UserError, model_file
from pcanode.fitting.wild import find_wild_rows
from pcanode.reference import reference_array
from pcanode.simulation import simulate


@pytest.mark.parametrize("seed", range(3))
def test_the_reference_array_gets_three_components_and_a_true_limit(seed):
    train, test = reference_array(seed, 1000, 20_000)
    model = pcanode.fit(train)
    assert len(model.basis) == 3
    assert model.scale == pytest.approx(0.3, rel=0.2)
    assert 0.004 < (model.q(test) > model.q_limit).mean() < 0.02


def test_results_do_not_depend_on_units():
    train, test = reference_array(4, 1000, 200)
    factors = 10.0 ** np.random.default_rng(0).integers(-6, 7, 16)
    model, converted = pcanode.fit(train), pcanode.fit((train + 273) * factors)
    assert converted.q((test + 273) * factors) == pytest.approx(model.q(test), rel=1e-6)
    assert converted.q_limit == pytest.approx(model.q_limit, rel=1e-6)
    assert converted.tolerance == pytest.approx(model.tolerance * factors, rel=0.02)


def test_the_limit_allows_for_drift_that_shuffling_would_hide():
    random = np.random.default_rng(0)
    table = mixed_array(0, 3000, 12, 2) + 0.02 * random.standard_normal((3000, 12)).cumsum(axis=0)
    in_time = pcanode.fit(table, components=2, scale="none")
    shuffled = pcanode.fit(random.permutation(table), components=2, scale="none")
    assert in_time.q_limit > 1.3 * shuffled.q_limit


def spoil(table, kind, random):
    rows = random.choice(len(table), len(table) // 20, replace=False)
    if kind == "burst":
        rows = np.arange(300, 350)
    if kind == "random":
        table[rows] = random.uniform(-100, 100, table[rows].shape)
    elif kind == "zeros":
        table[rows] = 0
    elif kind == "one cell":
        table[rows, random.integers(16, size=len(rows))] += 6
    else:
        table[rows, 2] = 85
    return sorted(rows)


@pytest.mark.parametrize("kind", ["random", "zeros", "one cell", "one channel", "burst"])
def test_wild_rows_do_not_shape_the_model(kind):
    table = reference_array(1, 1000)[0]
    clean = pcanode.fit(table)
    spoilt = spoil(table, kind, np.random.default_rng(0))
    assert np.flatnonzero(find_wild_rows(table)).tolist() == spoilt
    model = pcanode.fit(table)
    assert len(model.basis) == 3
    assert model.q_limit == pytest.approx(clean.q_limit, rel=0.1)


def test_the_textbook_recipe_uses_wild_rows_as_they_are():
    table = reference_array(1, 1000)[0]
    table[10] = 1000
    assert pcanode.fit(table, **TEXTBOOK).mean == pytest.approx(table.mean(axis=0))


@pytest.mark.parametrize("channels", [2, 3, 8, 64])
def test_healthy_rows_are_not_wild(channels):
    assert not find_wild_rows(mixed_array(0, 5000, channels, 1)).any()


def test_rare_loads_on_idle_gauges_are_not_wild():
    random = np.random.default_rng(0)
    table = 0.1 * random.standard_normal((3000, 12))
    table[random.choice(3000, 200)] += random.uniform(20, 100, (200, 2)) @ random.normal(
        size=(2, 12)
    )
    assert not find_wild_rows(table).any()


def awkward(kind):
    table = mixed_array(3, 400, 6, 2, noise=0 if kind == "exact low rank" else 0.1)
    if kind == "constant":
        table[:, 1], table[:, 4] = 3.3, 0
    elif kind == "duplicate":
        table[:, 1] = table[:, 0]
    elif kind == "gaps":
        table[::7, 2], table[5, 0], table[9, 1] = np.nan, np.inf, -np.inf
    elif kind == "coarse":
        table = table.round()
    elif kind == "tiny":
        table *= 1e-30
    elif kind == "large offset":
        table += 1e9
    return table


@pytest.mark.parametrize("scale", ["auto", "none", "standard"])
@pytest.mark.parametrize(
    "kind", ["constant", "duplicate", "exact low rank", "gaps", "coarse", "tiny", "large offset"]
)
def test_an_awkward_log_gives_a_model_that_is_quiet_on_it(kind, scale):
    table = awkward(kind)
    model = model_file.loads(model_file.dumps(pcanode.fit(table, scale=scale)))
    # Unscaled, the noise that two copies share is a direction of its own.
    assert len(model.basis) == (3 if (kind, scale) == ("duplicate", "none") else 2)
    assert simulate(model, table)[1].q_alarm.mean() < 0.03
    table[:, 3] += 2 * np.nanstd(table[:, 3])
    assert simulate(model, table)[1].q_alarm.mean() > 0.8


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (mixed_array(0, 10, 6, 2), {}, "needs 20 complete rows"),
        (mixed_array(0, 4, 6, 2), TEXTBOOK, "needs 5 complete rows"),
        (np.empty((0, 6)), {}, "record for longer"),
        (mixed_array(0, 99, 6, 2) * [1, 1, np.nan, 1, 1, 1], {}, "c2 is missing in 99 of 99"),
        (np.ones((50, 4)), {}, "every channel is constant"),
        (np.ones((50, 1)), {}, "2 to 64 channels"),
        (np.ones((500, 65)), {}, "2 to 64 channels"),
        (np.ones(50), {}, "one sample a row"),
        (mixed_array(0, 99, 6, 2, noise=0), {"components": 4}, "use --components 2"),
        (mixed_array(0, 99, 6, 2), {"components": 6}, "1 to 5"),
        (mixed_array(0, 99, 6, 2) * 1e200, {}, "too large"),
        (mixed_array(0, 99, 6, 2) * 1e-200, {}, "change their unit"),
        (mixed_array(0, 99, 6, 2), {"tolerance": -1}, "above zero"),
        (mixed_array(0, 99, 6, 2), {"tolerance": {"x*": 1}}, "no channel matches"),
        (mixed_array(0, 99, 6, 2), {"scale": "robust"}, "auto, none, standard"),
    ],
)
def test_a_fit_that_cannot_work_says_why(table, options, message):
    with pytest.raises(UserError, match=message):
        pcanode.fit(table, **options)


def test_a_data_frame_names_the_channels_and_tolerances_follow_globs():
    frame = pd.DataFrame(mixed_array(0, 300, 4, 1), columns=["T1", "T2", "RH1", "RH2"])
    model = pcanode.fit(frame, tolerance={"*": 0.5, "rh*": 2})
    assert model.channels == ("T1", "T2", "RH1", "RH2")
    assert model.tolerance.tolist() == [0.5, 0.5, 2, 2]


def test_tennessee_eastman_from_its_training_run_alone(shared_data):
    folder = shared_data / "tep"
    train = np.loadtxt(folder / "d00.dat").T
    model = pcanode.fit(train, components=11, scale="standard", baseline="fixed")
    runs = [np.loadtxt(folder / f"d{fault:02}_te.dat") for fault in range(22)]
    flags = simulate(model, np.vstack(runs))[1].q_alarm.reshape(22, -1)
    assert flags[0].mean() == pytest.approx(0.019, abs=0.002)
    assert flags[1:, 160:].mean() == pytest.approx(0.655, abs=0.002)
