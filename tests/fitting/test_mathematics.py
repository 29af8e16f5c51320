import numpy as np
import pytest
from sklearn.decomposition import PCA

import pcanode
from arrays import TEXTBOOK, mixed_array
from pcanode import reference
from pcanode.fitting import limits
from pcanode.fitting.decomposition import decompose
from pcanode.fitting.summary import CHUNK_ROWS, Summary
from pcanode.reference import reference_array


def test_the_detection_table():
    table = reference.detection_table()
    assert table.rmse == pytest.approx(0.2708, abs=5e-5)
    assert table.false_alarms == pytest.approx(1.27, abs=0.006)
    assert table.detected == pytest.approx([4.0, 23.9, 94.8, 99.9], abs=0.06)
    assert table.hardest_channel == pytest.approx([2.5, 11.6, 74.2, 98.7], abs=0.06)


def test_training_error_is_the_sum_of_the_dropped_squared_singular_values():
    measured, predicted = reference.eckart_young([1, 2, 3, 5, 8])
    expected = [44_014.109772, 10_635.719080, 1_143.290310, 928.087154, 639.974303]
    assert measured == pytest.approx(expected, abs=1e-6)
    assert predicted == pytest.approx(expected, abs=1e-6)


def test_the_spectrum_of_seed_zero():
    spectrum = reference.spectrum(reference_array(0, 1000)[0])
    assert spectrum[:4] == pytest.approx([161.3, 33.41, 9.502, 0.1092], rel=5e-4)
    assert spectrum[:3].sum() / spectrum.sum() == pytest.approx(0.9944, abs=5e-5)


def test_the_svd_keeps_what_the_covariance_loses():
    true, by_svd, by_covariance = reference.stability()
    assert by_svd == pytest.approx(true, rel=1e-6)
    assert abs(by_covariance[-2:] / true[-2:] - 1).min() > 0.1


@pytest.mark.parametrize("offset", [0, 1000])
def test_streaming_is_as_accurate_as_one_svd(offset):
    rows = 2 * CHUNK_ROWS + 123
    table = reference.graded_matrix(rows)[0] * np.sqrt(rows) + offset
    centred = (table - table[0]) - (table - table[0]).mean(axis=0)
    expected = np.linalg.svd(centred, compute_uv=False) ** 2 / (rows - 1)
    moments = Summary(np.array_split(table, 7), 10, keep_wild=False).moments
    assert moments.count == rows
    assert decompose(moments.factor, np.ones(10)).spectrum == pytest.approx(
        expected, rel=1e-5, abs=0
    )


@pytest.mark.parametrize(("variance", "covariance", "expected"), [(4, 2, [6, 2]), (3, 1, [4, 2])])
def test_two_channels(variance, covariance, expected):
    white = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * np.sqrt(3 / 4)
    table = white @ np.linalg.cholesky([[variance, covariance], [covariance, variance]]).T
    model = pcanode.fit(table, **{**TEXTBOOK, "components": 1})
    assert reference.spectrum(table) == pytest.approx(expected)
    assert model.variances == pytest.approx(expected[:1])
    assert model.basis[0] == pytest.approx([0.5**0.5] * 2)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    channels = int(random.integers(3, 30))
    components = int(random.integers(1, channels))
    table = mixed_array(seed, 300, channels, components)
    model = pcanode.fit(table, **{**TEXTBOOK, "components": components})
    peer = PCA(components, svd_solver="full").fit(table)
    scores = peer.transform(table)
    q = ((table - peer.inverse_transform(scores)) ** 2).sum(axis=1)
    assert model.basis == pytest.approx(peer.components_, abs=1e-9)
    assert model.variances == pytest.approx(peer.explained_variance_)
    assert model.transform(table) == pytest.approx(scores, abs=1e-8)
    assert model.inverse_transform(scores) == pytest.approx(peer.inverse_transform(scores))
    assert model.t2(table) == pytest.approx((scores**2 / peer.explained_variance_).sum(axis=1))
    assert model.q(table) == pytest.approx(q)
    assert model.q_limit == pytest.approx(np.percentile(q, 99))


def test_an_offset_adds_its_visible_share_to_q():
    model = pcanode.fit(reference_array(0, 1000)[0], **TEXTBOOK)
    assert model.q(model.mean + 2 * np.eye(16)) == pytest.approx(4 * model.visibility)


@pytest.mark.parametrize("count", [3, 100, 101, 12_345])
def test_the_streamed_percentile_is_numpys(count):
    values = np.random.default_rng(count).exponential(size=count)
    found = limits.percentile(np.array_split(values, 9), count)
    assert found == pytest.approx(np.percentile(values, 99), rel=1e-12)


@pytest.mark.parametrize(
    "variances", [[1.0] * 13, [3, 2, 1, 0.5], [1] + [0.1] * 12, [1] + [0.05] * 40]
)
def test_jackson_mudholkar_passes_about_one_percent(variances):
    q = np.random.default_rng(0).standard_normal((50_000, len(variances))) ** 2 @ variances
    assert 0.003 < (q > limits.jackson_mudholkar(np.array(variances))).mean() < 0.025
