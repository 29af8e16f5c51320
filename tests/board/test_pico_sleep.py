"""A battery node on the emulated Pico. docs/emulator.md says how to give the tests one."""

import numpy as np

import pcanode
from board.rigs import frames_until, readable, samples_in, statuses_in
from pcanode import ports, profile, wire
from pcanode.profile import calibration
from pcanode.reference import reference_array

COUNTS = readable(np.rint(2048 + 30 * reference_array(0, 1000)[0]))
CHANNELS = profile.load("pico-mux16").channels
CELSIUS = calibration.readings(CHANNELS, COUNTS)
ALARM_PIN, SENSOR_PIN = 25, 6
POWER = f'[power]\nsensor_pin = {SENSOR_PIN}\nbattery = 2500\nlisten = "3 s"\n'


def deployable(folder, link='kind = "serial"'):
    """The model, and the words that deploy it with [power] and this link."""
    model = pcanode.fit(CELSIUS, channels=[channel.name for channel in CHANNELS])
    pcanode.save(model, folder / "model.py")
    text = profile.locate("pico-mux16").read_text().replace('kind = "serial"', link)
    (folder / "board.toml").write_text(text + POWER)
    return model, ("deploy", folder / "model.py", "--board", folder / "board.toml")


def test_a_deploy_tells_of_a_modem_that_does_not_answer(command, start_pico, tmp_path):
    pico = start_pico()
    _, deploy = deployable(tmp_path, 'kind = "lorawan"\nregion = "EU868"\ntx = 0\nrx = 1')
    status, said = command(*deploy, "--port", pico.port, "--rate", "10min")
    assert (status, "the modem does not answer" in said) == (1, True), said
    assert "uplinks at SF9" in said
    assert bytes.fromhex(pico.ask("uart")).startswith(b"\xff" * 4 + b"AT+MODE=LWOTAA\r\n")


def test_a_sleeping_pico_keeps_time_holds_its_alarm_and_can_be_reached(
    command, start_pico, tmp_path
):
    np.savetxt(tmp_path / "counts.csv", COUNTS, "%d", ",")
    pico = start_pico("--csv", tmp_path / "counts.csv")
    model, deploy = deployable(tmp_path)

    # Its period is longer than the watchdog's 8 s.
    status, said = command(*deploy, "--port", pico.port, "--rate", "9s")
    assert (status, "the largest drain is light sleep" in said) == (0, True), said
    pico.ask("offset", 5, -4000)  # a short circuit
    pico.ask("power")
    with ports.open_port(pico.port) as port:
        frames = frames_until(port.read, lambda frames: samples_in(frames) >= 5, 240)
    decoded = wire.Decoder(model).decode(frames)
    assert {status.restart for status in statuses_in(frames)} <= {"power on"}
    assert len({frame.boot for frame in frames}) == 1
    np.testing.assert_allclose(np.diff(decoded.block.uptime), 9000, atol=5)
    sound = np.arange(16) != 5
    misfits = np.abs(CELSIUS[:, None] - decoded.block.readings)[..., sound] / model.tolerance[sound]
    assert (misfits.max(axis=2).min(axis=0) <= 1.001).all()
    assert [(event.event, event.channel) for event in decoded.events] == [("alarm", "probe 5")]

    pico.run_for(2)
    assert 3 < pico.ask("time") - pico.ask("asleep") < 6  # it listened for 3 s
    assert (pico.ask("pin", ALARM_PIN), pico.ask("pin", SENSOR_PIN)) == (True, False)
    assert command("doctor", "--port", pico.port)[1].count("passes its self-test")
