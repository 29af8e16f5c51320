"""The link on a board with Wi-Fi: real MicroPython, TLS and broker, and a model of the radio."""

from pathlib import Path

from monitor.rig import until

BOARD = """
import os, sys

class network:
    STA_IF, STAT_NO_AP_FOUND = 0, -2

    class WLAN:
        def __init__(self, interface):
            self.login = None
        def active(self, on):
            pass
        def disconnect(self):
            self.login = None
        def connect(self, ssid, password):
            print("joining")
            self.login = ssid, password
        def isconnected(self):
            return self.login == ("home", "s3cret") and "router" in os.listdir()

class ntptime:
    def settime():
        print("asked", ntptime.host)
        raise OSError(110)

class machine:
    unique_id = lambda: b"\\xe6\\x61"

    class RTC:
        def datetime(self, moment):
            print("clock", moment)

sys.modules.update(network=network, ntptime=ntptime, machine=machine)
"""


def test_it_samples_without_wifi_then_joins_sets_its_clock_and_catches_up(
    rig, model, model_path, healthy
):
    broker = rig.broker(tls=True)
    monitor = rig.monitor(model_path, *broker.options)
    wifi = {"ssid": "home", "password": "s3cret", "time_server": "127.0.0.1"}
    board = {"name": "", "wifi": wifi | {"deployed": (2999, 1, 2, 3, 4, 5)}}
    node = rig.node(broker, model, healthy, mqtt=board, prelude=BOARD)
    node.says("joining")
    node.take(500)
    assert monitor.stored("e661") == 0
    Path(node.folder, "router").touch()
    until(lambda: monitor.stored("e661"))
    assert node.finish()["samples"] == monitor.stored("e661")
    assert "clock (2999, 1, 2, 0, 3, 4, 5, 0)" in node.output
    assert "asked 127.0.0.1" in node.output
