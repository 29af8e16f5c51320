"""Times each engine that a board, or the Unix port, has."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcanode.deploy import airtime, battery, dma, synthetic
from pcanode.deploy.image import node_image
from pcanode.deploy.session import Session
from pcanode.deploy.staging import Stage
from pcanode.errors import UserError
from pcanode.logs import open_log
from pcanode.model import Floats, Model
from pcanode.profile import Profile
from pcanode.profile.chips import BOARDS
from pcanode.profile.links import serial_link
from pcanode.simulation import runtimes
from pcanode.text import Say, quantity, table

Figures = dict[str, Any]

STAGES = ("source", "engine", "alarms", "frames")
_BOARD_ROWS, _UNIX_ROWS = 256, 8192
_FAULTY_ROWS = 96
_ROWS_FILE = "rows.bin"


def on_board(
    model: Model,
    port: str,
    profile: Profile | None,
    log: Path | None,
    only: str | None,
    accelerate: bool = True,
    say: Say = lambda line: None,
    period: float | None = None,
) -> tuple[str, dict[str, Figures]]:
    """Time the node as `deploy` would build it. Return the board's description and the figures.

    Without a profile, the source is a multiplexer with no settling time that drives no pin, and
    samples are `period` seconds apart.
    """
    rows = _make_rows(model, log, _BOARD_ROWS)
    drives_pins, deployed = profile is not None, profile
    if profile:
        profile.require_finished()
        profile.require_channels(model)
        link = replace(serial_link(profile.board), framing=profile.link.framing)
        profile = replace(profile, link=link)
    results = {}
    with Session(port) as session:
        session.facts.require_supported(profile.board if profile else None)
        profile = profile or synthetic.multiplexed(session.facts.board, model, period)
        profile = dma.with_dma(profile) or profile
        for engine in _select_engines(session.facts.engines, only):
            say(f"Copying the node, with the {engine} engine")
            image = node_image(profile, model, engine, accelerate)
            stage = Stage(session, image, {_ROWS_FILE: rows.tobytes()})
            call = _format_call(
                model, profile, f"{stage.directory}/{_ROWS_FILE}", len(rows), drives_pins
            )
            say(f"Timing {3 * _BOARD_ROWS:,} healthy samples, then faulty ones")
            (ram_bytes,) = stage.call(("service.footprint", "footprint()"))
            results[engine] = _round_figures(ram_bytes, *stage.call(("service.bench", call)))
            if deployed and deployed.power.deep_from:  # its own link is part of what it loads
                stage = Stage(session, node_image(deployed, model, engine, accelerate))
                results[engine]["wake_s"] = battery.time_wakes(deployed, session, stage)
    return session.facts.describe(), results


def on_unix(
    model: Model, log: Path | None, only: str | None, accelerate: bool = True
) -> tuple[str, dict[str, Figures]]:
    runtime, rows = runtimes.unix(), _make_rows(model, log, _UNIX_ROWS)
    profile = synthetic.multiplexed(BOARDS["unix"], model)
    script = (
        "from service.footprint import footprint\nram = footprint()\n"
        "import json\nfrom service.bench import measure\n"
        f"print(json.dumps([ram, {_format_call(model, profile, _ROWS_FILE, len(rows), False)}]))"
    )
    results = {}
    for engine in _select_engines(("fixed", "ulab") if runtime.has_ulab else ("fixed",), only):
        files = node_image(profile, model, engine, accelerate)
        with TemporaryDirectory() as directory:
            Path(directory, _ROWS_FILE).write_bytes(rows.tobytes())
            results[engine] = _round_figures(
                *json.loads(runtime.run(files, script, Path(directory)))
            )
    return "the Unix port, with no sensors to scan", results


def _select_engines(present: tuple[str, ...], only: str | None) -> tuple[str, ...]:
    if only and only not in present:
        raise UserError("this MicroPython has no ulab; use an image with it, or --engine fixed")
    return (only,) if only else present


def _make_rows(model: Model, log: Path | None, count: int) -> NDArray[np.int32]:
    """On the model's grid: `count` healthy rows, _FAULTY_ROWS with faults, the healthy reversed."""
    healthy = _read_first_rows(model, log, count) if log else synthetic.healthy_rows(model, count)
    healthy = np.resize(np.vstack([healthy, healthy[::-1]]), (count, len(model.channels)))
    faulty = synthetic.with_faults(model, healthy[::-1][:_FAULTY_ROWS])
    return model.to_grid(np.vstack([healthy, faulty, healthy[::-1]]))


