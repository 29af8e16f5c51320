"""Every decoded reading is within its tolerance or unknown, in few bytes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pcanode
from arrays import mixed_array
from frame_rig import FramingNode, flag, slow_array
from overflow import model_files
from pcanode import wire
from pcanode.errors import UserError
from pcanode.logs import open_log
from pcanode.model import READING_LIMIT
from pcanode.reference import reference_array
from pcanode.simulation import runtimes, simulate


def abused(model, table, seed):
    """Offsets, dead channels, spikes, and swings from one end of the node's scale to the other."""
    random = np.random.default_rng(seed)
    table = table.copy()
    edge = model.step * (READING_LIMIT - 1)
    table[10:30, random.integers(table.shape[1])] += 50 * model.tolerance.max()
    table[20:45, random.integers(table.shape[1])] = np.nan
    spikes = random.random(table.shape) < 0.02
    table[spikes] *= random.choice([0, -1, 1e3, 1e12, np.nan], spikes.sum())
    table[50:56] = model.mean + edge * random.choice([-1, 1], table[50:56].shape)
    table[56:60] = model.mean + edge * random.uniform(-1, 1, table[56:60].shape) ** 5
    table[60] = np.nan
    return table


def assert_promise(model, decoded, table, complete=True):
    unknown = np.isnan(model.from_grid(model.to_grid(table)))
    assert np.isnan(decoded[unknown]).all()
    assert not complete or (np.isnan(decoded) == unknown).all()
    assert not (np.abs(decoded - table) > model.tolerance).any()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    source=st.sampled_from([slow_array, mixed_array]),
    channels=st.sampled_from([2, 3, 7, 16]),
    noise=st.sampled_from([0, 1e-4, 0.1]),
    tolerance=st.sampled_from([None, 1e-3, 0.2, 1e9]),
    batch=st.sampled_from([1, 2, 5, 32, 200]),
    max_frame=st.sampled_from([None, 64, 250]),
)
def test_any_readings_come_back(seed, source, channels, noise, tolerance, batch, max_frame):
    log = source(seed, 380, channels, 1 + channels // 4, noise)
    model = pcanode.fit(log[:300], tolerance=tolerance)
    table = abused(model, log[300:], seed)
    node = FramingNode(model, watched=True, batch=batch, max_frame=max_frame)
    frames = node.run(table).flush()
    block = wire.Decoder(model).feed(b"".join(frames)).block
    assert_promise(model, block.readings, table, complete=max_frame != 64)
    assert (block.q_alarm == flag(block.seq)).all()
    assert max(map(len, frames)) <= (max_frame or wire.MAX_FRAME)
    assert max(wire.parse(frame).samples for frame in frames) <= batch


@pytest.mark.parametrize("components", [12, 63])
def test_the_largest_models(components):
    log = mixed_array(0, 470, 64, 12)
    model = pcanode.fit(log[:400], components=components)
    table = abused(model, log[400:], 0)
    stream = b"".join(FramingNode(model, watched=True).run(table).flush())
    assert_promise(model, wire.Decoder(model).feed(stream).block.readings, table)


@pytest.mark.parametrize("rows", [4, 5, 33])
def test_the_shortest_logs(rows):
    log = mixed_array(0, 100, 3, 1)
    log[:, 2] = 7
    model = pcanode.fit(log[:rows], components=1, scale="none", limit="percentile")
    stream = b"".join(FramingNode(model, watched=True).run(log).flush())
    assert_promise(model, wire.Decoder(model).feed(stream).block.readings, log)


@pytest.mark.parametrize("options", [{"batch": 7}, {"max_frame": 51}])
def test_a_frame_decodes_the_same_alone_and_among_many(model, later, options):
    table = np.vstack([abused(model, piece, i) for i, piece in enumerate(np.split(later, 8))])
    frames = FramingNode(model, **options).run(table).flush()
    together = wire.Decoder(model).feed(b"".join(frames)).block.readings
    alone = np.vstack([wire.Decoder(model).feed(frame).block.readings for frame in frames])
    np.testing.assert_array_equal(together, alone)
    assert_promise(model, together, table, complete=False)


def test_a_sample_too_wild_for_a_frame_keeps_the_readings_that_fit():
    train, table = reference_array(0, 1000, 30)
    model = pcanode.fit(train)
    table[10] *= 1000
    frames = FramingNode(model, watched=True, max_frame=51).run(table).flush()
    readings = wire.Decoder(model).feed(b"".join(frames)).block.readings
    assert_promise(model, readings, table, complete=False)
    assert set(np.isnan(readings).nonzero()[0]) == {10}
    assert not np.isnan(readings[10]).all()
    assert max(map(len, frames)) <= 51


@pytest.mark.parametrize("engine", ["fixed", "ulab"])
def test_the_promise_holds_in_the_csv_on_both_engines(engine, tmp_path):
    log = mixed_array(1, 1500, 8, 2) * 10.0 ** np.arange(-4, 4) + 1e4
    model = pcanode.fit(log[:1000])
    table = abused(model, log[1000:], 1)
    stream, trace = simulate(model, table, engine)
    wire.write_decoded(model, [stream], tmp_path / "decoded.csv")
    decoded = pd.read_csv(tmp_path / "decoded.csv")
    assert_promise(model, decoded[list(model.channels)].to_numpy(), table)
    assert (decoded.q_alarm == trace.q_alarm).all()


@pytest.mark.parametrize("options", [{}, {"max_frame": 51}, {"plain": True}])
def test_framing_allocates_nothing(model, later, options):
    rows = model.to_grid(abused(model, later[:80], 0)).reshape(16, -1).tolist()
    script = f"""
import micropython
import model
from array import array
from node.block import Block
from node.frames import Frames
from node.frames.status import Status

def run():
    block, sent = Block(6, len(model.BASIS), 5), [0]
    frames = Frames(model, block, **{wire.framing(model, recordable=True, **options)})
    status = Status(frames.writer, "test")
    def send(frame, length, samples):
        sent[0] += samples
    frames.writer.connect(send, 0)
    frames.record(20)
    blocks = [array("i", readings) for readings in {rows}]
    micropython.heap_lock()
    for readings in blocks:
        block.load(readings, 5)
        frames.append(0, 5)
        block.advance()
        status.send(block, 1, 2)
    frames.flush()
    micropython.heap_unlock()
    print(sent[0])
run()
"""
    assert runtimes.unix().run(model_files(model), script).strip() == "100"


def test_the_reference_array_takes_under_three_bytes():
    train, table = reference_array(0, 1000, 3200)
    model = pcanode.fit(train)
    stream, _ = simulate(model, table)
    errors = wire.Decoder(model).feed(stream).block.readings - table
    assert len(stream) / len(table) < 2.9
    assert np.sqrt(np.mean(errors**2)) < 0.277
    assert model.tolerance == pytest.approx(3 * model.noise, rel=0.05)
    assert wire.plan(model, [train])[2] == pytest.approx(len(stream) / len(table), rel=0.05)


@pytest.mark.parametrize(("tolerance", "most_bytes"), [(0.5, 0.85), (0.1, 1.85)])
def test_a_real_array_far_from_its_training_log(shared_data, tolerance, most_bytes):
    log = np.vstack(
        list(open_log([shared_data / "arrays/mendota.wtr"], columns=["wtr_*"]).blocks())
    )
    train, table = np.array_split(log[np.isfinite(log).all(axis=1)], 2)
    model = pcanode.fit(train, tolerance=tolerance)
    frames = [f for f in wire.Splitter().feed(simulate(model, table)[0]) if f.samples]
    assert_promise(model, wire.Decoder(model).decode(frames).block.readings, table)
    assert sum(len(frame.raw) for frame in frames) / len(table) < most_bytes


def test_some_channels_may_have_a_tolerance_given(model, later):
    asked = np.array([0.5, np.nan, np.nan, np.nan, np.nan, 2])
    tolerance, _, _ = wire.plan(model, [later], asked)
    assert tolerance[[0, 5]].tolist() == [0.5, 2]
    assert (tolerance[1:5] == wire.plan(model, [later])[0][1:5]).all()


def test_a_tolerance_finer_than_the_grid_is_refused_with_one_that_works(model, later):
    with pytest.raises(UserError, match="or more") as refusal:
        wire.plan(model, [later], np.full(6, 1e-12))
    wire.plan(model, [later], np.full(6, float(str(refusal.value).split()[-3])))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch": 0}, "1 to 1024"),
        ({"max_frame": 50}, "51 to 2048"),
        ({"latency": 1}, "rate of sampling"),
        ({"latency": float("nan"), "period": 1}, "seconds"),
    ],
)
def test_impossible_settings_are_refused(model, options, words):
    with pytest.raises(UserError, match=words):
        wire.framing(model, **options)


