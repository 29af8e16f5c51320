"""Each driver under MicroPython, from a profile to readings, against models of its chips."""

import json
from pathlib import Path

import numpy as np
import pytest

from pcanode import profile
from pcanode.deploy.image import recorder_image
from pcanode.deploy.selftest import Look
from pcanode.simulation import runtimes

MODELS = {path.name: path.read_text() for path in (Path(__file__).parent / "on_node").glob("*.py")}
NAN = np.nan


def look(board, source, count, wiring, folder=Path(), **calibration):
    names = [f"c{i}" for i in range(count)]
    channels = {"names": names, **calibration}
    values = {"board": board, "period": 10, "source": source, "channels": channels}
    read = profile.parse(values, "test", folder)
    runtime, port = runtimes.unix(), "esp32" if read.board.is_esp32 else "rp2"
    files = recorder_image(read)
    script = (
        f"import json, onewire\nfrom machine import *\nport[0] = {port!r}\n{wiring}\n"
        "from service.sensors import look\nprint(json.dumps(look()))"
    )
    return Look.from_answer(read, json.loads(runtime.run({**files, **MODELS}, script)))


@pytest.mark.parametrize(("board", "pins"), [("pico-2", [26, 27]), ("esp32", [34, 35])])
def test_two_multiplexers_give_each_input_to_its_channel(board, pins):
    volts = np.linspace(0.2, 2.4, 32).tolist()
    inputs = [31, 0, 1, 2, 7, 8, 15, 16, 21]
    source = {"kind": "mux", "adc_pins": pins, "select_pins": [12, 13, 14, 15], "inputs": inputs}
    wiring = "\n".join(
        f"devices[{pin}] = Multiplexer([12, 13, 14, 15], {volts[16 * n : 16 * n + 16]}, 300)"
        for n, pin in enumerate(pins)
    )
    seen = look(board, source | {"oversample": 64, "settle_us": 300}, len(inputs), wiring)
    np.testing.assert_allclose(seen.readings, np.array(volts)[inputs], atol=0.0011)


@pytest.mark.parametrize(
    ("board", "pins", "volts", "reasons"),
    [
        ("esp32", [25, 32, 33, 34, 35], [None, 0.05, 2.6, 3.3, 1.5], "UNDER UNDER OVER OVER"),
        ("pico-2", [26, 27, 28], [3.3, 3.6, 1.5], "OVER OVER"),
    ],
)
def test_a_voltage_that_the_converter_cannot_tell_is_missing(board, pins, volts, reasons):
    wiring = "\n".join(f"devices[{p}] = lambda: {v}" for p, v in zip(pins, volts, strict=True))
    seen = look(board, {"kind": "adc", "adc_pins": pins, "oversample": 4}, len(pins), wiring)
    assert [why.name for why in seen.silent.values()] == reasons.split()
    assert seen.readings[-1] == pytest.approx(1.5, abs=0.001)


@pytest.mark.parametrize(
    ("wired_to", "reasons"), [("ground", "SHORTED OPEN"), ("supply", "OPEN SHORTED")]
)
def test_an_open_thermistor_is_told_from_a_shorted_one(wired_to, reasons):
    ntc = {"r25": 1e4, "beta": 3950, "resistor": 1e4, "wired_to": wired_to}
    wiring = "devices[26] = lambda: 0\ndevices[27] = lambda: 3.3"
    seen = look("pico-2", {"kind": "adc", "adc_pins": [26, 27]}, 2, wiring, ntc=ntc)
    assert [why.name for why in seen.silent.values()] == reasons.split()


@pytest.mark.parametrize("board", ["pico", "esp32-c3"])
def test_ads1115_is_signed_and_missing_when_clipped_absent_hung_or_reset(board):
    source = {"kind": "ads1115", "sda": 4, "scl": 5, "addresses": [0x48, 0x49, 0x4A, 0x4B]}
    wiring = (
        "devices[0x48] = ADS1115([1.0, -0.01, 3.0, 0.5])\n"
        "devices[0x49] = ADS1115([1] * 4, 'hangs')\n"
        "devices[0x4B] = ADS1115([1] * 4, 'browns out')"
    )
    seen = look(board, source | {"full_scale": 2.048, "data_rate": 250}, 16, wiring)
    np.testing.assert_allclose(seen.readings, [1, -0.01, NAN, 0.5, *[NAN] * 12], atol=1e-4)
    assert "[0x48, 0x49, 0x4B]" in seen.survey


@pytest.mark.parametrize("second", ["", "devices[20] = MCP3208([1] * 8, powered=False)"])
def test_mcp3208_reads_from_0_v_and_an_absent_or_unpowered_one_is_missing(second):
    source = {"kind": "mcp3208", "sck": 18, "mosi": 19, "miso": 16, "cs_pins": [17, 20]}
    volts = np.linspace(0, 3.298, 8).tolist()
    seen = look("pico", source | {"oversample": 3}, 16, f"devices[17] = MCP3208({volts})\n{second}")
    np.testing.assert_allclose(seen.readings, [*volts, *[NAN] * 8], atol=0.001)


def probe_id(serial):
    scope = {}
    exec(MODELS["onewire.py"], scope)
    rom = b"\x28" + serial.to_bytes(6, "little")
    return (rom + bytes([scope["crc8"](rom)])).hex()


def test_ds18b20_keeps_its_order_and_never_passes_on_a_failure():
    ids = [probe_id(serial) for serial in (7, 3, 900, 1, 2, 5, 8, 4)]
    probes = [(21.5,), (-10.125,), (85,), (20, "browns out"), (20, "noisy"), (20.5, None, 9)]
    probes.append((19, "slow"))
    wiring = "\n".join(
        f"onewire.probes.insert(0, onewire.DS18B20({rom!r}, *{probe}))"
        for rom, probe in zip(ids, probes, strict=False)
    )
    seen = look("pico", {"kind": "ds18b20", "pin": 22, "ids": ids}, 8, wiring)
    np.testing.assert_array_equal(seen.readings, [21.5, -10.125, 85, NAN, NAN, 20.5, 19, NAN])
    assert seen.survey.endswith(json.dumps(sorted(ids[:7])))


@pytest.mark.parametrize("wiring", ["", "onewire.shorted.append(1)"])
def test_an_empty_or_shorted_wire_is_missing(wiring):
    source = {"kind": "ds18b20", "pin": 22, "ids": [probe_id(1), probe_id(2)]}
    assert np.isnan(look("pico", source, 2, wiring).readings).all()


@pytest.mark.parametrize(
    ("body", "readings", "survey"),
    [
        ("return 1.25, None, float('nan')", [1.25, NAN, NAN], ""),
        ("return -3, 1e9, float('inf')", [-3, NAN, NAN], "coarser resolution"),
        ("return 1, 2", [NAN] * 3, "IndexError"),
        ("raise Exception('CRC error')", [NAN] * 3, "CRC error"),
    ],
)
def test_a_users_class_fails_as_missing_and_says_why(tmp_path, body, readings, survey):
    (tmp_path / "mine.py").write_text(f"class Mine:\n    def read(self):\n        {body}\n")
    seen = look("pico", {"kind": "custom", "file": "mine.py"}, 3, "", tmp_path)
    np.testing.assert_allclose(seen.readings, readings)
    assert survey in seen.survey
