"""Every board's node compiles for its processor, and `build` writes one as source."""

import json
from pathlib import Path

import pytest

import pcanode
from alarms.scenes import drifting_array
from pcanode import profile
from pcanode.deploy import synthetic
from pcanode.deploy.build import write_build
from pcanode.deploy.facts import Facts, Label
from pcanode.deploy.image import compiled, node_image, recorder_image
from pcanode.deploy.selftest import SelfTest
from pcanode.errors import UserError
from pcanode.profile.chips import BOARDS
from pcanode.reference import reference_array
from pcanode.simulation import runtimes

ARCHITECTURES = {
    "RP2040": ("armv6m", 4),
    "RP2350": ("armv7emsp", 7),
    "ESP32": ("xtensawin", 10),
    "ESP32S3": ("xtensawin", 10),
    "ESP32C3": ("rv32imc", 11),
}
EXAMPLES = Path(__file__).parents[2] / "examples"


def model_for(wiring):
    names = [channel.name for channel in wiring.channels]
    return pcanode.fit(reference_array(0, 300)[0][:, : len(names)], channels=names)


def assert_compiles(sources, board):
    architecture, number = ARCHITECTURES[board.chip]
    assert compiled(sources, architecture)["node/frames/writer.mpy"][2] >> 2 & 15 == number


@pytest.mark.parametrize("name", [*profile.shipped(), *map(str, EXAMPLES.glob("*.toml"))])
def test_each_profiles_node_and_recorder_compile(name):
    wiring = profile.load(name)
    node = node_image(wiring, model_for(wiring), "fixed")
    assert_compiles(node, wiring.board)
    recorder = recorder_image(wiring)
    assert_compiles(recorder, wiring.board)


@pytest.mark.parametrize("board", ["pico-w", "esp32", "esp32-c3"])
def test_mqtt_compiles_for_each_architecture(board, monkeypatch):
    monkeypatch.setenv("PCANODE_WIFI_SSID", "test")
    link = {"kind": "mqtt", "broker": "mqtt://127.0.0.1"}
    source = {"kind": "adc", "adc_pins": BOARDS[board].adc[:2]}
    values = {"board": board, "rate": 1, "source": source, "channels": {"names": "a,b"}}
    wiring = profile.parse(values | {"link": link}, "test")
    assert_compiles(node_image(wiring, model_for(wiring), "ulab"), wiring.board)


def test_the_recorder_of_a_battery_node_powers_its_sensors_and_stays_awake():
    files = recorder_image(profile.load("esp32-lorawan"))
    assert "SwitchedSource(" in files["settings.py"] and "listen_ms" not in files["settings.py"]
    assert not [path for path in files if "sleep" in path]


def test_a_new_model_changes_data_and_no_code():
    wiring = profile.load("pico-mux16")
    names = [channel.name for channel in wiring.channels]
    tables = reference_array(0, 1000)[0], drifting_array(0, 2000, channels=16)[0][:, :9]
    models = [pcanode.fit(table, channels=names[: table.shape[1]]) for table in tables]
    first, second = (node_image(wiring, model, "fixed", accelerate=False) for model in models)
    assert first.keys() == second.keys()
    assert [path for path in first if first[path] != second[path]] == ["model.py"]


def test_text_in_a_setting_stays_text():
    names = ["'); raise SystemExit # \u00e9", '"""\\']
    source = {"kind": "adc", "adc_pins": [26, 27]}
    values = {"board": "pico", "rate": 1, "source": source, "channels": {"names": names}}
    text = recorder_image(profile.parse(values, "a\nraise SystemExit"))["settings.py"]
    script = "import json, settings\nprint(json.dumps([row[0] for row in settings.CHANNELS]))"
    files = {"settings.py": text}
    assert json.loads(runtimes.unix().run(files, script)) == names


@pytest.mark.parametrize(
    ("part", "index", "message"),
    [("readings", 3, "calibrated"), ("scores", 1, "scores or Q"), ("frames", -9, "frames")],
)
def test_the_self_test_passes_a_right_answer_and_catches_a_wrong_one(model, part, index, message):
    wiring, runtime = synthetic.multiplexed(BOARDS["unix"], model), runtimes.unix()
    image = node_image(wiring, model, "fixed")
    test = SelfTest(wiring, model, "fixed")
    module, call = test.call
    script = f"import json\nfrom {module} import *\nprint(json.dumps({call}))"
    answer = json.loads(runtime.run(image, script))
    test.check(answer)
    if part != "frames":
        answer[part][0][index] += 1000
    else:
        answer["frames"] = answer["frames"][: 2 * index]
    with pytest.raises(UserError, match=message):
        test.check(answer)


