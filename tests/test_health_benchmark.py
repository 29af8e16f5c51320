"""benchmarks/health.py, on logs whose faults are known."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from pcanode.reference import reference_array

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "health.py"
LABELS = """
[healthy]
train = 1000
faults = []

[half_found]
train = 1000
faults = [["c3", 1400, 1599], ["c9", 1700, 1899]]
"""


def get_row(output, name):
    """The figures that `output` has for the log `name`."""
    [line] = (line for line in output.splitlines() if line.startswith(f"{name} "))
    return [float(cell) for cell in line.split()[1:]]


@pytest.mark.parametrize("method", ["live", "offline"])
def test_scores_match_the_labels(tmp_path, method):
    [readings] = reference_array(0, 2000)
    times = pd.date_range("2024-01-01", periods=len(readings), freq="10min", name="time")
    table = pd.DataFrame(readings, times).add_prefix("c").add_suffix(" [degC]")
    table.to_csv(tmp_path / "healthy.csv")
    table.iloc[1400:1600, 3] += 5  # c9 is labelled too, but is left healthy
    table.to_csv(tmp_path / "half_found.csv")
    (tmp_path / "labels.toml").write_text(LABELS)

    command = [sys.executable, SCRIPT, tmp_path, "--methods", method, "--trials", "1"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout

    warnings, flagged, failed, steps_named, steps_flagged, *_ = get_row(output, "healthy")
    assert (warnings, flagged, failed, steps_named) == (0, 0, 0, 100)
    assert steps_flagged > 95
    faulty_flagged, healthy_flagged, _ = get_row(output, "half_found")
    assert faulty_flagged == pytest.approx(50, abs=3)
    assert healthy_flagged < 0.6  # 1.3 if the fault of c3 were scored as healthy
