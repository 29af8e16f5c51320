"""What links do to frames: text, damage, loss, repeats, reordering, reboots and wraps."""

import random
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frame_rig import FramingNode
from pcanode import wire
from pcanode.wire import WRAP, Arrival

BOOT_TEXT = "MicroPython v1.28.0; Raspberry Pi Pico\r\n>>> 21 °C ✓\r\n".encode()


def decode(model, frames, reorder=0):
    decoder = wire.Decoder(model, reorder=reorder)
    return decoder.finish(decoder.splitter.feed(b"".join(frames)))


def place(frames):
    timeline = wire.Timeline()
    return [timeline.place(wire.parse(frame)) for frame in frames], timeline


def damaged(frame, chance):
    at, other = sorted(chance.sample(range(len(frame)), 2))
    return chance.choice(
        [
            frame[:at] + bytes([frame[at] ^ chance.randrange(1, 256)]) + frame[at + 1 :],
            frame[:at] + chance.randbytes(other - at + 1) + frame[other:],
            frame[:at] + frame[other:],
            frame[:other],
            frame[:other] + BOOT_TEXT + frame[other:],
        ]
    )


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.binary(max_size=40), min_size=20, max_size=20), st.integers(1, 300))
def test_frames_are_found_among_other_bytes_however_they_are_cut(frames, fillers, size):
    stream = b"".join(filler + frame for filler, frame in zip(fillers, frames, strict=True))
    splitter = wire.Splitter()
    found = [f for i in range(0, len(stream), size) for f in splitter.feed(stream[i : i + size])]
    assert tuple(frame.raw for frame in found) == frames
    assert (splitter.skipped, splitter.pending) == (sum(map(len, fillers)), 0)


def test_no_flipped_bit_goes_unnoticed(frames):
    whole, size = int.from_bytes(frames[0]), len(frames[0])
    assert not any(wire.parse((whole ^ 1 << bit).to_bytes(size)) for bit in range(8 * size))
    assert not any(map(wire.parse, [b"", frames[0][:-1], frames[0] + b"\0", b"\0" + frames[0]]))


def test_damage_costs_only_its_own_frames(frames):
    chance, splitter = random.Random(0), wire.Splitter()
    for _ in range(3000):
        sent = [damaged(frame, chance) if chance.random() < 0.5 else frame for frame in frames]
        found = [frame.raw for frame in splitter.feed(b"".join(sent))]
        assert set(frames) & set(sent) <= set(found) <= set(frames)


@pytest.mark.parametrize("size", [1, 1000])
def test_a_torn_frame_that_the_next_one_completes_does_not_cost_that_one(frames, size):
    bodies = (frames[0][:5] + boot.to_bytes(2) + frames[0][7:-4] for boot in range(1 << 16))
    sealed = (body + zlib.crc32(body).to_bytes(4, "little") for body in bodies)
    first = next(frame for frame in sealed if frame[-1] == frames[1][0])
    stream, splitter = first[:-1] + frames[1], wire.Splitter()
    found = [f for i in range(0, len(stream), size) for f in splitter.feed(stream[i : i + size])]
    assert [frame.raw for frame in found] == [first, frames[1]]


def test_a_damaged_length_does_not_hold_back_the_next_frame(frames):
    too_long = frames[0][:7] + b"\x47" + frames[0][8:]
    assert [frame.raw for frame in wire.Splitter().feed(too_long + frames[1])] == [frames[1]]


@pytest.mark.parametrize("group", [1, 500])
def test_nonsense_under_a_right_checksum_does_no_harm(model, frames, group):
    chance, forged = random.Random(group), []
    while len(forged) < 500:
        body = bytearray(chance.choice(frames)[:-4])
        body[0] = chance.choice(list(wire.Kind))
        for at in chance.sample(range(5, len(body)), chance.choice([2, 9, len(body) - 13])):
            body[at] = chance.choice([255, chance.randrange(256)])
        forged += wire.Splitter().feed(body + zlib.crc32(body).to_bytes(4, "little"))
    decoder, samples = wire.Decoder(model), 0
    for start in range(0, len(forged), group):
        block = decoder.decode(forged[start : start + group]).block
        assert not np.isinf(block.readings).any()
        samples += len(block)
    assert samples and decoder.malformed


def test_a_lost_frame_is_a_gap_and_spoils_no_other(model, frames):
    whole, decoded = decode(model, frames).block, decode(model, frames[:3] + frames[5:])
    assert decoded.events == [wire.Notice(96, "gap", 64, 0)]
    assert decoded.block.seq.tolist() == [*range(96), *range(160, 640)]
    np.testing.assert_array_equal(decoded.block.readings, whole.readings[decoded.block.seq])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 19), min_size=1, max_size=50))
