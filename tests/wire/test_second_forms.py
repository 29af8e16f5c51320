"""Logic that has a second form for speed must agree with its first."""

import numpy as np
import pytest

import pcanode
from arrays import mixed_array
from pcanode import wire
from pcanode.simulation import simulate
from pcanode.wire.coding.decoding import decode
from pcanode.wire.coding.range_decoding import ManyFrames, OneFrame
from pcanode.wire.coding.recurrences import follow_sizes
from pcanode.wire.coding.rule_fitting import Rows, try_rules
from pcanode.wire.samples import scheme_of

BATCH = 8


@pytest.fixture(scope="module", params=["from scores", "from channels"])
def model_and_log(request):
    """A model whose coding predicts in that way, and a log with outliers of every size."""
    random = np.random.default_rng(0)
    log = mixed_array(0, 1400, 16, 3, noise=0.3)
    if request.param == "from scores":
        model = pcanode.fit(log[:1000])
    else:
        log = (log - log.mean(axis=0)).cumsum(axis=0) / 100
        model = pcanode.fit(log[:1000], tolerance=0.01)
    assert bool(scheme_of(model).scores) == (request.param == "from scores")
    log = log[1000:]
    outliers = random.standard_normal(log.shape) * 10 ** random.uniform(-1, 4, log.shape)
    return model, log + model.scale * outliers * (random.random(log.shape) < 0.02)


def get_full_frames(stream):
    """The frames that no alarm has cut short, and the numbers of their samples."""
    frames = [frame for frame in wire.Splitter().feed(stream) if frame.samples == BATCH]
    assert len(frames) > 30
    return frames, np.add.outer([frame.seq for frame in frames], np.arange(BATCH)).ravel()


def test_fitting_tries_rules_as_the_node_runs_them(model_and_log):
    model, log = model_and_log
    scheme = scheme_of(model)
    stream, trace = simulate(model, log, batch=BATCH, max_frame=2048)
    frames, seqs = get_full_frames(stream)

    order, shifts = list(scheme.order), np.array(scheme.shifts)
    scores = np.rint(trace.scores[:, : scheme.scores] / model.grid)
    values = np.column_stack([trace.q_alarm, scores, model.to_grid(log)[:, order]]).astype(np.int64)
    values = values[seqs]
    by_frame = (values >> shifts).reshape(len(frames), BATCH, -1).transpose(1, 2, 0)
    halves = np.array([rule.half for rule in scheme.rules[1]])
    levels = try_rules(Rows(by_frame, halves, {}), scheme.rules).levels
    tried = (levels.transpose(2, 0, 1).reshape(values.shape) << shifts) + (1 << shifts >> 1)

    readings, flags = decode(scheme, frames)
    np.testing.assert_array_equal(tried[:, 1 + scheme.scores :], readings[:, order])
    np.testing.assert_array_equal(tried[:, 0], flags)


def test_the_two_range_decoders_agree(model_and_log):
    model, log = model_and_log
    scheme = scheme_of(model)
    log = np.where(np.random.default_rng(1).random(log.shape) < 0.05, np.nan, log)
    stream, _ = simulate(model, log, batch=BATCH, max_frame=2048)
    frames, seqs = get_full_frames(stream)
    payloads = [frame.payload for frame in frames]

    def read(reader):
        follow_sizes(scheme.context_rules, scheme.starts, BATCH, reader.read)
        return np.array([reader.corrections, reader.unknown])

    corrections, unknown = together = read(ManyFrames(scheme, BATCH, payloads))
    alone = [read(OneFrame(scheme, BATCH, payload)) for payload in payloads]
    np.testing.assert_array_equal(together, np.concatenate(alone, axis=-1))
    assert unknown.sum() == np.isnan(log[seqs]).sum()
    assert np.abs(corrections).max() > 3072  # from here on, raw bits come in two parts