def test_the_self_test_passes_a_node_without_the_accelerator(model):
    wiring = synthetic.multiplexed(BOARDS["unix"], model)
    test = SelfTest(wiring, model, "fixed", accelerate=False)
    module, call = test.call
    script = f"import json\nfrom {module} import *\nprint(json.dumps({call}))"
    answer = json.loads(runtimes.unix().run(node_image(wiring, model, "fixed", False), script))
    assert test.check(answer) >= 0
    with pytest.raises(UserError, match="differ from the same code"):
        SelfTest(wiring, model, "fixed", accelerate=True).check(answer)


def test_build_writes_a_manifest_and_never_replaces_a_users_folder(command, tmp_path):
    model = model_for(profile.load("pico-mux16"))
    pcanode.save(model, tmp_path / "model.py")
    words = ("build", tmp_path / "model.py", "--board", "pico-mux16", "-o")
    for _ in range(2):
        assert command(*words, tmp_path / "node")[0] == 0
    assert (tmp_path / "node" / "model.py").read_text() == (tmp_path / "model.py").read_text()
    assert len((tmp_path / "node" / "settings.py").read_text().splitlines()) < 115
    assert Label.read((tmp_path / "node" / "main.py").read_text()).model == f"{model.model_id:08x}"
    status, said = command(*words, tmp_path)
    assert (status, "holds other files" in said) == (1, True)


@pytest.mark.parametrize("own", ["notes.txt", "node/mine.py", "settings.py", "user_source.py"])
def test_a_second_build_keeps_the_users_files_and_drops_its_own_old_ones(tmp_path, own):
    wiring, other = profile.load("pico"), profile.load(EXAMPLES / "own_source.toml")
    write_build(model_for(wiring), wiring, tmp_path)
    (tmp_path / own).write_text("mine")
    if own in ("settings.py", "user_source.py"):
        with pytest.raises(UserError, match="your own changes"):
            write_build(model_for(other), other, tmp_path)
    else:
        write_build(model_for(other), other, tmp_path)
        assert not (tmp_path / "node/sources/analog_rp2040.py").exists()
    assert (tmp_path / own).read_text() == "mine"


def test_the_manifest_stops_a_build_that_would_misalign_rp2040_code(tmp_path, monkeypatch):
    wiring = profile.load("pico")
    write_build(model_for(wiring), wiring, tmp_path / "node")
    manifest, frozen = (tmp_path / "node" / "manifest.py").read_text(), []
    monkeypatch.setattr("sys.argv", [str(tmp_path / "makemanifest.py")])
    (tmp_path / "mpy-tool.py").write_text("aligned (2)")
    with pytest.raises(SystemExit, match="first change"):
        exec(manifest, {})
    (tmp_path / "mpy-tool.py").write_text("aligned (4)")
    exec(manifest, {"include": str, "freeze": lambda _, paths: frozen.extend(paths)})
    assert {"model.py", "settings.py", "node/pca.py"} <= set(frozen)
    assert "main.py" not in frozen


def test_a_link_too_slow_for_the_rate_is_refused_before_the_board_is_touched(command, tmp_path):
    text = profile.locate("pico-mux16").read_text().replace('"10 Hz"', "500")
    uart = 'kind = "uart"\ntx = 0\nrx = 1\nbaud = 9600'
    (tmp_path / "slow.toml").write_text(text.replace('kind = "serial"', uart))
    pcanode.save(model_for(profile.load("pico-mux16")), tmp_path / "model.py")
    where = ("--board", tmp_path / "slow.toml", "--port", tmp_path / "no-port")
    assert "its link carries 960;" in command("deploy", tmp_path / "model.py", *where)[1]


def test_the_label_of_a_deployed_main_keeps_its_format():
    values = '"slot": 1, "model": "0badcafe", "engine": "ulab", "profile": "a", "crc": 3421780262'
    main = f'# pcanode {{{values}, "format": 1}}\n123456789'
    assert Label.read(main) == Label(1, "0badcafe", "ulab", "a")
    assert Label(1, "0badcafe", "ulab", "a").on("123456789") == main
    assert not any(map(Label.read, ["", "[]", "# pcanode notes", "import pcanode"]))


@pytest.mark.parametrize(
    ("machine", "board"),
    [
        ("Raspberry Pi Pico W with RP2040", "pico"),
        ("Raspberry Pi Pico2 with RP2350-RISCV", "pico-2"),
        ("Generic ESP32 module with ESP32-D2WD", "esp32"),
        ("Generic ESP32S3 module with ESP32S3", "esp32-s3"),
        ("Some board with ESP32-C3", "esp32-c3"),
        ("Some board with ESP32-S2", None),
        ("ESP32C6 module with ESP32C6", None),
    ],
)
def test_the_chip_is_read_from_the_boards_name(machine, board):
    known = {"platform": "any", "machine": machine, "version": (1, 28)}
    facts = Facts(**dict.fromkeys(Facts.__dataclass_fields__) | known)
    if board:
        assert facts.board.name == board
    else:
        with pytest.raises(UserError, match="not supported"):
            facts.require_supported()
