"""What a board says about itself."""

import json
import re
import zlib
from dataclasses import asdict, dataclass, replace
from typing import Any

from pcanode import firmware
from pcanode.errors import UserError
from pcanode.profile.chips import BOARDS, Board

OLDEST_VERSION = (1, 24)  # for micropython.RingIO
BUILT_SLOT = 2  # of a node from `pcanode build`; deploys take turns with 0 and 1
_MPY_VERSION = 6 | 3 << 8  # 6.3, which the pinned mpy-cross writes
_ARCHITECTURES = (
    *(None, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp"),
    *("xtensa", "xtensawin", "rv32imc", "rv64imc"),
)
_MODEL_ID = r'"MODEL_ID":(\d+),'
_MARK = "# pcanode "


@dataclass(frozen=True)
class Label:
    """The first line of a main.py of ours. Later releases may add keys, and must keep these."""

    slot: int
    model: str
    engine: str
    profile: str

    def on(self, code: str) -> str:
        """The whole file. The checksum shows whether the user has since made it their own."""
        values = asdict(self) | {"profile": self.profile[:24]}  # the probe reads only so much
        values |= {"crc": zlib.crc32(code.encode()), "format": 1}
        return f"{_MARK}{json.dumps(values)}\n{code}"

    @classmethod
    def read(cls, main: str) -> "Label | None":
        first_line, _, code = main.partition("\n")
        try:
            values = json.loads(first_line.removeprefix(_MARK))
            if values["crc"] != zlib.crc32(code.encode()):
                return None
            return cls(int(values["slot"]), values["model"], values["engine"], values["profile"])
        except (ValueError, KeyError, TypeError):
            return None


@dataclass(frozen=True)
class Facts:
    platform: str
    machine: str
    version: tuple[int, ...]
    mpy: int
    unique_id: str
    ulab: str | None  # its version
    wifi: bool
    heap_bytes: int
    free_bytes: int
    file_system: str
    names: list[str]  # at the top of the file system
    main: str | None  # the start of main.py
    last_error: str | None
    link_problem: str | None
    received: str | None = None  # the start of a model that came over the link

    @classmethod
    def from_probe(cls, answer: dict[str, Any]) -> "Facts":
        texts = {
            key: None if answer[key] is None else bytes(answer[key]).decode(errors="replace")
            for key in ("main", "last_error", "link_problem", "received")
        }
        return cls(**{**answer, **texts, "version": tuple(answer["version"])})

    @property
    def is_unix(self) -> bool:
        return self.platform in ("linux", "darwin")

    @property
    def board(self) -> Board:
        """A board with this chip."""
        chip = "Unix" if self.is_unix else self.machine.rpartition(" ")[2].upper()
        by_chip = {board.chip: board for board in reversed(BOARDS.values())}
        for name in (chip.replace("-", ""), chip.partition("-")[0], chip):
            if name in by_chip and not (name == "ESP32" and chip[6:7] in ("C", "S", "P", "H")):
                return by_chip[name]
        raise UserError(f"{self.machine} is not supported; use one of {', '.join(BOARDS)}")

    @property
    def architecture(self) -> str | None:
        """Of the native code that it runs; None if it runs none."""
        index = self.mpy >> 10 & 15
        return _ARCHITECTURES[index] if index < len(_ARCHITECTURES) else None

    @property
    def loads_our_mpy(self) -> bool:
        """Otherwise it gets source, which it compiles itself or runs without viper."""
        return self.mpy & 0x3FF == _MPY_VERSION and self.architecture not in (None, "rv64imc")

    @property
    def engines(self) -> tuple[str, ...]:
        return ("fixed", "ulab") if self.ulab else ("fixed",)

    @property
    def node(self) -> Label | None:
        """With the model that it runs, which may have come since."""
        label, found = Label.read(self.main or ""), re.search(_MODEL_ID, self.received or "")
        return replace(label, model=f"{int(found[1]):08x}") if label and found else label

    @property
    def has_foreign_main(self) -> bool:
        is_ours = self.node or self.main == firmware.sources("main")["main.py"]
        return bool(self.main and self.main.strip()) and not is_ours

    def describe(self) -> str:
        version = ".".join(map(str, self.version))
        ulab = f"ulab {self.ulab}" if self.ulab else "no ulab"
        return f"{self.machine}, MicroPython {version}, {self.architecture or 'bytecode'}, {ulab}"

    def require_supported(self, expected: Board | None = None) -> None:
        if self.version < OLDEST_VERSION:
            oldest = ".".join(map(str, OLDEST_VERSION))
            raise UserError(f"the board's MicroPython is too old; flash {oldest} or later")
        if self.board.chip != (expected or self.board).chip:
            assert expected
            raise UserError(
                f"the profile is for {expected.name}, but this board is {self.machine}; "
                f"choose a profile for {self.board.name}, or another --port"
            )
