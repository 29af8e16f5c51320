"""The node's RAM on the official ESP32 image. docs/boards.md says how to give the tests one."""

import os
import subprocess
import sys
import tomllib
from hashlib import sha256
from pathlib import Path

import pytest

import pcanode
from alarms.scenes import drifting_array
from arrays import mixed_array
from board.esp32 import EmulatedEsp32
from monitor.rig import make_certificates
from pcanode import profile
from pcanode.deploy.bundle import with_bundle
from pcanode.deploy.image import compiled, node_image
from pcanode.updates import keys
from pcanode.updates.packing import pack

ARRAYS = {
    "steady": lambda channel_count: 20 + mixed_array(0, 2000, channel_count, 3),
    "drifting": lambda channel_count: drifting_array(0, 3000, channels=channel_count)[0],
}
BUILD_NODE = """
import sys
sys.path.insert(0, "pcanode/0")
import esp32, {modules}
node = main.Node()
{script}
print(sum(region[1] for region in esp32.idf_heap_info(esp32.HEAP_DATA)))
"""
# The longest message, whose signature is wrong, and the first of a monitor.
HANDLE_MESSAGES = """
for message in (bytes(1024), b"H1234"):
    node.updates.handle_message(message)
assert node.link.has_unsent_frames()
"""
MQTT = {"kind": "mqtt", "broker": "mqtt://127.0.0.1"}


@pytest.fixture
def start_esp32(tmp_path, monkeypatch):
    qemu, image = (os.environ.get(f"PCANODE_ESP32_{name}") for name in ("QEMU", "IMAGE"))
    if not (qemu and image):
        pytest.skip("needs PCANODE_ESP32_QEMU and PCANODE_ESP32_IMAGE; see docs/boards.md")
    monkeypatch.setenv("PCANODE_WIFI_SSID", "test")
    boards = []

    def start(files):
        boards.append(EmulatedEsp32(qemu, Path(image), tmp_path, files))
        return boards[0].port

    yield start
    for board in boards:
        board.close()


def load_profile(name, channel_count, **changes):
    values = tomllib.loads(profile.locate(name).read_text()) | changes
    values["source"]["adc_pins"] = [34, 36][: channel_count // 16]
    values["channels"]["names"] = [f"probe {index}" for index in range(channel_count)]
    return profile.parse(values, name)


def measure_free_bytes(start_esp32, wiring, array, script="", is_received=False):
    """Build the node as its main.py does, and return the free bytes of ESP-IDF's heap."""
    names = [channel.name for channel in wiring.channels]
    model = pcanode.fit(ARRAYS[array](len(names)), channels=names)
    updates = keys.for_deploy(wiring)
    image = node_image(wiring, model, "fixed", updates=updates)
    modules = with_bundle(compiled(image, "xtensawin"))
    files = {f"pcanode/0/{path}": content for path, content in modules.items()}
    if is_received:
        packed = pack(model, learns=False)
        files["pcanode-model.try"] = updates["salt"] + sha256(packed).digest() + packed
        del files["pcanode/0/model.mpy"]
    port = start_esp32(files)
    script = BUILD_NODE.format(modules="bundle, " * ("bundle.py" in image) + "main", script=script)
    command = [sys.executable, "-m", "mpremote", "connect", f"port:{port}", "exec", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    free_bytes = int(result.stdout)
    print(f"{free_bytes} bytes free")
    return free_bytes


@pytest.mark.parametrize("array", ARRAYS)
def test_an_mqtt_node_of_16_channels_leaves_30_kb_to_wifi(start_esp32, array):
    wiring = load_profile("esp32-mux16", 16, link=MQTT)
    assert measure_free_bytes(start_esp32, wiring, array, HANDLE_MESSAGES) >= 30_000


def test_it_leaves_as_much_after_a_restart_with_a_model_from_the_link(start_esp32):
    wiring = load_profile("esp32-mux16", 16, link=MQTT)
    assert measure_free_bytes(start_esp32, wiring, "drifting", is_received=True) >= 30_000


@pytest.mark.parametrize("array", ARRAYS)
@pytest.mark.parametrize("channel_count", [16, 32])
def test_the_lorawan_node_loads(start_esp32, array, channel_count):
    assert measure_free_bytes(start_esp32, load_profile("esp32-lorawan", channel_count), array) > 0


@pytest.mark.parametrize(
    ("scheme", "expected_status", "expected_text"),
    [("mqtt", 0, "kB of RAM to Wi-Fi"), ("mqtts", 1, "TLS does not fit beside the node")],
)
def test_an_offline_deploy_switches_only_if_the_connection_fits(
    start_esp32, command, model, tmp_path, scheme, expected_status, expected_text
):
    port = start_esp32({})
    pcanode.save(model, tmp_path / "model.py")
    (tmp_path / "zeros.py").write_text("class Zeros:\n    def read(self): return [0] * 16\n")
    ca = f'ca = "{make_certificates(tmp_path, "ca")}"' if scheme == "mqtts" else ""
    (tmp_path / "board.toml").write_text(
        'board = "esp32"\nrate = 1\n[source]\nkind = "custom"\nfile = "zeros.py"\n'
        f"[channels]\nnames = {list(model.channels)}\n"
        f'[link]\nkind = "mqtt"\nbroker = "{scheme}://127.0.0.1"\n{ca}\n'
    )
    options = "--board", tmp_path / "board.toml", "--port", port, "--offline"
    status, output = command("deploy", tmp_path / "model.py", *options)
    print(output)
    assert (status, expected_text in output) == (expected_status, True)
    assert ("Deployed" in output) == (scheme == "mqtt")
