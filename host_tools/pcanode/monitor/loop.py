"""The receiver's loop: read, commit, confirm, tell."""

import time
from collections.abc import Callable, Sequence

from pcanode.monitor.inlets import Inlet
from pcanode.monitor.model_watch import ModelWatch
from pcanode.monitor.outlets import Outlet
from pcanode.monitor.receiver import Receiver

_WATCH_S = 2.0


def run(
    receiver: Receiver,
    inlet: Inlet,
    outlets: Sequence[Outlet],
    models: ModelWatch,
    stop: Callable[[], bool],
) -> None:
    watched = time.monotonic()
    while not stop():
        inlet.read()
        if time.monotonic() - watched >= _WATCH_S:
            watched = time.monotonic()
            for model in models.changed():
                receiver.add_model(model)
        news = receiver.commit()
        inlet.confirm()
        for outlet in outlets:
            outlet.update(news)
