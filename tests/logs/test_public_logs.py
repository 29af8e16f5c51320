"""Real loggers' files, as they are. The expected values were copied from the files' last rows."""

import numpy as np
import pytest

from pcanode.logs import open_log

# file, --columns, shape, period, the last row's first and last readings
LOGS = [
    ("arrays/gcnet.dat", ["*IceTemp*"], (11163, 11), 600, (20.44, 20.08)),
    ("arrays/mendota.wtr", None, (9935, 23), 60, (22.16, 12.06)),
    ("arrays/sparkling.wtr", None, (9565, 20), 1800, (7.428, 4.258)),
    ("arrays/house.csv", ["T[1-9],RH_[1-9]"], (4932, 18), 1800, (25.5, 46.79)),
    ("arrays/airquality.csv", ["PT08*,T,RH,AH"], (9356, 8), 3600, (1071, 0.5028)),
    ("loggers/U23-001_HOBOware.csv", None, (1000, 4), 3600, (32.193, 32.182)),
    ("loggers/GP5W_270.csv", None, (2206, 5), 14400, (18.4776, 18.4772)),
    ("loggers/long_single_header_multi_ch.lvm", None, (16384, 3), None, (0.052073, 0.263686)),
    ("tep/d00_te.dat", None, (960, 52), None, (0.23729, 18.353)),
]


@pytest.mark.parametrize(("name", "columns", "shape", "period", "ends"), LOGS)
def test_public_log(shared_data, name, columns, shape, period, ends):
    log = open_log(shared_data / name, columns=columns)
    table = np.vstack(list(log.blocks()))
    assert (table.shape, log.period) == (shape, period)
    assert table[-1, [0, -1]] == pytest.approx(ends)
    assert not (table == -200).any()


def test_air_quality_needs_no_missing_option(shared_data):
    path = shared_data / "arrays/airquality.csv"
    guessed, told = open_log(path), open_log(path, missing=[-200])
    assert guessed.channels == told.channels
    np.testing.assert_array_equal(*(np.vstack(list(log.blocks())) for log in (guessed, told)))
