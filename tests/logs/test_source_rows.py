"""The user's own rows stay available, from files and from frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from log_forms import FORMS, NAMES, TABLE, TIMES
from pcanode.logs import RowStatus, open_log


def test_each_row_has_its_sample_or_a_reason(read):
    rows = [f"{TIMES[row]},007,{row % 7}.50,{row % 5}.25" for row in range(40)]
    extra = [rows[3], rows[4] + "1", "2000-01-01 00:00:00,007,1.5,2.5", ",007,1.5,2.5"]
    content = ["time,site,a [V],b", *rows[20:], "door opened", *rows[:20], *extra, rows[5] + ",9"]
    source_rows = read("\n".join(content) + "\n", keep_cells=True).source_rows
    assert source_rows.cells.columns == ["time", "site", "a [V]", "b", "extra cells"]
    assert source_rows.cells.row(0) == (*rows[20].split(","), None)
    assert source_rows.sample_indexes.tolist() == [*range(20, 40), *range(20), 3, -1, -1, -1, -1]
    reasons = [RowStatus(status).name for status in source_rows.statuses[39:]]
    assert reasons == ["USED", "DUPLICATE", "CONFLICT", "CLOCK_RESET", "NO_TIME", "MALFORMED"]
    assert (source_rows.value_columns, source_rows.time_columns) == (["a [V]", "b"], ["time"])


@pytest.mark.parametrize(
    "form", ["clean", "decimal commas", "thousands commas", "units after numbers", "totals"]
)
def test_cells_hold_the_readings(read, either_reader, form):
    source_rows = read(FORMS[form], keep_cells=True).source_rows
    assert_array_equal(source_rows.cells[source_rows.value_columns].cast(pl.Float64), TABLE)


def test_each_reading_of_a_long_log_has_its_sample_and_channel(read):
    pairs = np.random.default_rng(0).permutation(list(np.ndindex(TABLE.shape)))
    rows = (f"{TIMES[row]},{NAMES[sensor]},{TABLE[row, sensor]}\n" for row, sensor in pairs)
    log = read("time,sensor,value\n" + "".join(rows), channels=NAMES[:0:-1], keep_cells=True)
    source_rows = log.source_rows
    assert_array_equal(source_rows.sample_indexes, pairs[:, 0])
    assert_array_equal(source_rows.channel_indexes[:, 0], np.take([-1, 2, 1, 0], pairs[:, 1]))


FRAME = pd.DataFrame(TABLE, pd.DatetimeIndex(TIMES), NAMES).assign(site="north")[::-1]
FRAMES = {
    "an index": FRAME,
    "an index with a zone": FRAME.tz_localize("Europe/Oslo"),
    "an index of durations": FRAME.set_axis(FRAME.index - TIMES[0]),
    "a column": FRAME.reset_index(names="when"),
    "a column of text": FRAME.reset_index(names="when").astype({"when": str}),
    "nullable floats": FRAME.convert_dtypes(),
    "polars": pl.DataFrame(TABLE, NAMES).with_columns(time=pl.Series(TIMES)).reverse(),
}


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_has_the_time_axis_of_a_file(frame):
    log = open_log(FRAMES[frame])
    assert (log.channels, log.period) == (NAMES, 600)
    assert_array_equal(log.read_samples().readings, TABLE)
    source_rows = open_log(log, keep_cells=True).source_rows
    assert_array_equal(source_rows.sample_indexes, np.arange(len(TABLE))[::-1])
