import os
import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")

    script = (
        "from pcanode import cli, files; print(files.FIRMWARE); cli.main(['demo', '-o', 'logs'])"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert printed.startswith(str(tmp_path / "site"))
    for phrase in ("alarm: probe 5 reads", "bytes a sample", "fixed", "ulab"):
        assert phrase in printed
    assert (tmp_path / "logs" / "later.csv").exists()