def test_repeats_late_frames_and_losses_are_told_apart(frames, order):
    placed, timeline = place(frames[i] for i in order)
    for count, (i, found) in enumerate(zip(order, placed, strict=True)):
        fresh = Arrival.LATE if i < max(order[:count], default=0) else Arrival.NEW
        assert found.arrival is (Arrival.DUPLICATE if i in order[:count] else fresh)
        assert (found.boot, found.seq, found.uptime) == (0, 32 * i, 32_000 * i)
    assert timeline.lost == 32 * (max(order) - min(order) + 1 - len(set(order)))


def test_frames_held_back_are_put_in_order(model, frames):
    decoder = wire.Decoder(model, reorder=100)
    arrivals = [frames[i] for i in (1, 0, 3, 3, 4, 2, 5, 0)]
    results = [*map(decoder.feed, arrivals), decoder.finish()]
    assert np.concatenate([result.block.seq for result in results]).tolist() == list(range(192))
    assert not any(result.events for result in results)
    assert decoder.duplicates == 2


@pytest.mark.parametrize("boot_id", [2, 1], ids=["new id", "the same id again"])
def test_a_reboot_is_no_duplicate(model, later, frames, boot_id):
    after = FramingNode(model, boot_id).run(later[::-1][:96]).flush()
    decoded = decode(model, [*frames[:4], *after[1:]])
    assert decoded.events == [wire.Notice(0, "reboot", boot=1), wire.Notice(0, "gap", 32, 1)]
    assert decoded.block.boot.tolist() == [0] * 128 + [1] * 64


def test_a_late_frame_from_before_a_reboot_is_no_second_reboot(model, later, frames):
    after = FramingNode(model, 2).run(later[:64]).flush()
    placed, _ = place([frames[0], after[0], frames[1], after[1]])
    assert [(p.boot, p.rebooted) for p in placed] == [(0, 0), (1, 1), (0, 0), (1, 0)]


def test_the_counters_wrap_unnoticed(model, later):
    node = FramingNode(model, seq=WRAP - 100, uptime=WRAP - 1500, watched=True)
    frames = node.run(later[:256], interval=10).flush()
    decoded = decode(model, [frames[i] for i in (0, 1, 5, 2, 4, 3, 3, 6, 7)])
    assert decoded.block.seq.tolist() == list(range(WRAP - 100, WRAP + 156))
    assert decoded.block.uptime.tolist() == list(range(WRAP - 1500, WRAP + 1060, 10))
    assert not decoded.events


def test_time_is_right_after_weeks_of_silence(model, later):
    hour = 3_600_000
    frames = FramingNode(model, watched=True).run(later, interval=4 * hour).flush()
    block = decode(model, frames[:2] + frames[15:]).block
    assert (block.uptime == block.seq * 4 * hour).all()


@pytest.mark.parametrize("plain", [False, True])
def test_every_sample_gets_its_time_through_jitter_and_stalls(model, later, plain):
    times = np.rint(np.arange(201) * 33.3 + np.random.default_rng(0).uniform(0, 1, 201)).astype(int)
    times[50:] += 700
    times[51:] += 33
    times[120:] += 1 << 29
    node = FramingNode(model, uptime=int(times[0]), plain=plain, watched=True)
    frames = node.run(later[:200], np.diff(times)).flush()
    assert np.abs(decode(model, frames).block.uptime - times[:200]).max() <= 2
    assert len(frames) < 25


def test_a_recording_is_exact_and_leaves_the_coded_frames_alone(model, later, frames):
    node = FramingNode(model, recordable=True).run(later[:5])
    node.stage.record(43)
    decoded = decode(model, node.run(later[5:]).flush())
    assert decoded.exact.seq.tolist() == list(range(5, 48))
    assert (decoded.exact.readings == model.to_grid(later[5:48])).all()
    assert tuple(frame for frame in node.frames if frame[0] == wire.Kind.CODED) == frames


def test_plain_and_coded_frames_may_follow_each_other(model, later, frames):
    plain = FramingNode(model, 2, plain=True).run(later[:40]).flush()
    again = FramingNode(model, 3).run(later[:32]).flush()
    block = decode(model, [frames[0], *plain, *again]).block
    scores = model.transform(block.readings[32:72])
    assert scores == pytest.approx(
        model.transform(later[:40]), abs=3 * model.grid + abs(scores).max() / 2**15
    )
    np.testing.assert_array_equal(block.readings[72:], block.readings[:32])


def test_a_status_frame_fits_the_smallest_link(model):
    node = FramingNode(model, max_frame=51)
    status = node.load("node.frames.status").Status(
        node.stage.writer, "OSError: \x1b[2J" + "é" * 40
    )
    status.send(node.block, 3, 70_000)
    assert decode(model, node.frames * 2).statuses == [wire.Status(3, 70_000, "OSError:  [2Jéé")]
    assert len(node.frames[0]) <= 51
