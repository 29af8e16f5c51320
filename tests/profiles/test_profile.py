import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pcanode
from pcanode import profile, quantities
from pcanode.cli import main
from pcanode.errors import UserError
from pcanode.profile import calibration

GOLDEN = Path(__file__).parent / "golden" / "profile_format_1.toml"
EXAMPLES = Path(__file__).parents[2] / "examples"


def edited(name, *changes):
    text = profile.locate(name).read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    return text


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "pico-mux16.toml").write_bytes(text.encode(encoding))
        return profile.load(tmp_path / "pico-mux16.toml")

    return load_text


def test_format_1_keeps_its_meaning():
    read = profile.load(GOLDEN)
    assert (read.board.name, read.period, read.engine, read.watchdog) == (
        "pico",
        30,
        "fixed",
        False,
    )
    assert (read.alarm_pin, read.alarm_high) == (15, False)
    assert read.source.settings["inputs"] == (0, 3, 5)
    assert (read.source.settings["settle_us"], read.source.settings["oversample"]) == (50, 4)
    assert read.link.framing == {"plain": True, "batch": 8, "latency": 120, "max_frame": 51}
    assert (read.link.settings["uart"], read.link.settings["baud"]) == (1, 9600)
    assert read.link.queue_bytes == 4096
    assert [channel.unit for channel in read.channels] == ["degC", "degC", "kPa"]
    # A quarter of the supply: 3,333 ohms to ground, 30,000 to the supply, and 0.75 V.
    readings = calibration.readings(read.channels, np.full((1, 3), 4096.0))
    np.testing.assert_allclose(readings[0], [51.96, 2.17 - 0.25, 160], atol=0.01)


@pytest.mark.parametrize("path", [*profile.shipped().values(), *EXAMPLES.glob("*.toml")], ids=str)
def test_shipped_profiles_and_examples_are_valid_and_versioned(path):
    assert len(profile.load(path).channels) >= 2
    assert tomllib.loads(path.read_text())["format"] == profile.FORMAT


@pytest.mark.parametrize(
    "change",
    [
        ('board = "pico"', 'Board = "PICO"'),
        ("format = 1\n", ""),
        ("format = 1", "format\N{NO-BREAK SPACE}= 1"),
        ('rate = "10 Hz"', "rate = 10"),
        ('rate = "10 Hz"', 'rate = "10hz"'),
        ('rate = "10 Hz"', 'period = "100 ms"'),
        ('rate = "10 Hz"', 'period = "0,1 s"'),
        ("alarm_pin = 25", 'alarm-pin = "GP25"'),
        ("alarm_pin = 25", '"Alarm Pin" = "GPIO 25"'),
        ("watchdog = true", 'watchdog = "Yes"'),
        ("[source]", "[Source]"),
        ('kind = "mux"', 'kind = " MUX "'),
        ("adc_pins = [26]", "adc_pin = 26"),
        ("[2, 3, 4, 5]", '"2, 3, 4, 5"'),
        ("settle_us = 10", 'settle_us = "10 µs"'),
        ("oversample = 1", "oversample = 1.0"),
        ('r25 = "10k"', 'R25 = "10 kΩ"'),
        ('resistor = "10k"', 'resistor = "10k0"'),
        ("beta = 3950", 'beta = "3950 K"'),
        ('kind = "serial"', 'kind = "USB"'),
        ('"probe 3"', '" probe 3 "'),
    ],
)
def test_other_spellings_mean_the_same(load, change):
    assert load(edited("pico-mux16", change)) == profile.load("pico-mux16")


def test_windows_line_ends_and_a_byte_order_mark_change_nothing(load):
    text = edited("pico-mux16").replace("\n", "\r\n")
    assert load(text, "utf-8-sig") == profile.load("pico-mux16")
    with pytest.raises(UserError, match="save it as UTF-8"):
        load(text, "utf-16")


