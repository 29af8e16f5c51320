"""Real parts on loopback: Mosquitto, the firmware under MicroPython, and `pcanode monitor`."""

import getpass
import itertools
import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from overflow import model_files
from pcanode import firmware, wire
from pcanode.monitor.store import open_store
from pcanode.profile import mqtt as node_link
from pcanode.simulation import runtimes

NODE_SCRIPT = Path(__file__).with_name("paced_node.py")


def until(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def tool(name, *arguments, folder):
    """Run a program that comes with Mosquitto."""
    program = runtimes.conda_program("mosquitto").parents[1] / "bin" / name
    subprocess.run([program, *arguments], cwd=folder, check=True, capture_output=True)


def make_certificates(folder, name="ca"):
    """An authority `name`.pem, and server.pem for 127.0.0.1 signed by it."""
    key = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    authority = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    server = ["-subj", "/CN=broker", "-keyout", "server.key", "-out", "server.pem"]
    signed = ["-CA", f"{name}.pem", "-CAkey", f"{name}.key"]
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:false"]
    tool("openssl", *key, *authority, folder=folder)
    tool("openssl", *key, *server, *signed, *extensions, folder=folder)
    return folder / f"{name}.pem"


class Process:
    def __init__(self, command, folder):
        folder.mkdir(exist_ok=True)
        self.command, self.folder = [str(part) for part in command], folder
        self._log = folder / "output"
        self.start()

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    @property
    def output(self):
        return self._log.read_text()

    def says(self, text):
        until(lambda: self.process.poll() is not None or text in self.output)
        assert text in self.output, self.output

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


class Mosquitto(Process):
    """With its defaults, so it keeps nothing when it is killed."""

    def __init__(self, folder, tls=False, login=None, settings=(), others=(), access=""):
        folder.mkdir()
        self.port = free_port()
        self.url = f"{'mqtts' if tls else 'mqtt'}://127.0.0.1:{self.port}"
        self.ca = make_certificates(folder) if tls else None
        lines = [f"listener {self.port} 127.0.0.1", f"user {getpass.getuser()}", *settings]
        lines += ["certfile server.pem", "keyfile server.key"] if tls else []
        lines += ["password_file passwords" if login else "allow_anonymous true"]
        if login:
            tool("mosquitto_passwd", "-c", "-b", "passwords", *login, folder=folder)
        for other in others:
            tool("mosquitto_passwd", "-b", "passwords", *other, folder=folder)
        if access:
            (folder / "access").write_text(access)
            lines.append("acl_file access")
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        super().__init__([runtimes.conda_program("mosquitto"), "-c", "mosquitto.conf"], folder)

    def start(self):
        super().start()
        self.says(" running")

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    @property
    def options(self):
        return ["--broker", self.url, *(["--ca", str(self.ca)] if self.ca else [])]


class Node(Process):
    """The firmware with its MQTT link, taking the rows of `table` round and round."""

    def __init__(self, folder, broker, model, table, name="n1", period=0.002, **changes):
        folder.mkdir()
        link = {"broker": broker.url, "name": name, "ca": str(broker.ca or "")}
        link.update(changes.get("link", {}))
        mqtt = node_link.config(node_link.parse(link), period or 1, wifi=False)
        mqtt |= changes.get("mqtt", {})
        frames = wire.framing(
            model, period=period or None, recordable=True, **changes.get("frames", {})
        )
        runtime = runtimes.unix()
        script = changes.get("prelude", "") + NODE_SCRIPT.read_text()
        files = firmware.with_imports({"main.py": script, **model_files(model)})
        files["settings.py"] = f"FRAMES = {frames}\nLINK = {mqtt}"
        files = firmware.for_x64(files) if runtime.is_x64 else files
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        model.to_grid(table).tofile(folder / "readings")
        arguments = [round(period * 1e6), changes.get("samples", 1 << 29)]
        super().__init__([*runtime.command, "main.py", *arguments], folder)

    def report(self):
        """The node's latest word on its samples, dropped, unconfirmed and late_us."""
        assert self.process.poll() in (None, 0), self.output
        lines = [line for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return json.loads(lines[-1]) if lines else {"samples": 0, "dropped": 0, "unconfirmed": 0}

    def take(self, samples):
        """Wait for that many more samples."""
        goal = self.report()["samples"] + samples
        until(lambda: self.report()["samples"] >= goal)

    def finish(self, seconds=90):
        """Stop sampling, wait for the last receipt and give the final report."""
        (self.folder / "stop").touch()
        self.process.wait(seconds)
        return self.report()


class Monitor(Process):
    def __init__(self, folder, *arguments):
        self.database = folder / "pcanode.db"
        command = [sys.executable, "-m", "pcanode", "monitor", *arguments, "--page", "0"]
        super().__init__(command, folder)

    def start(self):
        super().start()
        self.says("Receiving from")
        self.page = next(word for word in self.output.split() if word.startswith("http://"))

    def stored(self, node="n1"):
        with open_store(self.database) as store:
            return sum(boot.samples for boot in store.boots(node))


class Bystander:
    """Another client of the broker."""

    def __init__(self, broker, *subscriptions):
        self.messages = []
        subscribed = []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _c, _u, m: self.messages.append((m.topic, m.payload))
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        for topic in subscriptions:
            self.client.subscribe(topic, 1)
        until(lambda: len(subscribed) == len(subscriptions))

    def publish(self, topic, payload):
        self.client.publish(topic, payload, qos=1).wait_for_publish(30)

    def heard(self, topic):
        return [payload for name, payload in self.messages if name == topic]

    def kill(self):
        self.client.disconnect()
        self.client.loop_stop()


class Rig(ExitStack):
    """Starts parts in folders of their own, and ends them all."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._numbers = itertools.count()

    def broker(self, **options):
        return self._own(Mosquitto(self._place(), **options))

    def node(self, *arguments, **options):
        return self._own(Node(self._place(), *arguments, **options))

    def monitor(self, *arguments):
        return self._own(Monitor(self._place(), *arguments))

    def bystander(self, *arguments):
        return self._own(Bystander(*arguments))

    def _place(self):
        return self.folder / f"part{next(self._numbers)}"

    def _own(self, part):
        self.callback(part.kill)
        return part
