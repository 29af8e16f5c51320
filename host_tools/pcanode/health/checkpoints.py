"""A node's health as bytes: zlib of JSON, with a `version`.

Under a model with other channels, and from version 1, the verdicts and the node's alarms go on,
and the tests start again from the next readings.
"""

import json
import zlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pcanode.alarms import Event
from pcanode.errors import UserError
from pcanode.health import cross_sensor
from pcanode.health.findings import READING_CAUSES, Finding, Grade
from pcanode.health.state import decode_value

if TYPE_CHECKING:
    from pcanode.health.node_health import Health

VERSION = 2
_ARRAY_SLOT_COUNT = 3


class _Summary(NamedTuple):
    """What outlasts the tests' state. Dictionaries are by the slots of the saved model."""

    row: int
    next_seq: int
    latest_seq: int
    reported: dict[int, Event]
    starts: dict[int, int]
    seen: list[int]
    node_alarms: dict[int, Finding]
    accepted_sizes: dict[int, float | None]


def save_health(health: "Health") -> bytes:
    state = {"version": VERSION, "channels": _get_keys(health), "health": health.get_state()}
    state["is_trained"] = not health.model.is_blank
    return zlib.compress(json.dumps(state, default=np.generic.item).encode(), 1)


def restore_health(health: "Health", saved: bytes) -> None:
    try:
        state: dict[str, Any] = json.loads(zlib.decompress(saved))
    except (zlib.error, ValueError):
        raise UserError("the saved health of a node is damaged") from None
    if state["version"] > VERSION:
        raise UserError("the saved health of a node is from a newer pcanode; upgrade")
    old_keys, keys = state["channels"], _get_keys(health)
    if state["version"] == VERSION and old_keys == keys and state["is_trained"]:
        health.set_state(state["health"])
        return
    slots = {old_keys.index(key): index for index, key in enumerate(keys) if key in old_keys}
    slots |= {len(old_keys) + index: len(keys) + index for index in range(_ARRAY_SLOT_COUNT)}
    summarise = _summarise_version_1 if state["version"] == 1 else _summarise_version_2
    _resume(health, summarise(state), slots)
    if state["version"] == 1:  # the array may have left its model long ago
        health.suite.cross_sensor.bridge.is_accepted[:] = True
    if state["version"] == 1 and state["trends"] and old_keys == keys:
        for name in ("origin", "level", "scatter", "swing"):
            setattr(health.suite.peers, name, np.array(state["trends"]["peers"][f"_{name}"]))


def _get_keys(health: "Health") -> list[list[str]]:
    return [[*key] for key in zip(health.model.channels, health.model.units, strict=True)]


def _summarise_version_1(state: dict[str, Any]) -> _Summary:
    reports, verdicts = state["reports"], state["said"]
    return _Summary(
        row=state["counters"][0],
        next_seq=state["counters"][1],
        latest_seq=state["counters"][2],
        reported={slot: Event(*event) for slot, event, _ in verdicts},
        starts={slot: finding[3] for slot, _, finding in verdicts},
        seen=state["seen"],
        node_alarms={slot: Finding(*fields[:4]) for slot, fields in reports["alarms"]},
        accepted_sizes=dict(reports["accepted"]),
    )


def _summarise_version_2(state: dict[str, Any]) -> _Summary:
    health = decode_value(state["health"])
    return _Summary(
        *(health[name] for name in ("row", "next_seq", "latest_seq")),
        *(health["verdicts"][name] for name in ("reported", "starts", "seen")),
        *(health["node_alarms"][name] for name in ("alarms", "accepted_sizes")),
    )


def _resume(health: "Health", saved: _Summary, slots: dict[int, int]) -> None:
    """Rows count from 0 again. `slots` maps each saved slot that the model still has."""
    verdicts, node, model = health.verdicts, health.node_alarms, health.model
    health.next_seq, health.latest_seq = saved.next_seq, saved.latest_seq
    for old, slot in slots.items():
        alarm = saved.node_alarms.get(old)
        if alarm and (alarm.cause in READING_CAUSES or not model.is_tracking):
            node.alarms[slot] = alarm._replace(start=alarm.start - saved.row)
            if old in saved.accepted_sizes:
                node.accepted_sizes[slot] = saved.accepted_sizes[old]
        if event := saved.reported.get(old):
            verdicts.reported[slot], verdicts.starts[slot] = event, saved.starts[old] - saved.row
            verdicts.seen += [slot] if old in saved.seen else []
            grade: Grade = "alarm" if event.event == "alarm" else "suspect"
            finding = Finding(grade, event.cause, event.size, verdicts.starts[slot])
            verdicts.findings[slot] = {}
            if event.cause in ("offset", "drift") and event.size:
                health.suite.cross_sensor.resume(slot, finding)
                verdicts.findings[slot][cross_sensor.NAME] = finding
