"""A real or emulated board, with real mpremote. docs/emulator.md says how to give them one."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import pcanode
from board.rigs import frames_until, readable, samples_in, statuses_in
from pcanode import ports, profile, wire
from pcanode.files import FIRMWARE
from pcanode.logs import open_log
from pcanode.profile import calibration
from pcanode.reference import reference_array

COUNTS = readable(2048 + 30 * reference_array(0, 3000)[0])
CHANNELS = profile.load("pico-mux16").channels
CELSIUS = calibration.readings(CHANNELS, COUNTS)
ALARM_PIN = 25


@pytest.fixture
def pico(start_pico, tmp_path):
    np.savetxt(tmp_path / "counts.csv", COUNTS, "%d", ",")
    return start_pico("--csv", tmp_path / "counts.csv")


@pytest.fixture
def write_profile(tmp_path):
    def write(rate, link='kind = "serial"', settle_us=10):
        text = profile.locate("pico-mux16").read_text().replace('"10 Hz"', str(rate))
        text = text.replace("settle_us = 10", f"settle_us = {settle_us}")
        (tmp_path / "board.toml").write_text(text.replace('kind = "serial"', link))
        return tmp_path / "board.toml"

    return write


@pytest.fixture
def deploy(command, pico, tmp_path):
    def run(model, board, *options):
        pcanode.save(model, tmp_path / "model.py")
        where = ("--board", board, "--port", pico.port)
        return command("deploy", tmp_path / "model.py", *where, *options)

    return run


def thermistor_model(rows=slice(1000)):
    return pcanode.fit(CELSIUS[rows], channels=[channel.name for channel in CHANNELS])


def listen(pico, is_enough, seconds=120):
    with ports.open_port(pico.port) as port:
        return frames_until(port.read, is_enough, seconds)


def behind_the_multiplexer(table, played=CELSIUS):
    """The rows of the CSV that these consecutive readings came from."""
    misfits = (np.abs(np.roll(played, -n, axis=0) - table[n]).sum(axis=1) for n in range(4))
    first = sum(misfits).argmin()
    return played[(first + np.arange(len(table))) % len(played)]


def assert_within_tolerance(model, readings, played=CELSIUS):
    errors = np.abs(readings - behind_the_multiplexer(readings, played))
    assert (errors <= 1.001 * model.tolerance).all()


@contextmanager
def run_monitor(pico, model_file, timeout=600):
    """Gives the lines that `pcanode monitor` prints."""
    words = [sys.executable, "-u", "-m", "pcanode", "monitor", model_file, "--port", pico.port]
    with subprocess.Popen(
        [*words, "--no-page"], cwd=model_file.parent, stdout=subprocess.PIPE, text=True
    ) as monitor:
        deadline = threading.Timer(timeout, monitor.kill)
        deadline.start()
        try:
            yield monitor.stdout
        finally:
            deadline.cancel()
            monitor.terminate()


@pytest.fixture
def lake_counts(shared_data):
    lake = np.vstack(list(open_log(shared_data / "arrays" / "sparkling.wtr").blocks()))[:, :16]
    return readable(calibration.counts(CHANNELS, lake[np.isfinite(lake).all(axis=1)][:2600]))


def test_doctor_passes_each_engine(command, port):
    status, said = command("doctor", "--port", port)
    assert status == 0, said
    assert said.count("passes its self-test") == (1 if "no ulab" in said else 2)


def test_the_fixed_loop_allocates_nothing(command, port, model, tmp_path):
    pcanode.save(model, tmp_path / "model.py")
    words = ("bench", tmp_path / "model.py", "--port", port, "--engine", "fixed", "--json")
    assert json.loads(command(*words)[1].splitlines()[0])["fixed"]["loop_heap_bytes"] == 0


def test_record_fit_deploy_reset_monitor(command, pico, write_profile, tmp_path):
    log, model_file = tmp_path / "log.csv", tmp_path / "model.py"
    where = ("--board", write_profile(50), "--port", pico.port)
    assert command("record", *where, "-o", log, "--duration", 20)[0] == 0
    table = np.vstack(list(open_log(log).blocks()))
    np.testing.assert_allclose(table, behind_the_multiplexer(table), atol=1e-4)
    assert command("fit", log, "-o", model_file)[0] == 0
    status, said = command("deploy", model_file, *where)
    assert (status, "it is sending" in said) == (0, True), said
    assert ("fixed engine" in said) == ("no ulab" in said)

    pico.ask("power")
    model = pcanode.load(model_file)
    frames = listen(pico, lambda frames: samples_in(frames) >= 100)
    readings = wire.Decoder(model).decode(frames).block.readings
    assert_within_tolerance(model, readings)
    assert statuses_in(frames)[0].restart == "power on"
    assert not pico.ask("pin", ALARM_PIN)

    with run_monitor(pico, model_file) as lines:
        pico.run_for(3)
        pico.ask("offset", 5, -45)  # a lower count is a warmer thermistor
        alarm = next(line for line in lines if "probe 5" in line and "high" in line)
        assert "degC" in alarm
        assert pico.ask("pin", ALARM_PIN)
        pico.ask("offset", 5, 0)
        pico.run_for(3)
        assert not pico.ask("pin", ALARM_PIN)


def test_a_fault_a_power_cut_and_the_repair_give_one_alarm_and_one_clear(
    deploy, pico, write_profile
):
    model = thermistor_model()
    assert deploy(model, write_profile(50))[0] == 0
    decoder, told = wire.Decoder(model), []

    def pin_after(samples):
        frames = listen(pico, lambda frames: samples_in(frames) >= samples)
        told.extend(e.event for e in decoder.decode(frames).events if e.event in ("alarm", "clear"))
        return pico.ask("pin", ALARM_PIN)

    pico.ask("offset", 5, -200)
    assert pin_after(320)  # by when the alarm has been repeated
    pico.ask("power")
    assert pin_after(128)
    pico.ask("offset", 5, 0)
    assert not pin_after(160)
    assert told == ["alarm", "clear"]


def mpremote(pico, *words):
    command = [sys.executable, "-m", "mpremote", "connect", pico.port, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_a_plain_copy_of_the_firmware_runs_and_so_does_its_pca_alone(
    command, pico, write_profile, tmp_path
):
    model, model_file, built = thermistor_model(), tmp_path / "model.py", tmp_path / "built"
    pcanode.save(model, model_file)
    assert command("build", model_file, "--board", write_profile(20), "-o", built)[0] == 0
    files = FIRMWARE / "node", FIRMWARE / "main.py", model_file, built / "settings.py"
    mpremote(pico, "cp", "-r", *files, ":")
    own = "import model\nfrom node.pca import PCA\n"
    own += f"print(PCA(model).project({CELSIUS[0].tolist()})[1])"
    assert float(mpremote(pico, "exec", own)) == pytest.approx(model.q(CELSIUS[0]), rel=0.005)
    pico.ask("power")
    frames = listen(pico, lambda frames: samples_in(frames) >= 64, seconds=300)
    assert_within_tolerance(model, wire.Decoder(model).decode(frames).block.readings)


def test_a_lake_is_recorded_fitted_deployed_and_monitored(
    command, start_pico, lake_counts, write_profile, tmp_path
):
    np.savetxt(tmp_path / "lake.csv", lake_counts, "%d", ",")
    pico = start_pico("--csv", tmp_path / "lake.csv")
    log, model_file, database = (tmp_path / name for name in ("log.csv", "model.py", "lake.db"))
    where = ("--board", write_profile(50), "--port", pico.port)
    assert command("record", *where, "-o", log, "--duration", 40)[0] == 0
    assert command("fit", log, "-o", model_file, "--tolerance", 0.1)[0] == 0
    assert command("deploy", model_file, *where)[0] == 0
    watch = ("--port", pico.port, "--db", database, "--no-page", "--duration", 20)
    assert command("monitor", model_file, *watch)[0] == 0
    assert command("export", "--db", database, "-o", tmp_path / "out.csv")[0] == 0
    model = pcanode.load(model_file)
    readings = np.vstack(list(open_log(tmp_path / "out.csv", channels=model.channels).blocks()))
    played = calibration.readings(CHANNELS, lake_counts.astype(float))
    # The emulator goes round the rows, and the node came in at any of them.
    worst = [
        abs(np.roll(played, -n, axis=0)[: len(readings)] - readings).max() for n in range(2600)
    ]
    assert len(readings) >= 64 and min(worst) <= 0.1001


def test_a_lake_at_3_khz_goes_from_a_bare_board_to_a_named_fault(
    command, start_pico, lake_counts, write_profile, tmp_path
):
    there_and_back = np.vstack([lake_counts, lake_counts[::-1]])  # which has no jump as it repeats
    np.savetxt(tmp_path / "lake.csv", there_and_back, "%d", ",")
    pico, model_file = start_pico("--csv", tmp_path / "lake.csv"), tmp_path / "model.py"
    training = calibration.readings(CHANNELS, lake_counts[:2000].astype(float))
    pcanode.save(pcanode.fit(training, channels=[c.name for c in CHANNELS]), model_file)
    where = ("--board", write_profile(3000), "--port", pico.port)
    status, said = command("deploy", model_file, *where)
    assert (status, "It scans by DMA" in said) == (0, True), said
    with run_monitor(pico, model_file) as lines:
        next(lines)
        pico.run_for(0.2)
        pico.ask("offset", 5, -100)  # 2 degrees warmer, which the node itself can see on this probe
        alarm = next(line for line in lines if "probe 5" in line and "high" in line)
        print(said, alarm)
        assert pico.ask("pin", ALARM_PIN)


def test_a_power_cut_at_20_points_of_a_deploy_leaves_a_whole_node(
    deploy, pico, write_profile, tmp_path
):
    old, new, board = thermistor_model(), thermistor_model(slice(1000, 2000)), write_profile(20)
    assert deploy(old, board)[0] == 0
    pico.ask("save", tmp_path / "old.bin")
    before = pico.ask("writes")
    assert deploy(new, board)[0] == 0
    writes = pico.ask("writes") - before

    def leaves_the_new_node(point):
        pico.ask("flash", tmp_path / "old.bin")
        listen(pico, len)
        before = pico.ask("writes")
        pico.ask("tear", point)
        deploy(new, board)
        assert pico.ask("writes") >= before + point
        pico.ask("power")
        frames = listen(pico, lambda frames: samples_in(frames) >= 4)
        model = {old.model_id: old, new.model_id: new}[frames[0].model_id]
        assert_within_tolerance(model, wire.Decoder(model).decode(frames).block.readings)
        return model is new

    # Through the copy and the old node's removal, and then ever nearer the switch between them.
    is_new = {int(point): leaves_the_new_node(int(point)) for point in np.linspace(1, writes, 6)}
    while len(is_new) < 20:
        switch = (max(p for p in is_new if not is_new[p]) + min(filter(is_new.get, is_new))) / 2
        point = min(set(range(1, writes)) - set(is_new), key=lambda p: abs(p - switch))
        is_new[point] = leaves_the_new_node(point)
    survivors = [is_new[point] for point in sorted(is_new)]
    assert survivors == sorted(survivors)


def test_a_node_that_scans_by_dma_keeps_3_khz(deploy, pico, write_profile):
    """The emulator's clock and its count of scans are the reference, not the node's own."""
    model = thermistor_model()
    status, said = deploy(model, write_profile(3000))
    assert (status, "processes 32 samples at a time" in said) == (0, True), said
    with ports.open_port(pico.port) as port:
        frames_until(port.read, samples_in)
        first_scan, start = pico.ask("scans")
        frames = frames_until(port.read, lambda frames: samples_in(frames) >= 3000, seconds=300)
        last_scan, stop = pico.ask("scans")
        pico.ask("offset", 5, -200)
        faulty = frames_until(port.read, lambda frames: samples_in(frames) >= 1500, seconds=300)
    block, rate = (
        wire.Decoder(model).decode(frames).block,
        (last_scan - first_scan) / (stop - start),
    )
    print(said, f"{rate:.1f} scans a second; {len(block)} of {last_scan - first_scan} arrived")
    assert rate == pytest.approx(3000, rel=1e-3)
    assert (np.diff(block.seq) == 1).all()
    # A skipped scan would shift every later row against the rows that are played.
    assert_within_tolerance(model, block.readings)
    # A node that falls behind by more than its ring would skip; this one must not fall behind.
    assert len(block) >= last_scan - first_scan - 128  # more, if frames were queued at the start
    decoded = wire.Decoder(model).decode(faulty)
    print(f"In a fault: {1000 * len(decoded.block) / np.ptp(decoded.block.uptime):.0f} a second")
    assert (np.diff(decoded.block.seq) == 1).all()
    assert [event.channel for event in decoded.events if event.event == "alarm"] == ["probe 5"]
    assert pico.ask("pin", ALARM_PIN)


def test_deploy_falls_back_to_the_processor_if_the_dma_scan_differs(deploy, pico, write_profile):
    pico.ask("nopio")
    pico.ask("offset", 9, 400)
    model = thermistor_model()
    status, said = deploy(model, write_profile(500))
    assert (status, "DMA failed its self-test" in said, "probe 9" in said) == (0, True, True), said
    pico.ask("offset", 9, 0)
    frames = listen(pico, lambda frames: samples_in(frames) >= 300)
    assert_within_tolerance(model, wire.Decoder(model).decode(frames).block.readings[-32:])


def test_a_stalled_host_costs_no_sample(deploy, pico, write_profile):
    rate = 1000
    status, said = deploy(thermistor_model(), write_profile(rate, settle_us=0))
    assert (status, "on the fixed engine" in said) == (0, True), said
    pico.ask("power")
    with ports.open_port(pico.port) as port:
        frames = frames_until(port.read, samples_in)
        pico.ask("stall")
        pico.run_for(2)
        pico.ask("read")
        frames += frames_until(port.read, statuses_in, seconds=300)
    report = statuses_in(frames)[-1]
    assert report.overruns == 0
    assert 0.5 * rate < report.dropped < 2.5 * rate
    first, last = frames[0], frames[-1]
    periods = (last.uptime - first.uptime) * rate / 1000
    assert periods == pytest.approx(last.seq - first.seq, abs=2)


def test_frames_leave_on_a_uart(deploy, pico, write_profile):
    model = thermistor_model()
    assert deploy(model, write_profile(20, 'kind = "uart"\ntx = 0\nrx = 1'))[0] == 0
    assert samples_in(wire.Splitter().feed(bytes.fromhex(pico.ask("uart"))))  # the trial's
    frames = frames_until(
        lambda _: pico.run_for(0.2) or bytes.fromhex(pico.ask("uart")),
        lambda frames: samples_in(frames) >= 4,
    )
    readings = wire.Decoder(model).decode(frames).block.readings
    assert_within_tolerance(model, readings)


@pytest.mark.parametrize(
    ("failure", "reason"), [("1 / 0", "ZeroDivisionError"), ("time.sleep(60)", "watchdog")]
)
def test_the_node_restarts_and_says_why(deploy, pico, write_profile, tmp_path, failure, reason):
    (tmp_path / "link.py").write_text(
        "import os, sys, time\n"
        "class Link:\n"
        "    def send(self, frame):\n"
        "        if 'failed' not in os.listdir():\n"
        "            open('failed', 'w').close()\n"
        f"            {failure}\n"
        "        sys.stdout.buffer.write(frame)\n"
    )
    board = write_profile(20, 'kind = "custom"\nfile = "link.py"')
    assert deploy(thermistor_model(), board, "--offline")[0] == 0
    with pytest.raises(OSError):
        listen(pico, lambda _: False)  # until the port vanishes
    assert statuses_in(listen(pico, statuses_in))[0].restart.startswith(reason)


@pytest.mark.parametrize("k", [12, 40])
def test_a_model_of_64_channels_runs(command, start_pico, tmp_path, k):
    random = np.random.default_rng(0)
    sources = random.standard_normal((1000, k)) @ random.standard_normal((k, 64))
    counts = readable(2048 + 200 / k**0.5 * sources + 8 * random.standard_normal(sources.shape))
    np.savetxt(tmp_path / "counts.csv", counts, "%d", ",")
    pico = start_pico("--csv", tmp_path / "counts.csv", "--select", "2,3,4,5,6,7")
    names, volts = [f"c{i}" for i in range(64)], counts * 3.3 / 4096
    model = pcanode.fit(volts, channels=names, components=k)
    pcanode.save(model, tmp_path / "model.py")
    (tmp_path / "board.toml").write_text(
        f'board = "pico"\nrate = 5\n[channels]\nnames = {names}\n'
        '[source]\nkind = "mux"\nadc_pins = 26\nselect_pins = [2, 3, 4, 5, 6, 7]\n'
    )
    where = ("--board", tmp_path / "board.toml", "--port", pico.port)
    status, said = command("deploy", tmp_path / "model.py", *where)
    assert status == 0, said
    readings = wire.Decoder(model).decode(listen(pico, samples_in)).block.readings
    assert_within_tolerance(model, readings, volts)
