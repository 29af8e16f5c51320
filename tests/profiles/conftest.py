import pytest

import pcanode
from pcanode.reference import reference_array


@pytest.fixture(scope="session")
def model():
    return pcanode.fit(reference_array(0, 1000)[0], channels=[f"c{i}" for i in range(16)])