MQTT = ('kind = "serial"', 'kind = "mqtt"\nbroker = "mqtt://127.0.0.1"')
UART = ('kind = "serial"', 'kind = "uart"\ntx = 0\nrx = 9')


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("pico-mux16", [("[26]", "[22]")], "22, no ADC pin on pico; use 26-28"),
        ("pico-mux16", [("[26]", "[31]")], "no free GPIO on pico"),
        ("pico-mux16", [("= 25", "= 3")], "alarm_pin has 3, and so has select_pins"),
        ("pico-mux16", [("settle_us", "setle_us")], "did you mean settle_us"),
        ("pico-mux16", [("[source]", "[sorce]")], "did you mean source"),
        ("pico-mux16", [("latency", "watchdog = false\nlatency")], "move it above the first"),
        ("pico-mux16", [('"10 Hz"', '"10 kHz"')], "cannot reach 10,000 Hz.* lower oversample"),
        ("pico-mux16", [('"10 Hz"', '"1,000 Hz"')], "two ways"),
        ("pico-mux16", [('"10 Hz"', "10 Hz")], "line 6.* straight quotes"),
        ("pico-mux16", [('"10 Hz"', "nan")], "must be a number"),
        ("pico-mux16", [('"10 Hz"', "0")], "rate must be from"),
        ("pico-mux16", [("format = 1", "format = 2")], "upgrade"),
        ("pico-mux16", [("[2, 3, 4, 5]", "[2, 3, 4]")], "8 inputs for 16 channels"),
        ("pico-mux16", [('"probe 3"', '"Probe 2"')], "twice"),
        (
            "pico-mux16",
            [("# [channel.", "[channel."), ('l."probe 5"', 'l."prob 5"')],
            "mean probe 5",
        ),
        ("pico-mux16", [("ntc =", 'unit = "degF"\nntc =')], "add the gain and offset"),
        ("pico-mux16", [('resistor = "10k"', "resistor = 1e7")], "resistor near r25"),
        ("pico-mux16", [("[link]", "[[link]]")], r"write \[link\] once"),
        ("pico-mux16", [MQTT], "needs Wi-Fi"),
        ("pico-mux16", [UART], "rx in .link. cannot be 9 on pico; use 1, 13, 17"),
        ("pico-mux16", [("latency", "max_frame = 20\nlatency")], "from 51 to"),
        ("esp32-mux16", [("[34]", "[25]"), MQTT], "ADC2, which fails with Wi-Fi; use 32-39"),
        ("esp32-mux16", [MQTT, ("latency", "latncy")], "did you mean latency"),
        ("esp32-mux16", [MQTT, ("latency", 'ca = "~no one/ca.pem"\nlatency')], "whole path"),
        ("esp32-mux16", [("[18,", "[35,")], "an input only"),
        ("esp32-c3", [('"10 Hz"', '"50 Hz"')], "raise data_rate"),
        ("esp32-c3", [("0x4B", "0x4A")], "different ones of"),
        ("esp32-c3", [("4.096", "3.3")], "must be one of 6.144"),
        ("pico-2", [("miso = 16", "miso = 8")], "use 0, 4, 16, 20"),
        ("pico-w", [('"10 s"', '"0.5 s"')], "cannot reach 2 Hz"),
        ("pico-w", [("ids = []", 'ids = ["28ff000000000000"]')], "no DS18B20's id"),
        ("pico-w", [("= 15", "= 25")], "no free GPIO on pico-w"),
    ],
)
def test_mistakes_name_their_fix(load, name, changes, message):
    with pytest.raises(UserError, match=message):
        load(edited(name, *changes))


def test_an_mqtt_link_takes_the_same_spellings(load):
    typed = ("latency", '"Time Server" = " 127.0.0.1 "\nqueue-bytes = "8 kB"\nlatency')
    link = load(edited("esp32-mux16", MQTT, typed)).link
    assert (link.mqtt.time_server, link.mqtt.queue_bytes) == ("127.0.0.1", 8192)


def test_adc2_is_allowed_without_wifi(load):
    assert load(edited("esp32-mux16", ("[34]", "[25]"))).source.settings["adc_pins"] == (25,)


def test_a_model_of_other_channels_or_units_is_refused(model):
    wiring = profile.load("pico-mux16")
    with pytest.raises(UserError, match=r"other channels: pico-mux16\.toml has no c0, c1"):
        wiring.require_channels(model)
    names = tuple(channel.name for channel in reversed(wiring.channels))
    model = replace(model, channels=names, units=("°C",) * 16, period=0.1)
    wiring.require_channels(model)
    with pytest.raises(UserError, match="probe 15 in V, but"):
        wiring.require_channels(replace(model, units=("V",) * 16))


@pytest.mark.parametrize(
    ("own_rate", "recorded", "options", "period", "said"),
    [
        (True, 0.15, [], 0.1, ""),
        (True, None, [], 0.1, ""),
        (True, 600, [], 600, "Taking the model's rate, a sample every 10 min"),
        (False, 600, [], 600, ""),
        (True, 600, ["--rate", "15min"], 900, ""),
        (True, 600, ["--rate", "630"], 1 / 630, "expect more false alarms"),
        (True, 600, ["--any-rate"], 0.1, "expect more false alarms"),
    ],
)
def test_a_node_takes_its_models_rate_unless_told_otherwise(
    model, tmp_path, capsys, own_rate, recorded, options, period, said
):
    names = tuple(channel.name for channel in profile.load("pico-mux16").channels)
    pcanode.save(replace(model, channels=names, period=recorded), tmp_path / "model.py")
    text = edited("pico-mux16", ('rate = "10 Hz"', 'rate = "10 Hz"' * own_rate))
    (tmp_path / "board.toml").write_text(text)
    words = [tmp_path / "model.py", "--board", tmp_path / "board.toml", "-o", tmp_path / "out"]
    assert main(["build", *map(str, words), *options]) == 0
    assert f"'period_ns': {round(period * 1e9)}," in (tmp_path / "out/settings.py").read_text()
    output = capsys.readouterr().out
    assert said in output if said else output.startswith("Wrote")


@pytest.mark.parametrize(
    ("period", "words"),
    [(1 / 630, "630 Hz"), (1 / 1250, "1,250 Hz"), (1, "1 Hz"), (600, "a sample every 10 min")],
)
def test_a_rate_reads_as_people_write_it(period, words):
    assert quantities.rate(period) == words


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("90", 90),
        ("90s", 90),
        ("20 min", 1200),
        ("1h30m", 5400),
        ("2 Days", 172800),
        ("1.5h", 5400),
    ],
)
def test_durations(typed, seconds):
    assert quantities.parse(typed, quantities.SECONDS) == seconds


@pytest.mark.parametrize(
    "typed", ["", "soon", "1h30", "1.2.3", "inf", "1e999", "5 Hz", "1 5", True]
)
def test_what_is_no_duration_is_refused(typed):
    with pytest.raises(UserError):
        quantities.parse(typed, quantities.SECONDS)
