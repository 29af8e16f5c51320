"""A board's profile: one TOML file that says how it is wired and how it runs."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pcanode import files
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.profile.calibration import Channel
from pcanode.profile.channels import ChannelsSection, read_channels, same_unit
from pcanode.profile.chips import BOARDS, Board
from pcanode.profile.links import Link, read_link, uses_wifi
from pcanode.profile.pins import Pins
from pcanode.profile.power import Power, read_power
from pcanode.profile.section import Section, optional, setting
from pcanode.profile.sources import Source, read_source
from pcanode.profile.values import choice, gpio, number, squeezed, suggestion, switch, unread
from pcanode.quantities import HERTZ, SECONDS, duration, rate
from pcanode.text import some

FORMAT = 1

_SHORTEST_PERIOD, _LONGEST_PERIOD = 1e-4, 86_400.0
_MAX_BYTES = 1 << 20
_NO_PIN = ("none", "off", "false", "")


@dataclass(frozen=True)
class Profile:
    name: str
    board: Board
    period: float  # seconds
    engine: str  # auto, fixed or ulab
    watchdog: bool
    alarm_pin: int | None
    alarm_high: bool
    source: Source
    channels: tuple[Channel, ...]
    link: Link
    power: Power = field(default_factory=Power)

    def require_finished(self) -> None:
        if self.source.unfinished:
            raise UserError(f"{self.name}: {self.source.unfinished}")

    def require_channels(self, model: Model) -> None:
        """Refuse a model that was not recorded on these channels."""
        units = {channel.name: channel.unit for channel in self.channels}
        if absent := [name for name in model.channels if name not in units]:
            raise UserError(
                f"the model was recorded on other channels: {self.name} has no {some(absent, 3)} "
                f"(it has {some(list(units), 3)}); put the model's names in [channels], "
                "or record with this profile and fit again"
            )
        for name, unit in zip(model.channels, model.units, strict=True):
            if unit and units[name] and not same_unit(unit, units[name]):
                raise UserError(
                    f"the model has {name} in {unit}, but {self.name} reads it in {units[name]}; "
                    "correct the profile's calibration, or record with it and fit again"
                )


class _Format(Section):
    format = setting(number(), FORMAT)


class _Top(_Format):
    board = setting(choice(BOARDS))
    rate = optional(number(1 / _LONGEST_PERIOD, 1 / _SHORTEST_PERIOD, HERTZ))
    period = optional(number(_SHORTEST_PERIOD, _LONGEST_PERIOD, SECONDS))
    engine = setting(choice({name: name for name in ("auto", "fixed", "ulab")}), "auto")
    watchdog = setting(switch, True)
    alarm_pin = optional(lambda value: None if squeezed(value) in _NO_PIN else gpio(value))
    alarm_level = setting(choice({"high": True, "low": False}), True)
    source = setting(unread, {})
    channels = setting(unread, {})
    channel = setting(unread, {})
    link = setting(unread, {})
    power = setting(unread, {})


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(files.BOARDS.glob("*.toml"))}


def locate(name: str) -> Path:
    """A file, with or without its .toml, or else a profile that comes with pcanode."""
    for path in (Path(name), Path(f"{name}.toml")):
        if path.is_file():
            return path
    for known, path in shipped().items():
        if squeezed(known) == squeezed(name).removesuffix(".toml"):
            return path
    raise UserError(f"{name} is no file and no shipped profile; {suggestion(name, shipped())}")


def load(name: str | Path, period: float | None = None, otherwise: float | None = None) -> Profile:
    """A `period` replaces the profile's; `otherwise` is for a profile that has none."""
    path = locate(str(name))
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UserError("this is far too large for a profile; name a .toml file")
        text = path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        return parse(tomllib.loads(text), path.name, path.parent, period, otherwise)
    except UnicodeDecodeError:
        raise UserError(f"{path.name} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = 'write key = value, with text and units in straight quotes, like rate = "10 Hz"'
        raise UserError(f"{path.name}: {error}; {hint}") from None
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None


def parse(
    values: Mapping[str, Any],
    name: str,
    directory: Path = Path(),
    period: float | None = None,
    otherwise: float | None = None,
) -> Profile:
    if _Format(values, partial=True).format != FORMAT:
        raise UserError(f"this pcanode reads profiles of format {FORMAT} only; upgrade it")
    top = _Top(values)
    pins = Pins(top.board, uses_wifi(top.link))
    channels = ChannelsSection(top.channels, "[channels]")
    source = read_source(top.source, pins, len(channels.names), directory)
    period = _period(top, source, period, otherwise)
    power = read_power(top.power, pins, period, top.alarm_pin)
    return Profile(
        name=name,
        board=top.board,
        period=period,
        engine=top.engine,
        watchdog=top.watchdog and not top.board.is_unix,
        alarm_pin=None if top.alarm_pin is None else pins.output(top, "alarm_pin"),
        alarm_high=top.alarm_level,
        source=source,
        channels=read_channels(channels, top.channel, source),
        link=read_link(top.link, pins, directory, sleeps_deeply=power.deep_from > 0),
        power=power,
    )


def _period(top: _Top, source: Source, chosen: float | None, otherwise: float | None) -> float:
    period = chosen or (1 / top.rate if top.rate else top.period) or otherwise
    if period is None or (top.rate and top.period):
        raise UserError(
            'give either a rate, like rate = "10 Hz", or a period, like period = "30 s"'
        )
    if not _SHORTEST_PERIOD <= period <= _LONGEST_PERIOD:
        raise UserError(f"a node cannot take {rate(period)}; give --rate, from 10 kHz to 1 day")
    if period < source.scan_seconds:
        raise UserError(
            f"the source cannot reach {rate(period)}, as a scan takes at least "
            f"{duration(source.scan_seconds)}; lower the rate, or {source.faster}"
        )
    return period
