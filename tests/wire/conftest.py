import pytest

import pcanode
from frame_rig import FramingNode, slow_array


@pytest.fixture(scope="session")
def model():
    return pcanode.fit(slow_array(0, 2000, 6, 2)[:1000], tolerance=0.1)


@pytest.fixture(scope="session")
def later():
    return slow_array(0, 2000, 6, 2)[1000:1640]


@pytest.fixture(scope="session")
def frames(model, later):
    """Twenty frames of 32 samples."""
    return tuple(FramingNode(model).run(later).flush())
