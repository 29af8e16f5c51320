"""Passwords and certificates: where they come from, and what a wrong one says."""

import subprocess
from pathlib import Path

import pytest

from monitor.rig import free_port, make_certificates, until
from pcanode.cli import main
from pcanode.errors import UserError
from pcanode.mqtt import secrets
from pcanode.profile import mqtt as node_link

PASSWORD = "s3cret \"'\\ü"


@pytest.fixture
def broker(rig, monkeypatch):
    monkeypatch.setenv("PCANODE_MQTT_USERNAME", "sensors")
    monkeypatch.setenv("PCANODE_MQTT_PASSWORD", PASSWORD)
    return rig.broker(tls=True, login=("sensors", PASSWORD))


def test_the_right_login_works_and_is_written_nowhere(rig, broker, model, model_path, healthy):
    monitor = rig.monitor(model_path, *broker.options)
    node = rig.node(broker, model, healthy)
    until(monitor.stored)
    assert node_link.check(node_link.parse({"broker": broker.url, "ca": str(broker.ca)})) is None
    assert monitor.stop() == 0
    assert not any(b"s3cret" in path.read_bytes() for path in monitor.folder.iterdir())
    assert "s3cret" not in node.output + repr(secrets.load())


def test_a_wrong_password(rig, broker, model, healthy, monkeypatch, capsys):
    monkeypatch.setenv("PCANODE_MQTT_PASSWORD", "mistaken")
    node = rig.node(broker, model, healthy)
    node.says("login refused: check PCANODE_MQTT_USERNAME")
    node.take(200)
    assert main(["monitor", *broker.options]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "refused the login" in line
    assert "mistaken" not in line + node.output
    with pytest.raises(UserError, match="refused the login"):
        node_link.check(node_link.parse({"broker": broker.url, "ca": str(broker.ca)}))


@pytest.mark.parametrize("fault", ["another authority", "another name"])
def test_a_wrong_certificate(rig, broker, model, healthy, tmp_path, capsys, fault):
    if fault == "another authority":
        broker.ca = make_certificates(tmp_path, "stranger")
    else:
        broker.url = broker.url.replace("127.0.0.1", "localhost")
    rig.node(broker, model, healthy).says("certificate refused")
    assert main(["monitor", *broker.options]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "is not trusted" in line
    assert "New client connected" not in broker.output  # so the password never left


def test_a_broker_that_is_not_there(capsys):
    url = f"mqtt://127.0.0.1:{free_port()}"
    assert main(["monitor", "--broker", url]) == 1
    assert "cannot reach" in capsys.readouterr().err
    assert "untried" in node_link.check(node_link.parse({"broker": url}))


def test_the_environment_wins_over_the_file(monkeypatch):
    Path("secrets.toml").write_text('\ufeffwifi_ssid = "a"\r\nPCANODE_WIFI_PASSWORD = "b"\r\n')
    monkeypatch.setenv("PCANODE_WIFI_SSID", "c")
    assert secrets.load() == secrets.Secrets("c", "b")


@pytest.mark.parametrize("text", ["mqtt_password = s3cret", 's3cret = ""', "wifi_password = 1234"])
def test_a_faulty_file_is_named_but_not_quoted(text):
    Path("secrets.toml").write_text(text)
    with pytest.raises(UserError, match=r"secrets\.toml") as caught:
        secrets.load()
    assert text.split()[-1] not in str(caught.value) and "s3cret" not in str(caught.value)


def test_a_file_that_git_would_commit_is_refused():
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "config", "core.excludesFile", "none"], check=True)
    Path("secrets.toml").write_text('wifi_ssid = "a"')
    with pytest.raises(UserError, match="gitignore"):
        secrets.load()
    Path(".gitignore").write_text("secrets.toml")
    assert secrets.load().wifi_ssid == "a"


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ({"broker": ""}, "name your broker"),
        ({"broker": "127.0.0.1"}, "mqtts://HOST"),
        ({"broker": "mqtt://127.0.0.1:99999"}, "mqtts://HOST"),
        ({"broker": "mqtt://me:s3cret@127.0.0.1"}, "keep the login out"),
        ({"broker": "mqtts://127.0.0.1"}, "add ca ="),
        ({"broker": "mqtts://127.0.0.1", "ca": "none.pem"}, "cannot read the certificate"),
        ({"ca": "ca.pem"}, "is for TLS"),
        ({"password": "s3cret"}, "out of the profile"),
        ({"nmae": "a"}, "did you mean name"),
        ({"name": "a/#"}, "cannot name a node"),
        ({"topic": "$SYS/+"}, "cannot be the topic"),
        ({"queue_bytes": 5000}, "power of two"),
        ({"queue_bytes": "lots"}, "must be a number"),
        ({}, "PCANODE_WIFI_SSID"),
    ],
)
def test_a_mistake_in_the_profile_names_its_fix(monkeypatch, table, advice):
    monkeypatch.setenv("PCANODE_WIFI_SSID", "home" if table else "")
    with pytest.raises(UserError, match=advice) as caught:
        node_link.config(node_link.parse({"broker": "mqtt://127.0.0.1", **table}), 1)
    assert "s3cret" not in str(caught.value)
