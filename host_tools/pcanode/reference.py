"""The simulated array behind the demo, and the textbook figures that it must give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcanode.fitting import fit
from pcanode.fitting.decomposition import decompose
from pcanode.fitting.summary import Moments
from pcanode.model import Floats, Model

NOISE = 0.3
OFFSETS = (0.5, 1.0, 2.0, 3.0)


def reference_array(seed: int, *lengths: int) -> list[Floats]:
    """Consecutive stretches of 16 channels that mix 3 sources, each channel with its own noise."""
    random = np.random.default_rng(seed)
    mixing = random.standard_normal((16, 3))
    levels = 2 * random.standard_normal(16)
    stretches = []
    for length in lengths:
        sources = random.standard_normal((length, 3)) * [3, 2, 1]
        stretches.append(sources @ mixing.T + levels + NOISE * random.standard_normal((length, 16)))
    return stretches


def textbook_fit(table: Floats, components: int = 3) -> Model:
    return fit(table, components=components, scale="none", limit="percentile")


def spectrum(table: Floats) -> Floats:
    """The variances along all the axes, as a fit finds them."""
    width = table.shape[1]
    return decompose(Moments(width).add(table).factor, np.ones(width)).spectrum


@dataclass(frozen=True)
class DetectionTable:
    """Means over the seeds. Rates are percentages of samples, one for each of OFFSETS."""

    rmse: float
    false_alarms: float
    detected: list[float]
    hardest_channel: list[float]


def detection_table(seeds: int = 20) -> DetectionTable:
    """The textbook recipe, fitted to 1,000 rows and tried on the next 1,000."""
    clean, rates = [], []
    shifts = np.multiply.outer(OFFSETS, np.eye(16))[:, :, None, :]
    for seed in range(seeds):
        train, test = reference_array(seed, 1000, 1000)
        model = textbook_fit(train)
        q = model.q(test)
        clean.append([np.sqrt(q.mean() / 16), 100 * (q > model.q_limit).mean()])
        rates.append(100 * (model.q(test + shifts) > model.q_limit).mean(axis=2))
    rmse, false_alarms = np.mean(clean, axis=0).tolist()
    detected, hardest = np.mean(rates, axis=(0, 2)), np.min(rates, axis=2).mean(axis=0)
    return DetectionTable(rmse, false_alarms, detected.tolist(), hardest.tolist())


def eckart_young(ranks: Sequence[int]) -> tuple[list[float], list[float]]:
    """Seed 0's squared training error at each rank: measured, and from the singular values."""
    (train,) = reference_array(0, 1000)
    measured = [float(textbook_fit(train, k).q(train).sum()) for k in ranks]
    return measured, [float(spectrum(train)[k:].sum()) * (len(train) - 1) for k in ranks]


def graded_matrix(rows: int) -> tuple[Floats, Floats]:
    """A centred table of 10 columns, and its singular values, which run from 1 to 1e-10."""
    random = np.random.default_rng(0)
    columns = random.standard_normal((rows, 10))
    left = np.linalg.qr(columns - columns.mean(axis=0))[0]
    right = np.linalg.qr(random.standard_normal((10, 10)))[0]
    singular_values = np.logspace(0, -10, 10)
    return left * singular_values @ right, singular_values


def stability() -> tuple[Floats, Floats, Floats]:
    """Singular values: the true ones, the fit's, and those from the eigenvalues of Z'Z."""
    table, true = graded_matrix(200)
    eigenvalues = np.linalg.eigvalsh(table.T @ table)[::-1]
    return true, np.sqrt(spectrum(table) * (len(table) - 1)), np.sqrt(np.abs(eigenvalues))
