"""A deploy of an MQTT node, through real mpremote, the Unix port and Mosquitto."""

import subprocess
from contextlib import nullcontext

import pytest

import pcanode
from monitor.rig import Rig, free_port, tool, until
from pcanode import wire
from pcanode.deploy import checks
from pcanode.deploy.facts import Facts
from pcanode.errors import UserError
from pcanode.mqtt import topics
from pcanode.profile import mqtt as node_link
from pcanode.profile import parse
from pcanode.simulation import runtimes

NAMES = [f"c{i}" for i in range(16)]


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture
def deploy(command, unix_board, model, tmp_path):
    def run(url, *options):
        (tmp_path / "zeros.py").write_text("class Zeros:\n    def read(self): return [0] * 16\n")
        (tmp_path / "board.toml").write_text(
            f'board = "unix"\nrate = 50\n[source]\nkind = "custom"\nfile = "zeros.py"\n'
            f'[channels]\nnames = {NAMES}\n[link]\nkind = "mqtt"\nname = "n1"\n'
            f'broker = "{url}"\n'
        )
        pcanode.save(model, tmp_path / "model.py")
        where = ("--board", tmp_path / "board.toml", "--port", unix_board.port)
        return command("deploy", tmp_path / "model.py", *where, *options)

    return run


def test_it_succeeds_once_a_frame_has_come_through_the_broker(deploy, rig, model):
    broker = rig.broker()
    watcher = rig.bystander(broker, "pcanode/n1/frames")
    status, said = deploy(broker.url)
    assert (status, "came through the broker" in said) == (0, True), said
    data = b"".join(topics.split_ticket(message)[1] for _, message in watcher.messages)
    assert wire.Splitter().feed(data)[0].model_id == model.model_id


def test_a_link_that_does_not_work_stops_a_deploy_and_doctor_hears_of_it(
    deploy, command, unix_board
):
    url = f"mqtt://127.0.0.1:{free_port()}"
    status, said = deploy(url)
    assert (status, "no connection to the broker" in said) == (1, True), said
    assert not list(unix_board.folder.iterdir())
    assert deploy(url, "--offline")[0] == 0
    with subprocess.Popen([*runtimes.unix().command, "main.py"], cwd=unix_board.folder) as node:
        try:
            note = unix_board.folder / "pcanode-link.txt"
            until(lambda: note.exists() and note.read_text())
        finally:
            node.kill()
    status, said = command("doctor", "--port", unix_board.port)
    assert (status, "link last failed with: 127.0.0.1" in said) == (1, True), said


def test_a_broker_with_only_tls_1_3_is_refused(rig):
    broker = rig.broker(tls=True, settings=["tls_version tlsv1.3"])
    with pytest.raises(UserError, match=r"only TLS 1\.2"):
        node_link.check(node_link.parse({"broker": broker.url, "ca": str(broker.ca)}))


@pytest.mark.parametrize("which", ["ca", "server"])
def test_an_ed25519_certificate_is_refused(rig, which):
    broker = rig.broker(tls=True)
    made = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=other"]
    made += ["-keyout", f"{which}.key", "-out", f"{which}.pem"]
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    broker.stop()
    tool("openssl", *made, *(signed if which == "server" else []), folder=broker.folder)
    broker.start()
    with pytest.raises(UserError, match="uses Ed25519"):
        node_link.check(node_link.parse({"broker": broker.url, "ca": str(broker.ca)}))


@pytest.mark.parametrize(
    ("version", "queue", "refusal"),
    [(27, 1 << 16, None), (26, 1 << 14, "flash 1.27"), (29, 1 << 22, "4.19 MB does not fit")],
)
def test_what_a_pico_w_cannot_run_is_refused(version, queue, refusal):
    source = {"kind": "adc", "adc_pins": [26, 27]}
    link = {"kind": "mqtt", "broker": "mqtt://127.0.0.1", "queue_bytes": queue}
    values = {"board": "pico-w", "rate": 1, "source": source, "channels": {"names": ["a", "b"]}}
    board = dict.fromkeys(Facts.__dataclass_fields__) | {"wifi": True, "heap_bytes": 200_000}
    board |= {"machine": "Raspberry Pi Pico W with RP2040", "version": (1, version, 0)}
    with pytest.raises(UserError, match=refusal) if refusal else nullcontext():
        checks.require_fit(Facts(**board), parse(values | {"link": link}, "test"), force=False)
