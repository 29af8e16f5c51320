"""Print the reference figures and plot them: python benchmarks/reproduce.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pcanode import reference
from pcanode.text import table


def detection(figure: Figure) -> None:
    found = reference.detection_table()
    print(f"RMSE {found.rmse:.4f}, false alarms {found.false_alarms:.2f} %")
    rows = zip(reference.OFFSETS, found.detected, found.hardest_channel, strict=True)
    show(["offset", "detected %", "hardest channel %"], [[f"{v:.1f}" for v in r] for r in rows])
    axes = figure.add_subplot(xlabel="offset on one channel", ylabel="samples flagged by Q, %")
    axes.plot(reference.OFFSETS, found.detected, "o-", label="mean of the channels")
    axes.plot(reference.OFFSETS, found.hardest_channel, "s-", label="hardest channel")
    axes.axhline(found.false_alarms, color="grey", linestyle=":", label="false alarms")
    axes.legend()


def eckart_young(figure: Figure) -> None:
    ranks = [1, 2, 3, 5, 8]
    measured, predicted = reference.eckart_young(ranks)
    rows = zip(ranks, measured, predicted, strict=True)
    show(
        ["k", "squared error", "dropped s^2"],
        [[str(k), f"{error:,.6f}", f"{dropped:,.6f}"] for k, error, dropped in rows],
    )
    axes = figure.add_subplot(xlabel="components", ylabel="squared training error", yscale="log")
    axes.plot(ranks, predicted, label="sum of the dropped squared singular values")
    axes.plot(ranks, measured, "o", label="measured")
    axes.legend()


def spectrum(figure: Figure) -> None:
    variances = reference.spectrum(reference.reference_array(0, 1000)[0])
    leading = ", ".join(f"{variance:.4g}" for variance in variances[:4])
    print(
        f"Variances {leading}; three explain {100 * variances[:3].sum() / variances.sum():.2f} %\n"
    )
    axes = figure.add_subplot(xlabel="component", ylabel="variance", yscale="log")
    axes.plot(range(1, 17), variances, "o-")


def stability(figure: Figure) -> None:
    true, *routes = reference.stability()
    errors = np.abs(np.array(routes) / true - 1)
    rows = [[f"{v:.1e}" for v in row] for row in zip(true, *errors, strict=True)]
    show(["singular value", "relative error, SVD", "relative error, covariance"], rows)
    axes = figure.add_subplot(xlabel="singular value", ylabel="relative error")
    for error, label in zip(errors, ("SVD", "covariance"), strict=True):
        axes.loglog(true, error.clip(min=1e-16), "o-", label=label)
    axes.invert_xaxis()
    axes.legend()


def show(header: list[str], rows: list[list[str]]) -> None:
    print(*table(header, rows), sep="\n", end="\n\n")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for draw in (detection, spectrum, eckart_young, stability):
        figure = Figure(figsize=(6, 4), layout="constrained")
        draw(figure)
        figure.savefig(folder / f"{draw.__name__}.png", dpi=120)
    print(f"The plots are in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
