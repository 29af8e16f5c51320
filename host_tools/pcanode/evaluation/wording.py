"""An evaluation in words and table cells, for the terminal and the report alike."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcanode import alarms
from pcanode.evaluation import Evaluation
from pcanode.evaluation.faults import FAULTS, Fault
from pcanode.evaluation.sensitivity import NEEDED, TRIALS, WARM_UP, Sensitivity
from pcanode.quantities import samples_in_words
from pcanode.text import printable, quantity, some, table

METHOD = (
    f"A fault counts as seen when {NEEDED} of {TRIALS} trials raise a warning while it lasts. "
    "In brackets: the median delay in samples."
)
_EPISODES_SHOWN = 5
_GRADES = {
    "alarm": "an alarm stood",
    "suspect": "a sensor was suspect",
    "stale": "the model was stale",
}


class Told(NamedTuple):
    """An episode in words."""

    grade: str
    text: str
    since: str
    until: str
    length: str


def findings(evaluation: Evaluation) -> Iterator[str]:
    healthy = evaluation.healthy
    length = samples_in_words(healthy.samples, evaluation.model.period)
    if healthy.episodes:
        yield (
            f"Warnings in {length}: {healthy.episodes:,} "
            f"({quantity(1000 * healthy.episodes / healthy.samples)} in 1,000). "
            "With sound sensors, they are false."
        )
        shares = ((words, healthy.standing(grade)) for grade, words in _GRADES.items())
        stood = "; ".join(f"{words} for {_percent(share)}" for words, share in shares if share)
        yield f"Of that time, {stood or 'none stood for any'}."
    else:
        yield f"No false alarm in {length}."
    if healthy.flagged.any():  # an outlier is flagged without a warning
        yield f"{_percent(healthy.flagged.mean())} of the readings are flagged as suspect or wrong."
    usual = "up to 1 %" if evaluation.model.is_tracking else "1 %"
    yield f"The Q flag was up on {100 * healthy.q_flagged:.1f} % of the samples; {usual} is usual."
    if stale := [fault.since for fault in healthy.faults if fault.verdict.event == "stale"]:
        yield f"From {evaluation.when(stale[0])} the model no longer fits: record and fit again."
    for fault in FAULTS:
        results = evaluation.sensitivity.get(fault)
        if results is None:
            yield f"Not tried: {fault.name}, which needs {WARM_UP + fault.samples} quiet rows."
        elif blind := [
            name
            for name, result in zip(evaluation.model.channels, results, strict=True)
            if not result.seen
        ]:
            yield f"Cannot reliably see {fault.name} on {some(blind)}."


def by_channel(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    model, sensitivity = evaluation.model, evaluation.sensitivity
    rows = [
        [name, *(_cell(fault, results[c], unit) for fault, results in sensitivity.items())]
        for c, (name, unit) in enumerate(zip(model.channels, model.units, strict=True))
    ]
    return ["channel", *(fault.name for fault in sensitivity)], rows


def by_fault(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    rows = []
    for fault, results in evaluation.sensitivity.items():
        seen = [result for result in results if result.seen]
        named = sum(result.named for result in seen) / max(sum(result.found for result in seen), 1)
        rows.append(
            [
                f"{fault.name}: {fault.meaning}",
                str(fault.samples),
                f"{len(seen)} of {len(results)}",
                f"{np.median([result.delay or 0 for result in seen]):.0f}" if seen else "-",
                f"{100 * named:.0f} %" if seen else "-",
            ]
        )
    return ["fault", "lasts", "channels that see it", "delay", "right channel"], rows


def by_sensor(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    model, healthy = evaluation.model, evaluation.healthy
    faults = Counter(fault.verdict.channel for fault in healthy.faults)
    columns = (model.channels, model.units, healthy.flagged, healthy.missing, healthy.drift)
    rows = [
        [name, f"{faults[name]:,}", _percent(flagged), _percent(missing), _signed(drift, unit)]
        for name, unit, flagged, missing, drift in zip(*columns, strict=True)
    ]
    return ["sensor", "episodes", "flagged", "missing", "total drift"], rows


def episodes(evaluation: Evaluation) -> list[Told]:
    healthy, model = evaluation.healthy, evaluation.model
    return [
        Told(
            fault.verdict.event,
            alarms.describe(fault.verdict, model),
            evaluation.when(fault.since),
            evaluation.when(fault.until) if fault.until < healthy.samples else "the end",
            samples_in_words(healthy.length(fault), model.period),
        )
        for fault in healthy.faults
    ]


def terminal_lines(evaluation: Evaluation) -> Iterator[str]:
    yield from map(printable, findings(evaluation))
    if told := episodes(evaluation)[:_EPISODES_SHOWN]:
        yield "\nThe first episodes"
        yield from (printable(f"  {e.since}: {e.text}, for {e.length}") for e in told)
        yield "\nEach sensor; its total drift is its error at the end"
        yield from table(*by_sensor(evaluation))
    if evaluation.sensitivity:
        yield "\nThe smallest fault that each channel sees"
        yield from table(*by_channel(evaluation))
        yield f"  {METHOD}\n"
        yield from table(*by_fault(evaluation))


def _cell(fault: Fault, result: Sensitivity, unit: str) -> str:
    if not result.seen:
        return "not seen"
    size = quantity(result.size, "%" if fault.size_in == "percent" else unit)
    return f"{size if fault.size_in else 'seen'} ({result.delay:.0f})"


def _percent(share: float) -> str:
    return "<0.1 %" if 0 < share < 0.0005 else f"{100 * share:.1f} %"


def _signed(value: float, unit: str) -> str:
    return "-" if np.isnan(value) else "+" * bool(value > 0) + quantity(value, unit)