def test_a_frame_too_small_for_a_usual_sample_is_refused():
    model = pcanode.fit(mixed_array(0, 400, 64, 12), tolerance=0.001)
    with pytest.raises(UserError, match="needs a max_frame of"):
        wire.framing(model, max_frame=51)


@pytest.mark.parametrize(("latency", "samples"), [(0, 1), (0.3, 4), (0.39, 4), (60, 32)])
def test_latency_bounds_the_batch(model, later, latency, samples):
    node = FramingNode(model, latency=latency, period=0.1).run(later[:samples], interval=100)
    assert [wire.parse(frame).samples for frame in node.frames] == [samples]


@pytest.mark.parametrize("batch", [32, 33])
@pytest.mark.parametrize("max_frame", [51, 88, 89, 90, 91])
def test_frames_fit_with_the_longest_header(model, later, max_frame, batch):
    table = later[:300] + np.random.default_rng(0).normal(0, 0.3, (300, 6))
    node = FramingNode(model, seq=1 << 29, uptime=1 << 29, max_frame=max_frame, batch=batch)
    assert max_frame - 2 <= max(map(len, node.run(table, interval=10**7).flush())) <= max_frame


def test_a_broken_sensor_leaves_no_reading_unknown_on_the_smallest_link():
    train, table = reference_array(0, 1000, 200)
    model = pcanode.fit(train)
    table[:, 3] += 50
    stream = b"".join(FramingNode(model, max_frame=51).run(table).flush())
    assert_promise(model, wire.Decoder(model).feed(stream).block.readings, table)


def test_taking_back_a_sample_that_overfills_a_frame_harms_no_other(model, later):
    table = np.tile(later, (8, 1)) + np.random.default_rng(0).normal(0, 3, (5120, 6))
    stream, _ = simulate(model, table, max_frame=51)
    assert_promise(model, wire.Decoder(model).feed(stream).block.readings, table)
