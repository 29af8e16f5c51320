"""Samples in a LoRaWAN uplink, and the life of a battery.

python benchmarks/battery.py uplinks FOLDER_OF_THE_PUBLIC_LOGS
python benchmarks/battery.py jumps FOLDER_OF_THE_PUBLIC_LOGS
python benchmarks/battery.py life FOLDER_OF_THE_PUBLIC_LOGS PICO_PORT
"""

import argparse
import os
import random
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pcanode
from alarms import real_arrays
from pcanode import profile, wire
from pcanode.deploy import battery
from pcanode.deploy.image import node_image
from pcanode.deploy.selftest import Look, SelfTest
from pcanode.deploy.session import Session
from pcanode.deploy.staging import Stage
from pcanode.model import Floats, Model
from pcanode.profile.chips import BOARDS
from pcanode.simulation import Simulator, runtimes
from pcanode.simulation.lorawan import read_uplinks
from pcanode.text import table
from pcanode.wire.lorawan import UplinkFile

PERIOD = 600
TOLERANCE = 0.1
FLASH_WRITE_S = 0.06  # a 4 kB sector, erased and programmed; the emulator's flash takes no time

JUMP_SCRIPT = """
from array import array
from node.wake import SampleBuffer

class Source:
    def scan(self, counts):
        counts[:] = row[:WIDTH]

def add_sample(buffer):
    buffer.add_sample(Source())
    buffer.pop_counts(row[:WIDTH])
    return buffer.urgent_count > 0

buffer, row, healthy, steps = SampleBuffer(WIDTH, 10**12), array("i", [0] * (WIDTH + 1)), [], []
with open("counts", "rb") as file:
    while file.readinto(row):
        if len(healthy) % 20 == 19 and not buffer.urgent_count:
            copy, channel = SampleBuffer(WIDTH, 10**12), len(steps) % WIDTH
            copy.unpack(buffer.pack())
            row[channel] += 200
            steps.append(add_sample(copy))
            row[channel] -= 200
        healthy.append(add_sample(buffer))
        if not row[WIDTH]:  # the Q flag, as in node.deep_sleep
            buffer.urgent_count = 0
print(sum(healthy) / len(healthy), sum(steps) / len(steps))
"""


def uplink_row(model: Model, test: Floats, limit: int) -> list[str]:
    with Simulator(model, period=PERIOD, lorawan=True, max_frame=limit).run([test]) as run:
        sent = list(read_uplinks(run.frames_path.read_bytes(), model, PERIOD))
    chance = random.Random(0).random
    kept = [uplink for uplink in sent if chance() > 0.2 for _ in range(1 + (chance() < 0.1))]
    block = wire.Decoder(model).feed(b"".join(UplinkFile(model, kept).frames)).block
    with_samples = sum(uplink.port not in (130, 131) for uplink in sent)
    worst = np.abs(block.readings - test[block.seq]).max() / TOLERANCE
    figures = len(test) / with_samples, len(test) / len(sent), 100 * len(block) / len(test)
    return [str(limit), *(f"{figure:.1f}" for figure in figures), f"{worst:.3f}"]


def uplink_rows(folder: Path) -> Iterator[list[str]]:
    for name, readings in real_arrays(folder):
        train, test = np.split(readings, [len(readings) // 2])
        model = pcanode.fit(train, tolerance=TOLERANCE)
        for limit in (11, 51, 242):
            yield [name, *uplink_row(model, test, limit)]


def jump_rows(folder: Path) -> Iterator[list[str]]:
    """How often the node's own jump test ends a deferral, with a count of 0.01 fault units."""
    for name, readings in real_arrays(folder):
        train, test = np.array_split(readings, 2)
        flags = pcanode.fit(train).flag_samples(test)
        counts = np.column_stack([np.rint(100 * test), flags]).astype("<i4")
        with TemporaryDirectory() as directory:
            counts.tofile(Path(directory, "counts"))
            script = f"WIDTH = {test.shape[1]}\n{JUMP_SCRIPT}"
            shares = runtimes.unix().run({}, script, Path(directory)).split()
        yield [name, *(f"{100 * float(share):.1f}" for share in shares)]


def life(folder: Path, port: str) -> list[str]:
    """The shipped ESP32 profile, with the times that a Pico takes for the same stages."""
    os.environ.update(PCANODE_LORAWAN_DEV_EUI="0" * 16, PCANODE_LORAWAN_APP_KEY="0" * 32)
    esp32 = profile.load("esp32-lorawan")
    lake = next(rows for name, rows in real_arrays(folder) if name.startswith("sparkling"))
    names = [channel.name for channel in esp32.channels]
    model = pcanode.fit(lake[: len(lake) // 2, :16], channels=names, tolerance=TOLERANCE)
    values = tomllib.loads(profile.locate("esp32-lorawan").read_text()) | {"board": "pico-2"}
    values["source"] |= {"adc_pins": [26], "select_pins": [2, 3, 4, 5]}
    values["power"] |= {"sensor_pin": 6, "battery_pin": 27}
    values["link"] |= {"tx": 0, "rx": 1}
    pico = profile.parse(values, "the same on a Pico")  # a Pico 2 shares the ESP32's ADC driver
    power = replace(pico.power, deep_from=esp32.power.deep_from)
    pico = replace(pico, board=BOARDS["pico"], power=power)
    with Session(port) as session:
        stage = Stage(session, node_image(pico, model, "fixed"))
        test = SelfTest(pico, model, "fixed")
        scan, answer = stage.call(Look.CALL, test.call)
        sample_s = Look.from_answer(pico, scan).seconds + test.check(answer)
        wakes = battery.time_wakes(pico, session, stage)
    timed = f"The short path took {wakes.short_path:.3f} s, and the pipeline {wakes.pipeline:.3f} s"
    wakes = wakes._replace(pipeline=wakes.pipeline + FLASH_WRITE_S)
    return [timed, *battery.report(esp32, model, sample_s, wakes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("uplinks", "jumps", "life"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("port", nargs="?")
    args = parser.parse_args()
    if args.what == "life":
        print(*life(args.folder, args.port), sep="\n")
        return
    if args.what == "jumps":
        headings = ["", "% of samples that load the pipeline", "% of 2-unit steps that do"]
        print(*table(headings, list(jump_rows(args.folder))), sep="\n")
        return
    samples = ["samples an uplink", "with alarms and status"]
    lossy = ["% received, a fifth lost", "worst error / tolerance"]
    print(*table(["", "limit", *samples, *lossy], list(uplink_rows(args.folder))), sep="\n")


if __name__ == "__main__":
    main()
