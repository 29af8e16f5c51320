"""The rules here are those of Home Assistant's MQTT integration page, "Device discovery"."""

import json
import re
from dataclasses import replace

from jinja2 import Environment

from monitor.playback import Life
from monitor.rig import until
from pcanode import save


def test_discovery_state_events_and_availability(rig, model, model_path, faulty, frames):
    broker = rig.broker()
    assistant = rig.bystander(broker, "homeassistant/#", "pcanode/#")
    monitor = rig.monitor(model_path, *broker.options, "--home-assistant")
    assistant.publish("pcanode/kühl.1/frames", b"".join(frame.raw for frame in frames))

    topic, payload = until(lambda: [m for m in assistant.messages if "config" in m[0]])[0]
    assert re.fullmatch(r"homeassistant/device/[a-zA-Z0-9_-]+/config", topic)
    config = json.loads(payload)
    assert config["device"]["name"] == "kühl.1" and config["device"]["identifiers"]
    assert config["origin"]["name"] == "pcanode"
    components = config["components"].values()
    assert len({component["unique_id"] for component in components}) == 16 + 3
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", key) for key in config["components"])
    assert {component["platform"] for component in components} == {"sensor", "binary_sensor"}

    state = json.loads(until(lambda: assistant.heard(config["state_topic"]))[-1])
    shown = {
        c["name"]: Environment().from_string(c["value_template"]).render(value_json=state)
        for c in components
    }
    assert (shown["Alarm"], shown["Stale model"]) == ("ON", "OFF")
    assert shown["Status"] == "<b>c0</b> gives no reading"
    assert shown["<b>c0</b>"] == "None"  # which Home Assistant shows as unknown
    assert abs(float(shown["c5"]) - faulty[-1, 5]) <= model.tolerance[5]
    probe = next(component for component in components if component["name"] == "c5")
    assert (probe["device_class"], probe["unit_of_measurement"]) == ("temperature", "°C")

    events = [json.loads(event)["event"] for event in assistant.heard("pcanode/kühl.1/events")]
    assert events == ["alarm", "clear", "alarm"]

    def available(client):
        return [client.heard(source["topic"])[-1:] for source in config["availability"]]

    until(lambda: available(assistant) == [[b"online"], [b"online"]])
    broker.kill()
    broker.start()
    restarted = rig.bystander(broker, "homeassistant/#", "pcanode/#")
    until(lambda: restarted.heard(topic) and available(restarted) == [[b"online"], [b"online"]])
    monitor.kill()
    until(lambda: available(restarted)[0] == [b"offline"])


def test_a_refit_removes_the_sensors_that_it_drops_and_the_others_keep_their_channels(rig, model):
    spellings = ("C", "Celsius", "deg C", "℃", "F", "kelvin", "mV", "%")
    refitted = replace(model, channels=(*model.channels[1:], "new"), units=spellings * 2)
    for name, each in {"a.py": model, "b.py": refitted}.items():
        save(each, rig.folder / name)
    broker = rig.broker()
    assistant = rig.bystander(broker, "homeassistant/#", "pcanode/n1/state")
    monitor = rig.monitor(rig.folder, *broker.options, "--home-assistant")

    def run(each):
        assistant.messages.clear()
        life = Life(each)
        assistant.publish("pcanode/n1/frames", next(life.until(life.time(6)))[1])
        states = until(lambda: assistant.heard("pcanode/n1/state"))
        configs = [payload for topic, payload in assistant.messages if "config" in topic]
        return json.loads(configs[-1])["components"], json.loads(states[-1])

    before, _ = run(model)
    monitor.stop()
    monitor.start()
    until(lambda: len(assistant.heard("pcanode/n1/state")) > 1)
    after, state = run(refitted)
    for key, old in before.items():
        shown = Environment().from_string(old["value_template"]).render(value_json=state)
        if old["name"] == "<b>c0</b>":
            assert (after[key], shown) == ({"platform": "sensor"}, "None")
        elif old["name"] in refitted.channels:
            assert float(shown) == state["readings"][refitted.channels.index(old["name"])]
    named = {component.get("name"): component for component in after.values()}
    kinds = [named[name] for name in refitted.channels[:8]]
    assert [kind["unit_of_measurement"] for kind in kinds] == [*["°C"] * 4, "°F", "K", "mV", "%"]
    assert [kind.get("device_class") for kind in kinds] == ["temperature"] * 6 + [None] * 2
