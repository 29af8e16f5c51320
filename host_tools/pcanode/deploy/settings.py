"""settings.py: what a profile means for the node, as the arguments of its stages."""

import pprint
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pcanode import wire
from pcanode.deploy import esp32_heap
from pcanode.model import Model
from pcanode.profile import Profile, lorawan
from pcanode.profile.user_code import UserCode

WATCHDOG_MS = 8000  # an RP2040 allows 8,388
_WIDTH = 100

_HEADER = """\
# How this node is wired and how it runs. pcanode wrote this from the profile {profile!a}.
# It holds for any model of these channels.
"""
_COMMENTS = {
    "ENGINE": '"fixed", "ulab", or "auto" for ulab if the board has it',
    "SOURCE": "The arguments of Source. Pins are GPIO numbers",
    "CHANNELS": "Name, gain, offset, curve. A reading is gain * curve(count) + offset",
    "FRAMES": "A frame holds at most `batch` samples and `max_frame` bytes",
    "LINK": "The arguments of Link",
}
_CURVE_COMMENT = "The lowest count, the span of counts, a shift, and a value every 2^shift counts"


@dataclass(frozen=True)
class _Name:
    """An identifier, which is written without quotes."""

    name: str

    def __repr__(self) -> str:
        return self.name


def node_settings(profile: Profile, model: Model, engine: str) -> dict[str, Any]:
    link, link_arguments = profile.link, {}
    if link.kind == "lorawan":
        frames, batch = wire.lorawan_framing(model, period=profile.period, **link.framing)
        network = {**link.settings["network"], "keys": lorawan.keys()}
        link_arguments = {"batch": batch, "network": network}
    else:
        options = {**link.framing, "recordable": bool(link.mqtt and profile.power.deep_from)}
        frames = wire.framing(model, period=profile.period, **options)
    values = settings_without_model(profile, frames)
    values["LINK"] |= link_arguments
    return {"ENGINE": engine, **values}


def settings_without_model(profile: Profile, frames: Mapping[str, Any]) -> dict[str, Any]:
    """The values in settings.py, by name. They include the link's passwords and keys."""
    source, link, power = profile.source, profile.link, profile.power
    link_arguments = {"queue_bytes": link.queue_bytes, **link.settings}
    if link.mqtt:
        from pcanode.profile import mqtt

        link_arguments = mqtt.config(link.mqtt, profile.period, wifi=not profile.board.is_unix)
        link_arguments |= {"sleeps": True} if power.sleeps else {}
    sleep = {"listen_ms": round(1000 * power.listen)}
    if power.deep_from:
        sleep |= {"deep_ms": round(1000 * power.deep_from), "channel_count": len(profile.channels)}
    return {
        "SLEEPS_DEEPLY": bool(power.deep_from),
        "SCHEDULE": {
            "period_ns": round(profile.period * 1e9),
            "watchdog_ms": WATCHDOG_MS if profile.watchdog else 0,
            "alarm_pin": profile.alarm_pin,
            "alarm_level": int(profile.alarm_high),
            **(sleep if power.sleeps else {}),
        },
        "SOURCE": dict(source.settings),
        "FRAMES": dict(frames),
        "LINK": link_arguments,
        "CHANNELS": [
            (c.name, c.gain, c.offset, c.curve and c.curve.words) for c in profile.channels
        ],
    }


def settings_text(profile: Profile, values: Mapping[str, Any]) -> str:
    """Return settings.py: `values`, and a function that imports and builds each part."""
    lines = [_HEADER.format(profile=profile.name)]
    curves = dict.fromkeys(curve for *_, curve in values["CHANNELS"] if curve)
    names = {curve: _Name(f"CURVE_{number}") for number, curve in enumerate(curves, 1)}
    channels = [(*line, names.get(curve)) for *line, curve in values["CHANNELS"]]
    for name, value in values.items():
        if name == "CHANNELS":
            lines += [_assignment(repr(names[curve]), curve, _CURVE_COMMENT) for curve in curves]
        lines.append(
            _assignment(name, channels if name == "CHANNELS" else value, _COMMENTS.get(name))
        )
    for signature, body in _format_factories(profile, "UPDATES" in values).items():
        lines.append("\n    ".join([f"\n\ndef {signature}:", *body]))
    return "\n".join(lines) + "\n"


def _format_factories(profile: Profile, takes_updates: bool) -> dict[str, list[str]]:
    """Return the statements of each function in settings.py, by its signature."""
    source, link, power = profile.source, profile.link, profile.power
    imports, user_class = _format_user_class(source.user_code)
    create_source = [*imports, f"from node.sources.{source.driver} import Source"]
    call = f"Source({user_class}**SOURCE)"
    if power.sensors:
        create_source.append("from node.power import SwitchedSource")
        call = "SwitchedSource({}, pin={}, on_level={}, settle_us={})".format(call, *power.sensors)
    imports, user_class = _format_user_class(link.user_code)
    create_link = [*imports, f"from node.links.{link.kind} import Link"]
    schedule = "deep_sleep" if power.deep_from else "light_sleep" if power.sleeps else "schedule"
    create_schedule = [f"from node.{schedule} import Schedule"]
    battery = ""
    if power.gauge:
        create_schedule.append("from node.power import Battery")
        battery = f"battery=Battery{power.gauge}, "
    create_updates = ["from node.updates import Updates", "return Updates(is_ram_short, **UPDATES)"]
    reserve_memory = [
        "from node.esp32_heap import reserve_memory",
        f"return reserve_memory({esp32_heap.get_required_bytes(profile)})",
    ]
    return {
        "reserve_memory()": reserve_memory if esp32_heap.is_divided(profile) else ["return None"],
        "create_source()": [*create_source, f"return {call}"],
        "create_link(frames)": [*create_link, f"return Link(frames, {user_class}**LINK)"],
        "create_schedule(frames, link, restart_reason)": [
            *create_schedule,
            f"return Schedule(frames, link, restart_reason, {battery}**SCHEDULE)",
        ],
        "create_updates(is_ram_short)": create_updates if takes_updates else ["return None"],
    }


def _format_user_class(code: UserCode | None) -> tuple[list[str], str]:
    """Return the imports for a user's class, and the class as a leading argument."""
    return ([f"import {code.module}"], f"{code.module}.{code.class_name}, ") if code else ([], "")


def _assignment(name: str, value: object, comment: str | None) -> str:
    text = pprint.pformat(value, 4, _WIDTH, compact=isinstance(value, tuple), sort_dicts=False)
    if "\n" in text:
        text = f"{text[0]}\n {text[1:-1]},\n{text[-1]}"
    return f"\n# {comment}\n{name} = {text}" if comment else f"\n{name} = {text}"
