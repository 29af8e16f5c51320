import hashlib
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

RIG = Path(__file__).parents[2] / "tools" / "qemu"
EMULATORS = {
    "xtensawin": ("qemu-xtensa", "-cpu", "de233_fpu"),
    "rv32imc": ("qemu-riscv32",),
    "armv7emsp": ("qemu-arm", "-cpu", "max"),
}


@dataclass(frozen=True)
class Processor:
    architecture: str  # as mpy-cross names it
    command: tuple[str, ...]  # takes the name of a script in the working directory


@pytest.fixture(scope="session", params=EMULATORS)
def processor(request):
    """MicroPython on an emulated processor; see tools/qemu/README.md."""
    if absent := absent_packages():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"emulating a processor needs Debian's {', '.join(absent)}")
    return Processor(request.param, (*EMULATORS[request.param], str(built(request.param))))


def absent_packages():
    needed = (RIG / "packages.txt").read_text().split()
    if not shutil.which("dpkg-query"):
        return needed
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *needed]
    states = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return [package for package in needed if f"{package} installed" not in states]


def built(architecture):
    sources = b"".join(path.read_bytes() for path in sorted(RIG.rglob("*")) if is_source(path))
    cache = Path(os.environ.get("PCANODE_CACHE") or user_cache_path("pcanode")).resolve()
    folder = cache / f"qemu-{hashlib.sha256(sources).hexdigest()[:12]}"
    done = folder / f"{architecture}.complete"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not done.exists():
            subprocess.run([RIG / "build.sh", folder, architecture], check=True)
            done.touch()
    return folder / f"{architecture}.elf"


def is_source(path):
    return path.is_file() and path.suffix != ".md"
