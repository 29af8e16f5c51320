"""`pcanode.check`, and how the API matches a frame's columns to a model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import pcanode

CHANNELS = [f"T{index}" for index in range(1, 6)]
FLAGS = [f"{name} flag" for name in CHANNELS]


def to_polars(frame):
    return pl.DataFrame(frame.to_dict("list"))


def test_pandas_frame_gets_the_flags_of_the_command(run_check, faulty):
    expected = run_check(faulty, "--fill")
    frame = faulty.set_index(pd.to_datetime(faulty.pop("time")))
    original = frame.copy()
    checked = pcanode.check(frame, fill=True)
    pd.testing.assert_frame_equal(frame, original)
    pd.testing.assert_frame_equal(checked[CHANNELS], original)
    assert list(checked) == list(expected)[1:]
    np.testing.assert_array_equal(checked[FLAGS], expected[FLAGS].astype(int))
    assert checked["T4 reason"].dropna().tolist() == [*filter(None, expected["T4 reason"])]
    assert checked["T5 estimate"].count() == 30


def test_pandas_index_may_repeat_and_labels_may_be_numbers(faulty):
    frame = pd.DataFrame(faulty[CHANNELS].to_numpy(), index=[0] * len(faulty))
    checked = pcanode.check(frame)
    pd.testing.assert_frame_equal(checked.iloc[:, :5], frame, check_column_type=False)
    assert checked.iloc[700, -2:].tolist() == [9, "missing"]


def test_polars_frame_array_and_open_log_get_the_same_flags(run_check, faulty):
    expected = run_check(faulty)[FLAGS].astype(int)
    frame = to_polars(faulty).with_columns(pl.col("time").str.to_datetime())
    checked = pcanode.check(frame)
    assert_frame_equal(checked[frame.columns], frame)
    assert_frame_equal(pcanode.check(checked.lazy()), checked)
    np.testing.assert_array_equal(checked[FLAGS], expected)
    np.testing.assert_array_equal(pcanode.check(pcanode.open_log("log.csv"))[FLAGS], expected)
    from_array = pcanode.check(faulty[CHANNELS].to_numpy())
    assert from_array["c3 flag"].to_list() == expected["T4 flag"].tolist()


@pytest.mark.parametrize("convert", [pd.DataFrame, to_polars])
def test_model_matches_columns_by_name(faulty, convert):
    model = pcanode.fit(faulty[CHANNELS][:600])
    later, expected = faulty[600:], faulty[CHANNELS][600:].to_numpy()
    shuffled = convert(later[[*CHANNELS[::-1], "time"]].rename(columns={"T1": "t1 [degC]"}))
    for method in (model.q, model.t2, model.transform, model.residuals, model.to_grid):
        np.testing.assert_allclose(method(shuffled), method(expected))
    checked = pcanode.check(shuffled, model)
    np.testing.assert_array_equal(checked[FLAGS], pcanode.check(later, model)[FLAGS])
    for call in (model.q, lambda table: pcanode.check(table, model)):
        with pytest.raises(pcanode.UserError, match="no column 'T3'"):
            call(convert(later.rename(columns={"T3": "X"})))


def test_pandas_row_is_matched_by_name(healthy):
    model, row = pcanode.fit(healthy[CHANNELS]), healthy.iloc[5]
    assert model.q(row[::-1]) == pytest.approx(model.q(row[CHANNELS].tolist()))


def test_columns_without_names_are_matched_by_position(healthy):
    frame, array = healthy[CHANNELS], healthy[CHANNELS].to_numpy()
    named, unnamed = pcanode.fit(frame), pcanode.fit(array)
    np.testing.assert_allclose(named.q(pd.DataFrame(array)), named.q(array))
    np.testing.assert_allclose(unnamed.q(frame), unnamed.q(array))


def test_fit_selects_channels_by_name(healthy):
    model = pcanode.fit(healthy[CHANNELS], channels=CHANNELS[::-1])
    np.testing.assert_allclose(model.mean, healthy[CHANNELS[::-1]].mean(), atol=0.01)


@pytest.mark.parametrize("table", [np.zeros(5), np.zeros((0, 3)), pd.DataFrame({"a": ["x"]})])
def test_table_without_readings_is_refused(table):
    with pytest.raises(pcanode.UserError):
        pcanode.check(table)
