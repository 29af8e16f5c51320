"""An outlier flags its reading in exports and charts. It is neither news nor an episode."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from alarms.scenes import RARELY, Node, drifting_array
from monitor.playback import PERIOD, START, contents, deliver, open_receiver, wait
from pcanode import wire
from pcanode.cli import main
from pcanode.monitor.receiver.pruning import Pruner
from pcanode.monitor.web.history import History
from pcanode.monitor.web.series import Asked, view

DATABASE = Path("pcanode.db")
OUTLIERS = {300: ("c2", 8, 3), 501: ("c7", -8, 3), 902: ("c4", 300, 4)}  # error and flag, by row


@pytest.fixture(scope="module")
def transmission():
    """A model, and the frames of readings with OUTLIERS."""
    train, table = drifting_array(0, 4000, 1100)
    node = Node(train, false_alarms=RARELY, tolerance=0.02)
    for row, (channel, error, _) in OUTLIERS.items():
        table[row, node.model.channels.index(channel)] += error
    return node.model, wire.Splitter().feed(node.frames(table, period=PERIOD))


@pytest.fixture
def receiver(transmission):
    model, frames = transmission
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(model)
        news = deliver(receiver, frames)
        assert [item.text for item in news if item.details["channel"]] == []
        yield receiver


def test_an_export_flags_the_reading_alone_and_the_history_has_no_entry(receiver):
    assert main(["export", "--flags", "-o", "flags.csv"]) == 0
    flags = pl.read_csv("flags.csv").unpivot(pl.selectors.ends_with(" flag"), index="seq")
    expected = [(row, f"{channel} flag", flag) for row, (channel, _, flag) in OUTLIERS.items()]
    assert sorted(flags.filter(pl.col("value") != 1).rows()) == expected
    history = History(receiver.store, "n1").entries(9, "faults", None)
    assert history["past"] == history["standing"] == []


@pytest.mark.parametrize("rows", [(0, 1100), (250, 350), (304, 490), (890, 903), (-9000, 9000)])
def test_a_chart_flags_the_point_that_holds_the_reading(receiver, rows):
    store, span = receiver.store, Asked(*(START + PERIOD * row for row in rows))
    chart = view(store, receiver.summaries["n1"], History(store, "n1"), span, None)
    point_rows = (np.array(chart["times"]) - START) / PERIOD
    expected = {
        (channel, int(abs(point_rows - row).argmin()), flag)
        for row, (channel, _, flag) in OUTLIERS.items()
        if point_rows[0] - 0.5 < row < point_rows[-1] + 0.5
    }
    assert expected == {
        (channel["name"], index, flag)
        for channel in chart["channels"]
        for index, flag in enumerate(channel["flags"])
        if flag != 1
    }


def test_keep_deletes_an_outlier_with_its_reading(receiver):
    wait(receiver, receiver.clock.read.time + 1)
    list(Pruner(receiver, 40).steps())
    receiver.commit()
    readings, events = contents(DATABASE)
    assert 501 < readings["seq"][0] < 902
    assert set(events.filter(event="outlier")["channel"]) == {"c4"}
