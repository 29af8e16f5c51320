"""The firmware as deployed on an ESP32, under the Unix port and in virtual time."""

import base64
import json
import subprocess
import tomllib
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

import pcanode
from alarms.scenes import RARELY, drifting_array
from pcanode import firmware, profile
from pcanode.deploy.bundle import with_bundle
from pcanode.deploy.image import compiled, node_image
from pcanode.profile import calibration, lorawan
from pcanode.simulation import runtimes
from pcanode.wire.lorawan import Uplink, things_stack_json

ON_NODE = Path(__file__).with_name("on_node")
START = 1_790_000_000  # Unix time of power-on
SHIPPED = profile.load("esp32-lorawan")
NAMES = [channel.name for channel in SHIPPED.channels]


def wired(link=(), power=(), **top):
    """The shipped profile, with an alarm pin and these changes."""
    values = tomllib.loads(profile.locate("esp32-lorawan").read_text()) | {"alarm_pin": 27} | top
    values["link"] = dict(link) if "kind" in link else values["link"] | dict(link)
    values["power"] |= dict(power)
    return profile.parse(values, "test")


def thermistors(rows):
    """A model, and what its healthy probes read later, as the converter gives it."""
    tables = drifting_array(0, 3000, rows, channels=16)
    channels = SHIPPED.channels
    train, later = (calibration.readings(channels, calibration.counts(channels, t)) for t in tables)
    options = {"channels": NAMES, "units": ["degC"] * 16, "false_alarms": RARELY}
    return pcanode.fit(train, tolerance=0.1, **options), later


@dataclass
class Life:
    log: list  # of the far end
    seconds: dict  # awake, in light and in deep sleep, and with the sensors on
    wakings: int
    pipeline_loads: int
    writes: list  # the files that it wrote
    alarm_pin: list  # each time that its level changed
    printed: list

    @property
    def stream(self):
        return bytes.fromhex("".join(self.log))

    @property
    def uplinks(self):
        return [
            Uplink("lake", f"260B{session:04X}", START + time, port, bytes.fromhex(payload))
            for time, _, session, port, payload in self.log
            if port
        ]

    def most_airtime(self, window):
        times, seconds = np.array([entry[:2] for entry in self.log]).T
        return max(seconds[(start <= times) & (times < start + window)].sum() for start in times)


def live(folder, wiring, model, table, battery=4.0, is_dead=False, updates=None, **modem):
    """`modem` is for the model of the Wio-E5, in on_node/far_ends.py."""
    runtime = runtimes.unix()
    files = node_image(wiring, model, "fixed", updates=updates)
    files = {path: text.replace("sys.platform", '"esp32"') for path, text in files.items()}
    folder.mkdir(exist_ok=True)
    for path, content in with_bundle(compiled(firmware.for_x64(files), "x64")).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    for model_of_a_part in ON_NODE.glob("*.py"):
        (folder / model_of_a_part.name).write_text(model_of_a_part.read_text())
    microvolts = 32 * np.maximum(calibration.counts(wiring.channels, table), 0)  # 8 make 256 uV
    gauge = np.broadcast_to(battery, len(table)) / 2 * 1e6
    np.column_stack([microvolts, gauge]).astype("<i4").tofile(folder / "microvolts")
    far_end = "Listener()"
    if wiring.link.kind == "lorawan" and not is_dead:
        far_end = f"WioE5(**{ {'keys': list(lorawan.keys()), 'rates': [(0, 3)]} | modem })"
    arguments = f"{far_end}, {len(table) * wiring.period}, {wiring.period}, {table.shape[1]}"
    script = f"from far_ends import *\nfrom world import live\nlive({arguments})"
    done = subprocess.run(
        [*runtime.command, "-c", script],
        cwd=folder,
        env={"MICROPYPATH": ".frozen"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    *printed, last = done.stdout.splitlines() or [""]
    assert last.startswith("[["), done.stdout + done.stderr
    return Life(*json.loads(last), printed)


def published(server, uplinks):
    """Each one's topic and JSON, with the fields that the servers' manuals show."""
    counters = Counter()
    for uplink in uplinks:
        counter = counters[uplink.address]
        counters[uplink.address] += 1
        if server == "ttn":
            yield "v3/app@ttn/devices/lake/up", things_stack_json(uplink, counter)
            continue
        event = {
            "deduplicationId": "3ac7e3c4-4401-4b8d-9386-a5c902f9202d",
            "time": datetime.fromtimestamp(uplink.time, UTC).strftime("%FT%T.%f123+00:00"),
            "deviceInfo": {"deviceName": "The lake", "devEui": "70b3d57ed0000001", "tags": {}},
            "devAddr": uplink.address.lower(),
            "dr": 3,
            "fCnt": counter,
            "fPort": uplink.port,
            "data": base64.b64encode(uplink.payload).decode(),
            "rxInfo": [{"gatewayId": "0016c001f153a14c", "rssi": -36, "snr": 10.5}],
        }
        yield "application/17c82e96/device/70b3d57ed0000001/event/up", json.dumps(event)
