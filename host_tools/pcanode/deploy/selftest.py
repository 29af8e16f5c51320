"""Checks a staged node on known samples, against float64 and against its own source on the host."""

import base64
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcanode import engines, firmware, model_file, wire
from pcanode.alarms import Absence
from pcanode.deploy import synthetic
from pcanode.deploy.image import can_accelerate
from pcanode.deploy.settings import node_settings
from pcanode.errors import UserError
from pcanode.model import MISSING, READING_LIMIT, Floats, Model
from pcanode.profile import Profile, calibration

_HEALTHY, _FAULTY = 21, 16  # samples, at least
# Of the Q limit's root. The accelerator may round both its inputs and its scores with a standard
# error of 0.01, and this is five times their sum in quadrature.
_SCORE_SLACK = 0.07
_SHOWN = 3  # samples whose every number is compared


@dataclass(frozen=True)
class Look:
    """One scan of the real sensors."""

    readings: Floats
    seconds: float
    survey: str
    silent: dict[str, Absence | None]  # the channels that gave no reading, and why

    CALL = ("service.sensors", "look()")

    @classmethod
    def from_answer(cls, profile: Profile, answer: dict[str, Any]) -> "Look":
        counts = np.array([answer["counts"]], float)
        counts[counts == MISSING] = np.nan
        readings = calibration.readings(profile.channels, counts)[0]
        silent = {
            channel.name: channel.why_missing(count)
            for channel, count, reading in zip(profile.channels, counts[0], readings, strict=True)
            if np.isnan(reading)
        }
        return cls(readings, answer["scan_us"] * 1e-6, answer["survey"], silent)


def _digitise(profile: Profile, model: Model, rows: Floats) -> tuple[NDArray[np.int32], Floats]:
    """The counts that the source would give for the rows, and the readings for those counts."""
    indices = [[c.name for c in profile.channels].index(name) for name in model.channels]
    channels = [profile.channels[index] for index in indices]
    counts = np.zeros((len(rows), len(profile.channels)), "<i4")
    counts[:, indices] = calibration.counts(channels, rows)
    known = np.where(counts == MISSING, np.nan, counts)
    return counts, calibration.readings(channels, known[:, indices])


def _encode_rows(rows: NDArray[np.int32]) -> str:
    return base64.b64encode(rows.tobytes()).decode()


def _replay_here(
    profile: Profile, model: Model, accelerate: bool, counts: str, blocks: list[str]
) -> Any:
    """The accelerator rounds differently, so the host must use it only if the board does."""
    accelerator = (
        engines.accelerator(model) if accelerate and can_accelerate(profile, model) else {}
    )
    importer = firmware.Importer({"model.py": model_file.dumps(model), **accelerator})
    settings = SimpleNamespace(**node_settings(profile, model, "fixed"))
    replay = importer.load("service.selftest").replay
    return replay({"model": importer.load("model"), "settings": settings}.get, counts, blocks, int)


class SelfTest:
    """A few samples whose every number is compared, then healthy blocks, then faulty ones."""

    def __init__(
        self, profile: Profile, model: Model, engine: str, accelerate: bool = True
    ) -> None:
        self._profile, self._model, self._engine = profile, model, engine
        self._accelerate = accelerate
        self._block_size = size = int(profile.link.framing.get("block_size", 1))
        healthy_blocks, faulty_blocks = -(-_HEALTHY // size), max(-(-_FAULTY // size), 2)
        sizes = [1] * _SHOWN + [size] * (healthy_blocks + faulty_blocks)
        self._first_faulty = _SHOWN + healthy_blocks
        rows, faulty_count = synthetic.healthy_rows(model, sum(sizes)), faulty_blocks * size
        rows[1] = synthetic.with_faults(model, rows[:2])[0]
        rows[-faulty_count:] = synthetic.with_faults(model, rows[-faulty_count:])
        counts, self._readings = _digitise(profile, model, rows)
        blocks = np.split(model.to_grid(self._readings), np.cumsum(sizes)[:-1])
        self._rows = _encode_rows(counts[:_SHOWN]), [_encode_rows(block) for block in blocks]

    @property
    def call(self) -> tuple[str, str]:
        load = "lambda name: __import__(name) and __import__('sys').modules.pop(name)"
        clock = "__import__('time').ticks_us"
        return "service.selftest", f"replay({load}, *{self._rows!r}, {clock})"

    def check(self, answer: dict[str, Any]) -> float:
        """Raise UserError if the board got it wrong. Returns the seconds that a sample takes."""
        if problem := self._problem(answer):
            raise UserError(
                f"the {self._engine} engine failed its self-test: {problem}; flash a current "
                "official MicroPython, and if it fails there too, report it with `pcanode doctor`"
            )
        return float(np.mean(answer["us"][_SHOWN : self._first_faulty])) * 1e-6 / self._block_size

    def faulty_seconds(self, answer: dict[str, Any]) -> float:
        """What a sample takes while sensors are faulty."""
        return float(np.mean(answer["us"][self._first_faulty :])) * 1e-6 / self._block_size

    def _problem(self, answer: dict[str, Any]) -> str:
        if not self._is_calibrated(np.array(answer["readings"], float)):
            return "its calibrated readings are wrong"
        if not self._is_projected(np.array(answer["scores"], float), np.array(answer["q"], float)):
            return "its scores or Q are wrong"
        if not self._is_decodable(bytes.fromhex(answer["frames"])):
            return "its frames do not give the readings back"
        if self._engine == "fixed":
            here = _replay_here(self._profile, self._model, self._accelerate, *self._rows)
            if any(here[part] != answer[part] for part in ("scores", "q", "frames")):
                return "its alarms or frames differ from the same code's on this computer"
        return ""

    def _is_calibrated(self, readings: Floats) -> bool:
        model = self._model
        slack = 0.01 * np.sqrt(model.q_limit) / model.grid
        return np.allclose(readings, model.to_grid(self._readings[:_SHOWN]), rtol=1e-3, atol=slack)

    def _is_projected(self, scores: Floats, q: Floats) -> bool:
        model = self._model
        if model.is_blank:
            return True  # it has no engine
        readings = model.mean + model.step * model.to_grid(self._readings[:_SHOWN])
        expected = model.transform(readings)
        slack = _SCORE_SLACK * np.sqrt(model.q_limit) + 1e-3 * np.abs(expected).max()
        return np.allclose(scores * model.grid, expected, rtol=0, atol=slack) and np.allclose(
            q * model.grid**2, model.q(readings), rtol=0.02, atol=0.02 * model.q_limit
        )

    def _is_decodable(self, frames: bytes) -> bool:
        model = self._model
        decoded = wire.Decoder(model).feed(frames).block.readings
        if decoded.shape != self._readings.shape:
            return False
        if self._profile.link.framing.get("plain"):
            return True  # scores alone promise no tolerance
        known = np.abs(model.to_grid(self._readings)) < READING_LIMIT
        allowed = 1.05 * model.tolerance + 1e-3 * np.abs(self._readings - model.mean)
        return bool((np.abs(decoded - self._readings) <= allowed)[known].all())