def _read_first_rows(model: Model, log: Path, count: int) -> Floats:
    rows = np.empty((0, len(model.channels)))
    for block in open_log(log, channels=model.channels).blocks():
        rows = np.vstack([rows, block[np.isfinite(block).all(axis=1)]])[:count]
        if len(rows) == count:
            break
    if not len(rows):
        raise UserError(f"{log} has no complete row; name another log")
    return rows


def _format_call(model: Model, profile: Profile, path: str, rows: int, drives_pins: bool) -> str:
    means = dict(zip(model.channels, model.mean, strict=True))
    typical = [int(c.counts(np.array([means.get(c.name, 0)]))[0]) for c in profile.channels]
    period_us = min(round(profile.period * 1e6), 10_000)  # keeps the uptime a small integer
    arguments = path, (rows - _FAULTY_ROWS) // 2, _FAULTY_ROWS, period_us, typical, drives_pins
    return f"measure{(*arguments, profile.source.driver == dma.DRIVER)!r}"


def _round_figures(ram_bytes: int, answer: dict[str, Any]) -> Figures:
    stages = zip(STAGES, answer["stages"], answer["faulty_stages"], strict=True)
    return {
        "block_size": answer["block_size"],
        "kernel_us": round(answer["kernel"], 3),
        "loop_us": round(answer["loop"][0], 3),
        "loop_worst_us": round(answer["loop"][1], 3),
        "loop_heap_bytes": round(answer["heap"], 3),
        "loop_faulty_us": round(answer["faulty_loop"][0], 3),
        "loop_faulty_worst_us": round(answer["faulty_loop"][1], 3),
        "ram_bytes": ram_bytes,
        "stages": {
            name: {"mean_us": round(mean, 3), "worst_us": worst, "faulty_worst_us": faulty[1]}
            for name, (mean, worst), faulty in stages
        },
    }


def power_report(profile: Profile, model: Model, results: dict[str, Figures]) -> list[str]:
    """Airtime and battery life, for a profile that has either."""
    lines = list(airtime.cost(profile, model)) if profile.link.kind == "lorawan" else []
    for engine, figures in results.items():
        wakes = battery.WakeTimes(*figures.get("wake_s", ()))
        if life := list(battery.report(profile, model, figures["loop_us"] / 1e6, wakes)):
            lines += ["", f"With the {engine} engine:", *life]
    return lines


def report(results: dict[str, Figures]) -> list[str]:
    labels = {
        "block_size": "samples in a block",
        "kernel_us": "kernel (us)",
        "loop_us": "loop (us)",
        "loop_worst_us": "slowest healthy sample (us)",
        "loop_faulty_us": "loop during a fault (us)",
        "loop_faulty_worst_us": "slowest during a fault (us)",
        "loop_heap_bytes": "allocated by a sample (B)",
        "ram_bytes": "RAM of the node (B)",
    }
    engines = results.values()
    rows = [
        [label, *(quantity(f[key], digits=3) for f in engines)] for key, label in labels.items()
    ]
    stages = [
        [
            stage,
            *(
                " / ".join(quantity(t, digits=3) for t in f["stages"][stage].values())
                for f in engines
            ),
        ]
        for stage in STAGES
    ]
    heading = "Each stage, in us: mean / slowest / slowest during a fault"
    return [*table(["", *results], rows), "", heading, *table(["", *results], stages)]
