"""The MQTT link of a node that sleeps: real MicroPython and Mosquitto, and a model of the radio."""

import json

from monitor.rig import free_port, until
from pcanode.profile import mqtt as node_link
from pcanode.simulation import runtimes

NODE = """
import sys, time
from node import state

log = []

class network:
    STA_IF = 0
    class WLAN:
        def __init__(self, interface): pass
        def active(self, on): log.append("on" if on else "off")
        def isconnected(self): return True

sys.modules.update(network=network, ntptime=network)
import _thread
class threads:  # a board's stack is too small for a computer
    start_new_thread, stack_size = _thread.start_new_thread, id
sys.modules["_thread"] = threads
from node.links.mqtt import Link

def wake(saved=None):
    link = Link(None, **LINK, sleeps=True)
    link.on_message = lambda message: log.append(message.decode())
    link.attach(None)
    if saved:
        state.restore(link, saved)
    return link

def stay_awake(link, frame=None, samples=0):
    if frame:
        link.send(bytearray(frame), len(frame), samples)
    while link.poll():
        time.sleep_ms(5)
    print(*log, "-" if link.has_unsent_frames() else "+")
    log.clear()

STATUS, ALARM = b"\\xf9" + bytes(20), b"\\xf8" + bytes(20)
"""


def run(url, script):
    wifi = {"ssid": "", "password": "", "deployed": (), "time_server": ""}
    link = node_link.config(node_link.parse({"broker": url, "name": "n1"}), 600, wifi=False)
    output = runtimes.unix().run({}, f"LINK = {link | {'wifi': wifi}}\n{NODE}{script}")
    return [line for line in output.splitlines() if not line.startswith("pcanode:")]


def test_the_radio_is_on_only_for_a_batch_and_takes_what_waits(rig, model_path, frames):
    broker = rig.broker()
    monitor = rig.monitor(model_path, *broker.options)
    other = rig.bystander(broker, "pcanode/n1/presence")
    other.client.publish("pcanode/n1/update", b"waiting", qos=1, retain=True).wait_for_publish(30)
    batch = next(frame for frame in frames if frame.samples)
    script = f"link = wake()\nstay_awake(link, STATUS)\nstay_awake(link, {batch.raw!r}, 1)\n"
    assert run(broker.url, script + "stay_awake(link)") == ["-", "on waiting off +", "+"]
    assert until(monitor.stored) == batch.samples
    assert [json.loads(message)["online"] for _, message in other.messages] == [True]


def test_after_a_failure_it_rests_even_through_deep_sleep_but_not_for_an_alarm():
    script = (
        "link = wake()\nstay_awake(link, b'\\xf5batch', 1)\n"
        "link = wake(state.save(link))\nstay_awake(link, b'\\xf5batch', 1)\nstay_awake(link, ALARM)"
    )
    assert run(f"mqtt://127.0.0.1:{free_port()}", script) == ["on off -", "-", "on off -"]
