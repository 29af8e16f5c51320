"""The build hook that takes the page's libraries from npm into the package.

They are fetched once, by the Node that `pcanode demo` uses too, and checked against the hashes
here. To fetch them without a build, run this file.
"""

import hashlib
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = Path(__file__).resolve().parents[1] / "host_tools"
TARGET = SOURCE / "pcanode/monitor/web/page/lib"

# By package and version: the SHA-256 of its files, one after the other, and those files.
LIBRARIES = {
    ("uplot", "1.6.32"): (
        "947d7853985c44c71d4c075b85fddf307e07bcc76bf1ef1ea06b57702a61af3b",
        ["LICENSE", "dist/uPlot.esm.js", "dist/uPlot.min.css"],
    ),
    ("lit-html", "3.3.3"): (
        "0b694163358c88dd740e3200b6650bfff0536af1fd886a26420a0f60a9c985b4",
        ["LICENSE", "lit-html.js", "directive.js", "directive-helpers.js", "directives/repeat.js"],
    ),
}


def fetch() -> None:
    for (name, version), (digest, files) in LIBRARIES.items():
        if _digest(TARGET / name, files) == digest:
            continue
        package = _npm_package(name, version)
        if _digest(package, files) != digest:
            sys.exit(f"{package} does not hold the published {name} {version}; delete that folder")
        for file in files:
            (TARGET / name / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(package / file, TARGET / name / file)


def _digest(folder: Path, files: list[str]) -> str:
    present = (folder / file for file in files if (folder / file).exists())
    return hashlib.sha256(b"".join(file.read_bytes() for file in present)).hexdigest()


def _npm_package(name: str, version: str) -> Path:
    """By that module alone, since its package needs more than a build has."""
    sys.path.insert(0, str(SOURCE))
    cache = runpy.run_path(str(SOURCE / "pcanode/simulation/runtimes/cache.py"))
    try:
        return Path(cache["npm_package"](name, version))
    except cache["UserError"] as error:
        sys.exit(f"pcanode needs conda-forge and npm to build, for {name}: {error.__cause__}")


class PageLibraries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        fetch()
        build_data["artifacts"].append(f"/{TARGET.relative_to(self.root).as_posix()}")


if __name__ == "__main__":
    fetch()
