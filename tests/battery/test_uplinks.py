"""`simulate --uplinks` and `decode`: the short envelope, as users meet it."""

import base64
import json
import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import pcanode
from battery.field import NAMES, published
from pcanode import wire
from pcanode.cli import main
from pcanode.errors import UserError
from pcanode.reference import reference_array
from pcanode.simulation import Simulator
from pcanode.simulation.lorawan import read_uplinks
from pcanode.wire.lorawan import Device, UplinkFile, read_uplink
from pcanode.wire.lorawan.messages import Message


def uplinks_of(model, table, limit, restart_at=None, **options):
    simulator = Simulator(model, period=600, lorawan=True, max_frame=limit, **options)
    with simulator.run([table], restart_at=restart_at) as run:
        return list(read_uplinks(run.frames_path.read_bytes(), model, 600))


def decoded(model, uplinks):
    frames = map(wire.parse, UplinkFile(model, uplinks).frames)
    return wire.Decoder(model, reorder=wire.REORDER).finish(frames)


@pytest.fixture(scope="module")
def uplinks(model, faulty):
    return uplinks_of(model, faulty, 51)


@pytest.fixture(scope="module")
def other(model, array):
    return pcanode.fit(array[1] + 1, channels=NAMES, tolerance=0.1)


@pytest.mark.parametrize("limit", [11, 51, 242])
def test_the_tolerance_holds_with_uplinks_lost_and_doubled(model, faulty, limit):
    table = faulty.copy()
    table[300:310] += 1e3 * np.random.default_rng(0).standard_normal((10, 16))  # too wild for 51
    sent = uplinks_of(model, table, limit)
    assert 0.95 * limit < max(len(uplink.payload) for uplink in sent) <= limit
    assert decoded(model, sent).block.seq.tolist() == list(range(len(table)))
    for seed in range(10):
        chance = random.Random(seed).random
        kept = [u for u in sent if chance() > 0.2 for _ in range(1 + (chance() < 0.2))]
        block = decoded(model, sent if not seed else kept).block
        np.testing.assert_allclose(block.readings, table[block.seq], atol=0.1, rtol=0)
        assert len(set(block.seq.tolist())) == len(block) > len(table) / 4


def test_each_uplink_decodes_alone(model, faulty, uplinks):
    for uplink in (uplink for uplink in uplinks if uplink.port <= 128):
        block = decoded(model, [uplink]).block
        assert len(block) == uplink.port
        np.testing.assert_allclose(block.readings, faulty[block.seq], atol=0.1, rtol=0)


