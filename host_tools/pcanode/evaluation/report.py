"""The evaluation as one HTML file that needs nothing else."""

from pathlib import Path

from pcanode.evaluation import Evaluation, figures, wording
from pcanode.evaluation.healthy import CLOSE_UPS
from pcanode.report import render_page, render_svg

_EPISODES_LISTED = 200


def render(evaluation: Evaluation, title: str) -> str:
    model, healthy = evaluation.model, evaluation.healthy
    height = 1.2 + 0.2 * len(model.channels)
    return render_page(
        Path(__file__).with_suffix(".html"),
        title=title,
        model=model,
        findings=list(wording.findings(evaluation)),
        readings=[
            render_svg(figures.readings, 10, 5.4, evaluation, u) for u in dict.fromkeys(model.units)
        ],
        span=int(healthy.whole.bins.last[0]) + 1,
        by_sensor=wording.by_sensor(evaluation),
        episodes=wording.episodes(evaluation),
        close_ups={
            n: render_svg(figures.close_up, 4.6, 2.4, evaluation, n) for n in healthy.close_ups
        },
        most=_EPISODES_LISTED,
        most_plots=CLOSE_UPS,
        distances=render_svg(figures.distances, 10, 3.8, evaluation),
        tried=bool(evaluation.sensitivity),
        by_channel=wording.by_channel(evaluation),
        by_fault=wording.by_fault(evaluation),
        method=wording.METHOD,
        sensitivity=render_svg(figures.sensitivity, 10, height, evaluation),
        scree=render_svg(figures.scree, 5, height, evaluation),
        loadings=render_svg(figures.loadings, 5, height, evaluation),
    )
