import pytest

from battery.field import thermistors


@pytest.fixture(scope="session")
def array():
    return thermistors(600)


@pytest.fixture(scope="session")
def model(array):
    return array[0]


@pytest.fixture(scope="session")
def faulty(array):
    """Probe 5 reads high from 100 to 160, and probe 2 is cut off from 200 on."""
    table = array[1].copy()
    table[100:160, 5] += 3
    table[200:, 2] = float("nan")
    return table
