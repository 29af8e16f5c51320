"""Republishes readings and alarms as JSON, and introduces each node to Home Assistant."""

import hashlib
import json
import math
import re
import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from pcanode.logs.units import conflict, is_unit
from pcanode.model import Model
from pcanode.monitor.outlets.console import shown_decimals
from pcanode.monitor.receiver import Receiver
from pcanode.monitor.receiver.summary import News, Summary
from pcanode.monitor.store import history
from pcanode.mqtt.broker import Broker, Connection

_READINGS_S = 5.0  # Home Assistant records every change; alarms do not wait
_EVENTS_HELD = 10_000  # while the broker is away
_LONGEST_STATE = 255
_CLASSES = {"°C": "temperature", "°F": "temperature", "K": "temperature", "V": "voltage"}


class HomeAssistant:
    def __init__(self, broker: Broker, receiver: Receiver, discovery_prefix: str) -> None:
        self._broker, self._receiver, self._discovery_prefix = broker, receiver, discovery_prefix
        self._alive = broker.topic(f"monitor-{receiver.store.setting('identity')}", "availability")
        self._introduced: dict[str, Model] = {}
        self._available: dict[str, bool] = {}
        self._published: dict[str, tuple[float, Summary]] = {}
        self._connected_anew = True
        self._swept = 0.0
        connection = Connection(broker, lambda _message: None)
        self._client = connection.client
        self._client.will_set(self._alive, "offline", qos=1, retain=True)
        self._client.max_queued_messages_set(_EVENTS_HELD)
        connection.open()
        self._client.on_connect = lambda *_: setattr(self, "_connected_anew", True)
        self._client.reconnect_delay_set(1, 8)
        self._client.loop_start()

    def update(self, news: list[News]) -> None:
        if self._connected_anew:  # a restarted broker may have lost what it retained
            self._connected_anew = False
            self._introduced, self._available, self._published = {}, {}, {}
            self._client.publish(self._alive, "online", retain=True)
        for item in news:
            event = {"time": _iso(item.time), **item.details, "text": item.text}
            self._client.publish(self._broker.topic(item.node, "events"), json.dumps(event), qos=1)
        urgent = names = {item.node for item in news}
        if time.monotonic() - self._swept >= 1:
            self._swept, names = time.monotonic(), set(self._receiver.summaries)
        for name in names:
            self._update_node(self._receiver.summaries[name], name in urgent)

    def close(self) -> None:
        self._client.publish(self._alive, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _update_node(self, summary: Summary, urgent: bool) -> None:
        name, model, now = summary.name, summary.model, time.time()
        if not model:
            return
        if self._introduced.get(name) is not model:
            self._introduced[name] = model
            topic = f"{self._discovery_prefix}/device/{self._device(name)}/config"
            self._client.publish(topic, json.dumps(self._discovery(name, model)), retain=True)
        at, published = self._published.get(name, (0.0, None))
        if published is not summary and (urgent or now - at >= _READINGS_S):
            self._published[name] = (now, summary)
            self._retain(name, "state", json.dumps(self._state(summary, model)))
        if self._available.get(name) != summary.online(now):
            self._available[name] = summary.online(now)
            self._retain(name, "availability", "online" if summary.online(now) else "offline")

    def _retain(self, node: str, leaf: str, payload: str) -> None:
        self._client.publish(self._broker.topic(node, leaf), payload, retain=True)

    def _state(self, summary: Summary, model: Model) -> dict[str, Any]:
        store = self._receiver.store
        block = history.latest(store, summary.boot, model)
        readings: list[float | None] = [None] * len(model.channels)
        taken = None
        if block and summary.boot:
            pairs = zip(block.readings[-1].tolist(), shown_decimals(model), strict=True)
            readings = [round(x, n + 1) if math.isfinite(x) else None for x, n in pairs]
            taken = _iso(float(store.clock(summary.boot).time(block.uptime[-1])))
        return {
            "time": taken,
            "channels": model.channels,
            "readings": readings,
            "sensors": dict(zip(map(_identifier, model.channels), readings, strict=True)),
            "alarm": summary.has("alarm"),
            "stale": summary.has("stale"),
            "status": ("; ".join(summary.standing_words()) or "healthy")[:_LONGEST_STATE],
        }

    def _device(self, node: str) -> str:
        return _identifier(f"{self._broker.prefix}/{node}")

    def _discovery(self, node: str, model: Model) -> dict[str, Any]:
        device = self._device(node)
        components = {
            "alarm": _problem("Alarm", "alarm"),
            "stale": _problem("Stale model", "stale"),
            "status": {
                "platform": "sensor",
                "name": "Status",
                "value_template": "{{ value_json.status }}",
            },
        }
        for index, decimals in enumerate(shown_decimals(model)):
            components[_identifier(model.channels[index])] = _sensor(model, index, decimals)
        return {
            "device": {"identifiers": [device], "name": node, "model": "pcanode"},
            "origin": {"name": "pcanode", "sw_version": version("pcanode")},
            "state_topic": self._broker.topic(node, "state"),
            "availability": [
                {"topic": self._alive},
                {"topic": self._broker.topic(node, "availability")},
            ],
            "availability_mode": "all",
            "components": {
                # Leaving one out does not remove it; giving nothing but its platform does.
                **{_identifier(name): {"platform": "sensor"} for name in self._ever_had(node)},
                **{
                    key: {**part, "unique_id": f"{device}_{key}"}
                    for key, part in components.items()
                },
            },
        }

    def _ever_had(self, node: str) -> list[str]:
        """The channels of every model that the node has run."""
        ids = {boot.model_id for boot in self._receiver.nodes[node].boots}
        models = filter(None, map(self._receiver.store.model, ids))
        return sorted({name for model in models for name in model.channels})


def _problem(name: str, key: str) -> dict[str, Any]:
    return {
        "platform": "binary_sensor",
        "name": name,
        "device_class": "problem",
        "value_template": f"{{{{ 'ON' if value_json.{key} else 'OFF' }}}}",
    }


def _sensor(model: Model, index: int, decimals: int) -> dict[str, Any]:
    name, unit = model.channels[index], model.units[index]
    unit = next((known for known in _CLASSES if is_unit(unit) and not conflict(unit, known)), unit)
    sensor = {
        "platform": "sensor",
        "name": name,
        "state_class": "measurement",
        "suggested_display_precision": decimals,
        # By identifier, so that no name becomes part of a template. None renders as unknown.
        "value_template": f"{{{{ value_json.sensors.get('{_identifier(name)}') }}}}",
        "unit_of_measurement": unit,
        "device_class": _CLASSES.get(unit),
    }
    return {key: value for key, value in sensor.items() if value not in ("", None)}


def _identifier(text: str) -> str:
    """Only the characters that discovery allows, and different for different texts."""
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return f"{re.sub(r'[^a-zA-Z0-9-]+', '_', text)}_{digest}"


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
