import os
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["PCANODE_UPDATE_KEY"] = "00" * 32  # so that no deploy writes a secrets.toml
os.environ.update(PCANODE_LORAWAN_DEV_EUI="70B3D57ED0000001", PCANODE_LORAWAN_APP_KEY="A5" * 16)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public logs, which are not ours to distribute."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PCANODE_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("the public logs are absent; PCANODE_DATA names their folder")
    return folder