def test_numbers_and_times_go_on_through_wraps_and_a_silence_longer_than_one(model, array):
    table = np.tile(np.vstack([array[1], array[1][::-1]]), (9, 1))
    sent = uplinks_of(model, table, 51)
    block = decoded(model, sent[:20] + sent[-len(sent) // 3 :]).block
    assert np.diff(block.seq).max() > 4096
    np.testing.assert_allclose(block.readings, table[block.seq], atol=0.1, rtol=0)
    assert (block.uptime == 600_000 * block.seq).all()


def test_the_uplinks_of_another_model_are_refused_even_without_their_status(model, other, uplinks):
    with pytest.raises(UserError, match=f"but from 0x{model.model_id:08X}"):
        UplinkFile(other, uplinks)
    with pytest.raises(UserError, match="no whole frame is from this model"):
        UplinkFile(other, [uplink for uplink in uplinks if uplink.port != 131])


def test_a_model_that_passes_one_check_by_chance_is_not_believed(model, uplinks):
    data = [uplink for uplink in uplinks if uplink.port <= 128]
    first = Message(0, data[0].port, data[0].payload)
    lucky = next(model_id for model_id in range(1 << 16) if first.is_of(model_id))

    class Store:
        model_ids, model = staticmethod(lambda: [lucky]), staticmethod(lambda _: pytest.fail())

    device = Device()
    assert not [frame for uplink in data for frame in device.take(uplink, Store)]
    assert Device.loads(device.dumps()).held == device.held != []


def test_a_new_model_is_left_out_and_a_restart_is_told(model, other, faulty, uplinks):
    later = [u._replace(time=u.time + 1e6) for u in uplinks_of(other, faulty, 51) if u.port != 131]
    assert len(decoded(model, uplinks + later).block) == len(faulty)
    events = decoded(model, uplinks_of(model, faulty, 51, restart_at=50)).events
    assert [event.event for event in events].count("reboot") == 1


def test_three_scores_with_q_and_its_alarm_take_eleven_bytes():
    train, table = reference_array(0, 1000, 200)
    table[100:, 3] += 5
    model = pcanode.fit(train, components=3)
    sent = uplinks_of(model, table, 11, plain=True)
    assert [len(uplink.payload) for uplink in sent if uplink.port == 129] == [11] * len(table)
    block = decoded(model, sent).block
    np.testing.assert_allclose(model.transform(block.readings), model.transform(table), atol=0.02)
    np.testing.assert_allclose(block.q, model.q(table), rtol=0.012)
    assert (block.q_alarm == (model.q(table) > model.q_limit)).all()


def test_any_bytes_on_any_port_make_no_trouble(model, uplinks):
    chance = random.Random(0)
    noise = [
        u._replace(port=chance.randrange(256), payload=chance.randbytes(chance.randrange(12)))
        for u in chance.choices(uplinks, k=3000)
    ]
    assert UplinkFile(model, uplinks + noise).frames
    for message in (None, 3, "uplink_message", [], {"uplink_message": 1}, {"time": "soon"}):
        assert read_uplink(message) is None


@pytest.fixture
def simulated(model, faulty, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pcanode.save(replace(model, period=600.0), "model.py")
    pl.DataFrame(faulty, NAMES).write_csv("log.csv")
    assert (
        main(
            [
                "simulate",
                "model.py",
                "log.csv",
                "--max-frame",
                "51",
                "--uplinks",
                "up.jsonl",
                "-o",
                "a.csv",
            ]
        )
        == 0
    )
    return capsys.readouterr().err, (tmp_path / "up.jsonl").read_text().splitlines()


def test_simulate_says_what_a_day_takes(simulated):
    said, lines = simulated
    messages = [json.loads(line)["uplink_message"] for line in lines]
    assert [message.get("f_cnt", 0) for message in messages] == list(range(len(lines)))
    assert f"a day takes {len(lines) / (600 / 144):.1f} uplinks" in said
    lengths = np.array([len(base64.b64decode(message["frm_payload"])) for message in messages])
    symbols = 20.25 + 5 * np.ceil((8 * (lengths + 13) - 4) / 40)  # 51 bytes take 2.79 s
    assert f"{symbols.sum() * 0.032768 / (600 / 144):.1f} s at SF12" in said


def test_simulate_replaces_its_own_files_but_no_real_uplinks(simulated, tmp_path):
    run = "simulate model.py log.csv --uplinks up.jsonl --frames f.bin"
    assert [main(run.split()) for _ in range(2)] == [0, 0]
    (tmp_path / "up.jsonl").write_text(simulated[1][0].replace("simulated", "lake"))
    assert main(run.split()) == 1


def test_decode_reads_uplinks_however_they_were_saved(simulated, tmp_path, capsys):
    lines = simulated[1]
    messages = [json.loads(line) for line in lines]
    chirpstack = published("chirpstack", map(read_uplink, messages))
    strangers = [line.replace("simulated", "other") for line in lines]
    forms = [
        "\r\n".join(lines).encode("utf-16"),
        "\n".join([*lines, lines[0][:40]]).encode("utf-8-sig"),
        "\n\n".join(json.dumps({"result": message}) for message in messages).encode(),
        json.dumps([{"name": "as.up", "data": m} for m in messages[::-1]], indent=2).encode(),
        "\n".join(map(" ".join, chirpstack)).encode(),
    ]
    for content in forms:
        (tmp_path / "saved").write_bytes(content)
        assert main(["decode", "model.py", "saved", "-o", "b.csv"]) == 0
        assert (tmp_path / "b.csv").read_text() == (tmp_path / "a.csv").read_text()
    assert capsys.readouterr().err.count("Malformed frames left out: 1") == 1
    (tmp_path / "saved").write_text("\n".join(lines + strangers))
    assert main(["decode", "model.py", "saved"]) == 1
    assert "choose one with --device" in capsys.readouterr().err
    assert main(["decode", "model.py", "saved", "--device", "other"]) == 0
