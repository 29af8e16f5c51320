import pytest

from pcanode import firmware
from pcanode.errors import UserError
from pcanode.simulation import runtimes

KERNEL = """
import micropython
from array import array

@micropython.viper
def total(record: ptr32, count: int) -> int:
    first = record
    first[1] >>= 1
    total = 0
    for _ in range(count):
        total += record[1]
        record = ptr32(uint(record) + 8)
    return total // 2

RESULT = total(array("i", [0, -8, 0, -100]), 2)
"""


@pytest.mark.parametrize("runtime", [runtimes.unix, runtimes.webassembly])
def test_ptr32_loads_are_signed_on_every_runtime(runtime):
    script = "from node.kernel import RESULT\nprint(RESULT)"
    assert runtime().run({"node/kernel.py": KERNEL}, script) == "-52\n"


def test_the_same_source_runs_in_cpython():
    assert firmware.Importer({"node/kernel.py": KERNEL}).load("node.kernel").RESULT == -52


def test_an_exception_on_the_node_is_one_line():
    with pytest.raises(runtimes.NodeError, match="stopped with ZeroDivisionError"):
        runtimes.unix().run({}, "1 / 0")


def test_a_wrong_micropython_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("MICROPYTHON", str(tmp_path / "absent"))
    with pytest.raises(UserError, match="unset MICROPYTHON"):
        runtimes.unix()
