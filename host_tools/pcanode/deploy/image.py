"""From a profile, and a model if there is one, to the files that go on a board."""

import re
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mpy_cross  # type: ignore[import-untyped]

from pcanode import engines, firmware, model_file, wire
from pcanode.deploy import esp32_heap
from pcanode.deploy.settings import node_settings, settings_text, settings_without_model
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.profile import Profile
from pcanode.profile.links import serial_link
from pcanode.profile.power import Power

ULAB_SHORTEST_PERIOD = 0.02  # it allocates, and a collection stops a Pico for about 8 ms
# The compiler drops a block under a constant, which saves its names' RAM. Line numbers stay.
_TYPE_CHECKING = re.compile("^TYPE_CHECKING = False\nif TYPE_CHECKING:", re.MULTILINE)
_DEEP_SLEEP_PERIOD = 20  # seconds; a node can sleep deeply only at longer ones
_RECORDER_LATENCY = 0.25
_RECORDER_QUEUE_BYTES = 16384


def node_image(
    profile: Profile,
    model: Model,
    engine: str,
    accelerate: bool = True,
    updates: Mapping[str, Any] | None = None,
) -> dict[str, str]:
    """main.py, model.py, settings.py and what they import, as source by path.

    With `updates`, from `keys.for_deploy`, the node takes new models over its link.
    """
    files = {"model.py": model_file.dumps(model), **firmware.sources("main", "node.pca")}
    if accelerate and engine != "ulab" and can_accelerate(profile, model):
        files |= engines.accelerator(model)
    if profile.power.deep_from:
        files |= firmware.sources("bundle")
    settings = node_settings(profile, model, engine) | ({"UPDATES": updates} if updates else {})
    return files | _configured(profile, settings)


def can_accelerate(profile: Profile, model: Model) -> bool:
    """The first ESP32 has no RAM for the accelerator with Wi-Fi, many channels or deep sleep.

    The period stands for deep sleep, so that an awake node at that rate sends the same frames.
    """
    needs_ram = esp32_heap.is_divided(profile) or profile.period > _DEEP_SLEEP_PERIOD
    return not (model.is_blank or (needs_ram and profile.board.chip == "ESP32"))


def recorder_image(profile: Profile) -> dict[str, str]:
    """Return the files for service.recorder and service.sensors.

    The node uses the serial link, and never sleeps.
    """
    link = replace(serial_link(profile.board), queue_bytes=_RECORDER_QUEUE_BYTES)
    profile = replace(profile, link=link, power=Power(sensors=profile.power.sensors))
    frames = {"batch": wire.batch_size(None, _RECORDER_LATENCY, profile.period)}
    files = {p: t for p, t in firmware.sources("service.recorder").items() if p.startswith("node/")}
    return files | _configured(profile, settings_without_model(profile, frames))


def _configured(profile: Profile, settings: Mapping[str, Any]) -> dict[str, str]:
    files = firmware.with_imports({"settings.py": settings_text(profile, settings)})
    for code in filter(None, (profile.source.user_code, profile.link.user_code)):
        files[f"{code.module}.py"] = code.source
    return files


def compiled(sources: Mapping[str, str], architecture: str) -> dict[str, bytes]:
    """The .mpy files of these modules. A board loads them in less time and RAM than source."""

    def compile_one(path: str) -> tuple[str, bytes]:
        output = Path(scratch, path.replace("/", "."))
        text, options = _TYPE_CHECKING.sub("\nif False:", sources[path]), [f"-march={architecture}"]
        if "node/esp32_heap.py" in sources and path.startswith("node/"):
            # Where RAM is short: no line numbers, and native code only for the viper kernels.
            text, options = text.replace("@micropython.native", ""), [*options, "-O3"]
        done = subprocess.run(
            [mpy_cross.mpy_cross, *options, "-s", path, "-o", output, "-"],
            input=text.encode(),
            capture_output=True,
        )
        if done.returncode:
            problem = done.stderr.decode(errors="replace").split()[5:]  # without the heading
            raise UserError(f"MicroPython cannot compile {path}: {' '.join(problem)}")
        return path.removesuffix(".py") + ".mpy", output.read_bytes()

    with TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        return dict(pool.map(compile_one, sources))
