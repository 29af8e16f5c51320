"""Readings from a board that has no model, and the CSV log that holds them."""

import csv
import math
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TextIO

import numpy as np
import serial

from pcanode import wire
from pcanode.deploy.image import recorder_image
from pcanode.deploy.session import Session, board_error, read_from
from pcanode.deploy.staging import Stage
from pcanode.errors import UserError
from pcanode.model import Floats
from pcanode.profile import Profile, calibration

Blocks = Generator[tuple[Floats, Floats], None, None]  # Unix times (n,), and readings (n, d)

_SILENCE_SECONDS = 30  # beyond two periods
_SPARE_SECONDS = 60  # the board records this much longer than asked, unless it is stopped
_MOST_SAMPLES = (1 << 30) - 1


def board_readings(session: Session, profile: Profile, seconds: float) -> Blocks:
    """Runs until it is closed. The board's clock spaces the samples; the host's dates the first."""
    stage = Stage(session, recorder_image(profile))
    samples = int(min(2 + (seconds + _SPARE_SECONDS) / profile.period, _MOST_SAMPLES))
    port = stage.launch("service.recorder", f"record({samples})")
    timeline, boot_time = wire.Timeline(), None
    for frames in _recorder_frames(port, session.device, profile):
        placed = [timeline.place(frame) for frame in frames]
        block = wire.read_exact(placed, len(profile.channels))
        boot_time = boot_time or time.time() - block.uptime[-1] / 1000
        yield (
            boot_time + block.uptime / 1000,
            calibration.readings(profile.channels, block.readings),
        )


def _recorder_frames(
    port: serial.Serial, device: str, profile: Profile
) -> Generator[list[wire.Frame], None, None]:
    splitter, recent, last_frame_time = wire.Splitter(), b"", time.monotonic()
    with port:
        while time.monotonic() - last_frame_time < _SILENCE_SECONDS + 2 * profile.period:
            data = read_from(port, device)
            found = splitter.feed(data)
            if frames := [f for f in found if f.kind == wire.Kind.EXACT and not f.model_id]:
                last_frame_time = time.monotonic()
                yield frames
            recent = (recent + data)[-2048:]
            if error := board_error(recent.decode(errors="replace")):
                raise error
    raise UserError("the board stopped sending; check it with `pcanode doctor --board`")


@dataclass(frozen=True)
class Column:
    name: str
    unit: str
    resolution: float  # the smallest change worth writing down

    @property
    def heading(self) -> str:
        return wire.spreadsheet_text(f"{self.name} [{self.unit}]" if self.unit else self.name)

    @property
    def pattern(self) -> str:
        return f"%.{max(0, math.ceil(-math.log10(self.resolution)))}f"


def columns_of(profile: Profile) -> list[Column]:
    return [Column(c.name, c.unit, c.resolution) for c in profile.channels]


class LogWriter:
    """Creates the file with the first rows, and flushes each block, so that a kill loses none."""

    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
        self.path, self.columns = path, columns
        self.rows = 0
        self.span = 0.0  # seconds from the first row to the last
        self._first_time = 0.0
        self.missing = np.zeros(len(columns), int)
        self._stack = ExitStack()
        self._file: TextIO | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def write(self, times: Floats, readings: Floats) -> None:
        if self._file is None:
            self._file = self._stack.enter_context(
                self.path.open("w", encoding="utf-8", newline="")
            )
            self._first_time = times[0]
            header = ["time", *(column.heading for column in self.columns)]
            csv.writer(self._file, lineterminator="\n").writerow(header)
        stamps = np.datetime_as_string(
            np.rint(times * 1000).astype("datetime64[ms]"), timezone="UTC"
        )
        pattern = ",".join(["%s", *(column.pattern for column in self.columns)]) + "\n"
        rows = zip(stamps, readings.tolist(), strict=True)
        self._file.write("".join(pattern % (stamp, *row) for stamp, row in rows).replace("nan", ""))
        self._file.flush()
        self.rows += len(times)
        self.span = times[-1] - self._first_time
        self.missing += np.isnan(readings).sum(axis=0)
