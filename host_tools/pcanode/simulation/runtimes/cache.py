"""Installs pinned programs from conda-forge and npm into the user's cache, once."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from pcanode.errors import UserError

_CONDA_PACKAGES = {
    "micropython": "micropython=1.29.0",
    "mosquitto": "mosquitto=2.0.20",
    "node": "nodejs=22",
}


def conda_program(name: str) -> Path:
    """The path of `micropython`, `mosquitto` or `node`; its package's other programs are near."""
    spec = _CONDA_PACKAGES[name]
    prefix = _installed(spec, lambda folder: asyncio.run(_conda_install(spec, folder)))
    return _program(name, prefix / "bin", prefix / "sbin", prefix)


def npm_package(name: str, version: str) -> Path:
    """The folder of an npm package, inside a node_modules folder."""
    spec = f"{name}@{version}"

    def install(folder: Path) -> None:
        tools = conda_program("node").parent
        npm = _program("npm", tools)
        subprocess.run(
            [npm, "install", "--ignore-scripts", "--no-audit", "--prefix", folder, spec],
            env={**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ.get('PATH', '')}"},
            capture_output=True,
            check=True,
        )

    return _installed(spec, install) / "node_modules" / name


def _program(name: str, *folders: Path) -> Path:
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        raise UserError(f"{name} is missing from {folders[-1]}; delete that folder and try again")
    return Path(found)


def _installed(spec: str, install: Callable[[Path], object]) -> Path:
    cache = Path(os.environ.get("PCANODE_CACHE") or user_cache_path("pcanode")).resolve()
    folder = cache / "".join(c if c.isalnum() or c == "." else "-" for c in spec).strip("-")
    done = folder / ".complete"
    if not done.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not done.exists():
                print(f"Installing {spec} into {cache} (once)", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    install(folder)
                except Exception as error:  # the installers' errors share no narrower base
                    raise UserError(
                        f"could not install {spec} ({str(error).splitlines()[0]}); check the "
                        "network, or set MICROPYTHON to the path of a MicroPython Unix port"
                    ) from error
                done.touch()
    return folder


async def _conda_install(spec: str, prefix: Path) -> None:
    import rattler  # slow to import, and needed once

    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)
