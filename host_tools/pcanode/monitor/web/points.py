"""The points of a chart: a node's envelopes merged to one step of time, through every model."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcanode.envelope import Envelope
from pcanode.model import Floats, Model
from pcanode.monitor.store import Store
from pcanode.monitor.store.history import Stretch
from pcanode.monitor.web.envelopes import Reader

_GAP_PERIODS = 2.5


class Part(NamedTuple):
    """The points of one model, with the Q flag as their last column."""

    model: Model
    bins: Envelope
    period: float


class Points:
    """The times of all parts in one order, with a point in each gap."""

    def __init__(self, parts: Sequence[Part], step: float) -> None:
        first, last = (np.concatenate([part.bins[field] for part in parts]) for field in (0, 1))
        sizes = [len(part.bins.first) for part in parts]
        periods = np.repeat([part.period for part in parts], sizes)
        order = np.argsort(first + last)
        first, last = first[order], last[order]
        gaps = first[1:] - last[:-1] > np.maximum(_GAP_PERIODS * periods[order][1:], 2 * step)
        after = np.flatnonzero(gaps) + 1
        between = (last[after - 1] + first[after]) / 2
        self.times = np.insert((first + last) / 2, after, between)
        self.first, self.last = np.insert(first, after, between), np.insert(last, after, between)
        places = (np.arange(len(order)) + np.cumsum([0, *gaps]))[np.argsort(order)]
        models = (part.model for part in parts)
        self._places = dict(zip(models, np.split(places, np.cumsum(sizes)[:-1]), strict=True))

    def placed(self, columns: dict[Model, Floats]) -> Floats:
        values = np.full(len(self.times), np.nan)
        for model, column in columns.items():
            values[self._places[model]] = column
        return values


def parts_of(
    store: Store, reader: Reader, found: Sequence[Stretch], span: tuple[float, float], step: float
) -> list[Part]:
    """The newest model first."""
    by_model, parts = defaultdict[Model, list[Stretch]](list), []
    for stretch in reversed(found):
        if model := store.model(stretch.boot.model_id):
            by_model[model].insert(0, stretch)
    for model, own in by_model.items():
        if pieces := [p.merged(p.middle // step) for p in reader.read(own, model, step)]:
            bins, period = Envelope.joined(pieces), max(stretch.boot.period for stretch in own)
            # One more on each side, so that the lines reach the edges.
            inside = np.flatnonzero(
                abs(bins.middle - np.mean(span)) <= np.ptp(span) / 2 + step + period
            )
            bins = bins.picked(inside[np.argsort(bins.middle[inside])])
            bins = bins.merged(bins.middle // step)
            bins = bins.scaled(np.append(model.step, 1), np.append(model.mean, 0))
            parts += [Part(model, bins, period)] if len(inside) else []
    return parts
