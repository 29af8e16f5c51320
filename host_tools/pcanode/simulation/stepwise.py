"""The firmware on a log, as a node that can be stopped after any row and told something."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pcanode import model_file, wire
from pcanode.model import Floats, Model
from pcanode.simulation import runtimes

_MARK = struct.Struct("<IH")
_RAM, _FLASH = "state", "pcanode-state.bin"


@dataclass(frozen=True)
class SimulatedNode:
    """A node before its next row. It never changes, so a run can be made again, shorter."""

    runtime: runtimes.Runtime
    engine: str
    framing: Mapping[str, Any]
    period: float
    model: Model
    row: int = 0
    boot: int = 0
    first_row: int = 0  # of this boot
    memory: Mapping[str, bytes] = field(default_factory=dict)
    record: int = 0  # the samples that it has just been asked for
    old_model: Model | None = None  # that it has just left

    @classmethod
    def of(
        cls, model: Model, engine: str = "fixed", period: float | None = None, **frame_options: Any
    ) -> "SimulatedNode":
        period = period or model.period or 1.0
        framing = wire.framing(model, period=period, recordable=True, **frame_options)
        runtime = runtimes.with_ulab() if engine == "ulab" else runtimes.fastest()
        return cls(runtime, engine, framing, period, model)

    def given(self, model: Model) -> "SimulatedNode":
        return replace(
            self, model=model, old_model=self.model, boot=self.boot + 1, first_row=self.row
        )

    def restarted(self) -> "SimulatedNode":
        flash = {_FLASH: self.memory.get(_FLASH, b"")}
        return replace(self, memory=flash, old_model=None, boot=self.boot + 1, first_row=self.row)

    def run(
        self, rows: Floats, is_last: bool = False
    ) -> tuple[list[tuple[int, wire.Frame]], "SimulatedNode"]:
        """Its frames, each with the row in which it left, and the node after the rows."""
        models = {"model.py": self.model, "old_model.py": self.old_model}
        files = {name: model_file.dumps(model) for name, model in models.items() if model}
        settings = self.engine, dict(self.framing), round(self.period * 1e6), self.row
        call = len(rows), self.boot, self.record, bool(self.old_model), is_last
        script = f"from sim.stepwise import Stepwise\nsteps = Stepwise{settings!r}.run{call!r}"
        with TemporaryDirectory(prefix="pcanode-") as scratch:
            folder = Path(scratch)
            self.model.to_grid(rows).tofile(folder / "readings")
            for name in (_RAM, _FLASH, "frames"):
                (folder / name).write_bytes(self.memory.get(name, b""))
            self.runtime.run(files, script, folder)
            frames = list(_marked((folder / "frames").read_bytes()))
            memory = {name: (folder / name).read_bytes() for name in (_RAM, _FLASH)}
        after = replace(self, row=self.row + len(rows), memory=memory, record=0, old_model=None)
        return frames, after


def _marked(written: bytes) -> Iterator[tuple[int, wire.Frame]]:
    at = 0
    while at < len(written):
        row, length = _MARK.unpack_from(written, at)
        at += _MARK.size + length
        frame = wire.parse(written[at - length : at])
        assert frame
        yield row, frame
