"""The [channels] section of a profile, and the [channel."NAME"] sections that amend it."""

import re
from collections.abc import Mapping

from pcanode.errors import UserError
from pcanode.model import MAX_CHANNELS
from pcanode.profile.calibration import Channel, Curve, Thermistor
from pcanode.profile.section import Section, optional, setting
from pcanode.profile.sources import Source
from pcanode.profile.values import choice, number, several, squeezed, suggestion, text, unread
from pcanode.quantities import KELVIN, OHMS, VOLTS

_SAME_UNITS = {"°c": "degC", "℃": "degC", "degc": "degC", "celsius": "degC", "c": "degC"}
_SAME_UNITS |= {"v": "V", "volt": "V", "volts": "V"}
# In a log these columns mean something else, and so do brackets, which hold the unit.
_RESERVED_NAMES = ("time", "seq", "q_alarm")


def same_unit(first: str, second: str) -> bool:
    return _SAME_UNITS.get(squeezed(first), first) == _SAME_UNITS.get(squeezed(second), second)


def _names(value: object) -> tuple[str, ...]:
    names = several(lambda name: str(name).strip(), 2, MAX_CHANNELS)(value)
    folded = [name.casefold() for name in names]
    for name in names:
        if folded.count(name.casefold()) > 1:
            raise UserError(f"has {name!r} twice; rename one")
        if not name or not name.isprintable() or name.lower() in _RESERVED_NAMES or "[" in name:
            raise UserError(f"has {name!r}, which cannot name a channel; rename it")
    return names


class _Ntc(Section):
    r25 = setting(number(100, 1e7, OHMS))
    beta = setting(number(1000, 10_000, KELVIN))
    resistor = setting(number(100, 1e7, OHMS))
    wired_to = setting(choice({"ground": True, "gnd": True, "supply": False}), True)
    supply = optional(number(0.25, 5.5, VOLTS))
    range = setting(several(number(-80, 300)), (-40.0, 125.0))


class _Calibration(Section):
    unit = optional(text)
    gain = setting(number(), 1.0)
    offset = setting(number(), 0.0)
    ntc = setting(unread, False)


class ChannelsSection(_Calibration):
    names = setting(_names)


def read_channels(
    shared: ChannelsSection, amendments: object, source: Source
) -> tuple[Channel, ...]:
    if not isinstance(amendments, Mapping):
        raise UserError('amend one channel under a heading like [channel."probe 5"]')
    by_name = {name.casefold(): name for name in shared.names}
    own: dict[str, _Calibration] = {}
    for typed, values in amendments.items():
        name = by_name.get(typed.strip().casefold())
        if name is None or name in own:
            problem = "is given twice; keep one" if name else "is not among the names in [channels]"
            hint = "" if name else f"; {suggestion(typed, shared.names)}"
            raise UserError(f'[channel."{typed}"] {problem}{hint}')
        own[name] = _amended(shared, _Calibration(values, f'[channel."{name}"]'))
    return tuple(_channel(name, own.get(name, shared), source) for name in shared.names)


def _amended(shared: _Calibration, own: _Calibration) -> _Calibration:
    values = shared.given | own.given
    if isinstance(shared.ntc, Mapping) and isinstance(own.ntc, Mapping):
        common, amended = (_Ntc.respelled(s.ntc, f"ntc of {s.title}") for s in (shared, own))
        values["ntc"] = common | amended
    elif own.given.get("ntc") is False and own.unit is None:
        values.pop("unit", None)
    return _Calibration(values, own.title, partial=True)


def _channel(name: str, section: _Calibration, source: Source) -> Channel:
    curve = None if section.ntc is False else _curve(section, source)
    natural_unit = "degC" if curve else source.unit
    unit = natural_unit if section.unit is None else section.unit
    if re.search(r"[\[\]]", unit) or not unit.isprintable():
        raise section.error("unit", f"cannot be {unit!r}; leave out brackets and line breaks")
    is_scaled = "gain" in section.given or "offset" in section.given
    if natural_unit and unit and not is_scaled and not same_unit(unit, natural_unit):
        problem = f"is {unit}, but the source gives {natural_unit}"
        raise section.error("unit", f"{problem}; add the gain and offset that convert it")
    if abs(section.gain) < 1e-30:
        raise section.error("gain", "cannot be 0; leave it out for 1")
    if source.counts and not curve:
        curve = Curve.straight(*source.counts, source.per_count)
    per_value = curve.per_unit if curve else source.per_count
    return Channel(name, unit, section.gain * per_value, section.offset, curve)


def _curve(channel: _Calibration, source: Source) -> Curve:
    if source.volts is None:
        raise channel.error("ntc", "needs a source that reads volts; remove it")
    ntc = _Ntc(channel.ntc, f"ntc of {channel.title}")
    if len(ntc.range) != 2 or ntc.range[0] >= ntc.range[1]:
        raise ntc.error("range", "must be the lowest and highest degC, like [-40, 125]")
    supply = ntc.supply or source.supply
    thermistor = Thermistor(ntc.r25, ntc.beta, ntc.resistor, ntc.wired_to, supply, ntc.range)
    try:
        return thermistor.curve(source.per_count, source.volts)
    except UserError as error:
        raise channel.error("ntc", str(error)) from None
