import subprocess
import zlib

import mpy_cross
import numpy as np

KERNEL = """
import micropython

GAIN = 0.375

@micropython.viper
def sum_of_quotients(words: ptr32, count: int, divisor: int) -> int:
    total = 0
    for i in range(count):
        total += words[i] // divisor
    return total
"""

SCRIPT = """
import binascii, gc, struct
from array import array
from package import kernel

floats = array("f", bytes(800))
with open("in.bin", "rb") as file:
    words = array("i", struct.unpack("<3i", file.read(12)))
    file.readinto(memoryview(floats))
with open("out.bin", "wb") as file:
    for a, b in zip(floats[:100], floats[100:]):
        results = [a + b, a - b, a * b, a / b, a * kernel.GAIN, round(a), int(a), a < b, a >= b]
        gc.collect()
        file.write(array("f", results))
try:
    open("absent.bin", "rb")
except OSError:
    print(kernel.sum_of_quotients(words, 3, 7), 3**50, binascii.crc32(floats), 1.5e3)
raise ValueError("the end")
"""


def test_viper_floats_and_files_work(processor, tmp_path):
    (tmp_path / "package").mkdir()
    source = tmp_path / "package" / "kernel.py"
    source.write_text(KERNEL)
    assert mpy_cross.run(f"-march={processor.architecture}", source).wait() == 0
    source.unlink()
    words = [2_000_000_000, -1_000_000_000, 50]
    a, b = floats = np.random.default_rng(0).normal(0, 1000, (2, 100)).astype("<f4")
    (tmp_path / "in.bin").write_bytes(np.array(words, "<i4").tobytes() + floats.tobytes())
    (tmp_path / "script.py").write_text(SCRIPT)

    done = subprocess.run(
        [*processor.command, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )

    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "ValueError: the end")
    total = sum(word // 7 for word in words)
    assert done.stdout == f"{total} {3**50} {zlib.crc32(floats)} 1500.0\n"
    expected = [a + b, a - b, a * b, a / b, a * 0.375, a.round(), np.trunc(a), a < b, a >= b]
    written = np.fromfile(tmp_path / "out.bin", "<f4").reshape(100, -1)
    np.testing.assert_array_equal(written.T, expected)
