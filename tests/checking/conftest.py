import numpy as np
import pandas as pd
import pytest

from pcanode.cli import main


@pytest.fixture
def healthy():
    """Five thermometers for three weeks, with a row every ten minutes."""
    random = np.random.default_rng(0)
    times = pd.date_range("2026-03-01", periods=3000, freq="10min")
    weather = 4 * np.sin(np.arange(3000) * 2 * np.pi / 144) + random.normal(0, 0.1, 3000).cumsum()
    readings = 15 + weather[:, None] * [1, 0.9, 1.1, 0.8, 1] + random.normal(0, 0.05, (3000, 5))
    frame = pd.DataFrame(readings.round(2), columns=[f"T{index}" for index in range(1, 6)])
    frame.insert(0, "time", times.strftime("%Y-%m-%d %H:%M:%S"))
    return frame


@pytest.fixture
def faulty(healthy):
    """T2 is 5 too high in rows 1500 to 1699, T4 is stuck in 2200 to 2499, and T5 has a gap."""
    frame = healthy.copy()
    frame.loc[1500:1699, "T2"] = (frame["T2"] + 5).round(2)
    frame.loc[2200:2499, "T4"] = -1.0
    frame.loc[700:729, "T5"] = np.nan
    return frame


@pytest.fixture
def run_check(tmp_path, monkeypatch):
    """Save a frame as log.csv, check it, and return the cells of checked.csv as text."""
    monkeypatch.chdir(tmp_path)

    def run(frame, *options, **csv_options):
        frame.to_csv("log.csv", index=False, **csv_options)
        assert main(["check", "log.csv", "-o", "checked.csv", *options]) == 0
        return pd.read_csv("checked.csv", dtype=str, keep_default_na=False)

    return run
