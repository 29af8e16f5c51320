import re
from pathlib import Path

import pytest

from pcanode import monitor

LAYERS = ["store", "judging", "receiver", "tutoring", "inlets", "outlets", "web"]
ACTIONS = {"acks", "export"}  # modules that come just before the page


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    source = "".join(f.read_text() for f in Path(monitor.__file__).parent.glob(f"{layer}/*.py"))
    imported = set(re.findall(r"from pcanode\.monitor(?:\.| import )(\w+)", source))
    imported -= ACTIONS if layer == "web" else set()
    assert imported and imported <= set(LAYERS[: LAYERS.index(layer) + 1])
