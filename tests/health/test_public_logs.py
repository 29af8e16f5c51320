"""Flags on public logs with faults of their own. These were among the tuning logs."""

import tomllib

import numpy as np
import pytest

import pcanode
from alarms.scenes import Node
from pcanode.cli import main
from pcanode.health import Flags, assess_readings, find_faults


def read_log(shared_data, name):
    """Return the log, its samples, its training row count, and its faulty and healthy readings."""
    directory = shared_data / ("faults" if name in ("river", "drift", "ice") else "deployments")
    labels = tomllib.loads((directory / "labels.toml").read_text())[name]
    log = pcanode.open_log(directory / f"{name}.csv")
    samples = log.read_samples()
    is_faulty, is_healthy = np.zeros(samples.readings.shape, bool), ~np.isnan(samples.readings)
    for channel, first, last in labels["faults"]:
        is_faulty[first : last + 1, log.channels.index(channel)] = True
    for channel, first, last in labels["faults"] + labels["unsure"]:
        is_healthy[max(first - 10, 0) : last + 11, log.channels.index(channel)] = False
    return log, samples, labels["train"], is_faulty & ~np.isnan(samples.readings), is_healthy


@pytest.mark.parametrize("name", ["drift", "ice", "intel", "stbernard", "rikhabad", "transformer"])
def test_check_flags_faulty_readings_and_few_others(shared_data, name):
    _, (times, readings), _, is_faulty, is_healthy = read_log(shared_data, name)
    is_flagged = np.isin(assess_readings(readings, times).flags, (3, 4))
    assert is_flagged[is_faulty].mean() > 0.8
    assert is_flagged[is_healthy].mean() < 0.05


@pytest.mark.parametrize("name", ["river", "drift", "ice", "intel", "stbernard", "transformer"])
def test_receiver_flags_faulty_readings_and_few_others(shared_data, name):
    log, (_, readings), cut, is_faulty, is_healthy = read_log(shared_data, name)
    flags = Flags(log.channels)
    for event in Node(readings[:cut], channels=log.channels).events(readings[cut:]):
        flags.add(event, event.seq - event.backdate)
    is_flagged = np.isin(
        flags.compute_codes(np.arange(len(readings) - cut), readings[cut:]), (3, 4)
    )
    assert is_flagged[is_faulty[cut:]].mean() > 0.5
    assert is_flagged[is_healthy[cut:]].mean() < 0.05


@pytest.mark.parametrize("name", ["stbernard", "intel"])
def test_no_air_temperature_above_60_degc_passes(shared_data, name):
    _, (times, readings), *_ = read_log(shared_data, name)
    assert (assess_readings(readings, times).flags[readings > 60] > 1).all()


def test_logger_outages_raise_no_alarm(shared_data):
    _, (times, readings), *_ = read_log(shared_data, "southglacier")
    outage_ends = np.flatnonzero(np.diff(times) > 100 * 86_400) + 1
    starts = [fault.start for fault in find_faults(readings, times) if fault.flag == 4]
    assert len(outage_ends) == 2
    assert not any(abs(outage_ends - start).min() < 50 for start in starts)


def test_fit_names_the_erratic_probe(shared_data, tmp_path, capsys):
    lines = (shared_data / "deployments" / "rikhabad.csv").read_text().splitlines()
    (tmp_path / "log.csv").write_text("\n".join(lines[:2017]))
    main(["fit", str(tmp_path / "log.csv"), "-o", str(tmp_path / "model.py")])
    output = capsys.readouterr()
    assert "0300cm" in (output.out + output.err).partition("channel  ")[0]
    assert "clean enough" not in output.out


def test_lake_model_of_the_spring_passes_the_summer(shared_data):
    readings = pcanode.open_log(shared_data / "arrays" / "sparkling.wtr").read_samples().readings
    node = Node(readings[:1000])
    flags = Flags(node.model.channels)
    for event in node.events(readings[1000:]):
        flags.add(event, event.seq - event.backdate)
    codes = flags.compute_codes(np.arange(len(readings) - 1000), readings[1000:])
    assert np.isin(codes, (3, 4)).mean() < 0.05
    assert (codes == 4).mean() < 0.025
