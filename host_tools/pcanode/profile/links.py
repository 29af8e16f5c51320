"""The [link] section of a profile: how frames leave the node."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcanode.ports import REPL_BAUD
from pcanode.profile.chips import Board
from pcanode.profile.framing import LinkSection
from pcanode.profile.lorawan import LorawanSection, refuse_keys
from pcanode.profile.pins import Pins
from pcanode.profile.section import setting
from pcanode.profile.user_code import UserCode, UserCodeSection
from pcanode.profile.values import gpio, integer, switch
from pcanode.quantities import BUS_HERTZ, BYTES

if TYPE_CHECKING:
    from pcanode.profile.mqtt import LinkSettings

_TITLE = "[link]"


@dataclass(frozen=True)
class Link:
    kind: str  # a module of node.links
    framing: Mapping[str, Any] = field(default_factory=dict)  # options of wire.framing
    settings: Mapping[str, Any] = field(default_factory=dict)  # the arguments of its Link
    queue_bytes: int = 1024
    user_code: UserCode | None = None
    mqtt: "LinkSettings | None" = None
    uses_wifi: bool = False

    @property
    def has_secrets(self) -> bool:
        return self.kind in ("mqtt", "lorawan")

    @property
    def bytes_a_second(self) -> float:
        """The most that its wire carries, where that is known."""
        baud = self.settings.get("baud", REPL_BAUD if self.settings.get("byte_us") else math.inf)
        return float(baud / 10)


def serial_link(board: Board) -> Link:
    # An ESP32 also writes to the REPL's UART, and blocks when that is full.
    return Link("serial", settings={"byte_us": _byte_us(REPL_BAUD) if board.is_esp32 else 0})


class _Serial(LinkSection):
    queue_bytes = setting(integer(256, 60_000, BYTES), Link.queue_bytes)

    def link(self, pins: Pins, directory: Path) -> Link:
        return Link(self.kind, self.framing, serial_link(pins.board).settings, self.queue_bytes)


class _Uart(_Serial):
    tx = setting(gpio)
    rx = setting(gpio)
    baud = setting(integer(1200, 3_000_000, BUS_HERTZ), REPL_BAUD)

    def link(self, pins: Pins, directory: Path) -> Link:
        settings = {"baud": self.baud, **_uart_wiring(self, pins)}
        return Link(self.kind, self.framing, settings, self.queue_bytes)


class _Radio(LinkSection):
    wifi = setting(switch, False)


class _Custom(UserCodeSection, _Radio, _Serial):
    def link(self, pins: Pins, directory: Path) -> Link:
        code = self.user_code(directory, "user_link", "send")
        return Link(self.kind, self.framing, {}, self.queue_bytes, code, uses_wifi=self.wifi)


def uses_wifi(values: object) -> bool:
    section = _Radio(values, _TITLE, partial=True)
    return section.kind == "mqtt" or section.wifi


def read_link(values: object, pins: Pins, directory: Path, sleeps_deeply: bool = False) -> Link:
    common = LinkSection(values, _TITLE, partial=True)
    if uses_wifi(values) and not pins.board.wifi:
        raise common.error("kind", f"needs Wi-Fi, and {pins.board.name} has none; check `board`")
    if common.kind == "mqtt":
        from pcanode.profile import mqtt  # only these profiles pay for importing MQTT and TLS

        queue_bytes = mqtt.get_default_queue_bytes(pins.board, sleeps_deeply)
        mqtt_settings = mqtt.parse(values, directory, queue_bytes)
        return Link("mqtt", common.framing, mqtt=mqtt_settings, uses_wifi=True)
    if common.kind == "lorawan":
        refuse_keys(values)
        radio = LorawanSection(values, _TITLE)
        settings = {"wiring": _uart_wiring(radio, pins), **radio.settings}
        return Link("lorawan", radio.framing, settings, radio.queue_bytes)
    section = {"serial": _Serial, "uart": _Uart, "custom": _Custom}[common.kind]
    return section(values, _TITLE).link(pins, directory)


def _uart_wiring(section: LinkSection, pins: Pins) -> dict[str, int]:
    tx, rx = pins.output(section, "tx"), pins.input(section, "rx")
    uart = _rp2_uart(tx) if pins.board.is_rp2 else 1  # an ESP32's UART 0 has the REPL
    if pins.board.is_rp2:
        stride = 4 if pins.board.chip == "RP2040" else 2
        pins.require(section, "tx", range(0, 30, stride))
        pins.require(section, "rx", (n for n in range(1, 30, stride) if _rp2_uart(n) == uart))
    return {"uart": uart, "tx": tx, "rx": rx}


def _rp2_uart(pin: int) -> int:
    return (pin + 4) >> 3 & 1


def _byte_us(baud: int) -> int:
    return -(-10_000_000 // baud)
