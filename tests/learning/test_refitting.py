"""The review's decisions, with the firmware on a log."""

import json

import numpy as np
import polars as pl
import pytest

import pcanode
from alarms.scenes import drifting_array
from pcanode.cli import main
from pcanode.errors import UserError
from pcanode.learning.blank import Description
from pcanode.reference import reference_array
from pcanode.simulation.refitting import Change, Refitting
from pcanode.simulation.stepwise import SimulatedNode

TRAIN, LATER = drifting_array(0, 2000, 3000)
# The weather comes to reach the probes in another way.
SEASON = LATER + np.outer(np.linspace(0, 0.2, 3000) * (LATER[:, 0] - 15), np.cos(np.arange(10)))
STEADY_TRAIN, STEADY = reference_array(0, 1000, 3000)


def blank(width=16):
    return Description("", 1.0, [(f"c{c}", "V", 0.001, 0.0) for c in range(width)]).blank_model()


def run(model, table):
    refitting = Refitting(SimulatedNode.of(model))
    blocks = [block for _, block in refitting.run([table]) if block]
    changes = [event for event in refitting.events if isinstance(event, Change)]
    story = [
        (event.event, event.cause, event.channel)
        for event in refitting.events
        if not isinstance(event, Change) and event.event != "update"
    ]
    return blocks, changes, story, refitting.flags.compute_codes(np.arange(len(table)), table) > 1


def test_a_blank_model_is_the_one_that_deployed_nodes_run():
    assert blank().model_id == 0xC3095D44


@pytest.mark.parametrize(
    "text", [b"", b"[1,2,3]", b'["",1,[["a","",0,0],["b","",1,0]]]', b"[" * 9999]
)
def test_a_senseless_description_is_refused(text):
    with pytest.raises(UserError, match="damaged"):
        Description.parse(text)


def test_a_blank_node_is_exact_names_dead_sensors_and_learns_without_them():
    table = STEADY[:1500].round(3)
    table[100:200, 3], table[300:600, 7], table[1200:, 9] = np.nan, table[300, 7], np.nan
    blocks, (learnt,), story, _ = run(blank(), table)
    readings = np.vstack([block.readings for block in blocks])
    np.testing.assert_allclose(readings[: learnt.row], table[: learnt.row], atol=1e-9)
    assert [line for line in story if line[0] == "alarm"] == [
        ("alarm", "missing", "c3"),
        ("alarm", "stuck", "c7"),
        ("alarm", "missing", "c9"),
    ]
    assert learnt.row >= 900 and len(learnt.model.basis) == 3


def test_a_drifting_array_learns_for_longer():
    assert 2000 <= run(blank(10), np.vstack([TRAIN, LATER[:200]]))[1][0].row < 2200


def test_a_model_that_fits_is_left_alone_and_so_is_one_that_sees_a_fault():
    table = STEADY.copy()
    table[1000:, 5] += 3
    _, changes, story, _ = run(pcanode.fit(STEADY_TRAIN), table)
    assert (changes, story) == ([], [("alarm", "offset", "c5")])


def test_season_of_a_drifting_array_causes_no_refit():
    blocks, changes, _, _ = run(pcanode.fit(TRAIN), SEASON)
    assert changes == []
    assert np.mean([block.q_alarm.mean() for block in blocks]) < 0.02


@pytest.mark.parametrize(("channel", "onset", "size"), [(5, 100, 3), (5, 1000, 15), (3, 1500, 15)])
def test_refit_does_not_learn_an_active_fault(channel, onset, size):
    """The model goes stale at row 500, and channel 3 is then one of the crowd in alarm."""
    table = STEADY.copy()
    table[500:] += np.random.default_rng(0).uniform(-0.6, 0.6, 16)
    repaired = table.copy()
    table[onset:, channel] += size
    _, changes, _, is_flagged = run(pcanode.fit(STEADY_TRAIN), table)
    new = changes[-1].model
    assert is_flagged[onset + 10 :, channel].all()
    assert not np.delete(is_flagged[-300:], channel, axis=1).any()
    errors = new.scale * new.residuals(repaired[-300:]).mean(axis=0) / new.visibility
    assert np.abs(errors).max() < 1


def test_a_steady_array_that_was_moved_is_fitted_anew_with_its_dead_sensor_and_its_options():
    table = STEADY + 3 * np.sin(2.4 * np.arange(16))
    table[:, 2] = np.nan
    old = pcanode.fit(STEADY_TRAIN, tolerance=0.5, ranges={"c1": (-60, 60)})
    blocks, (change,), story, _ = run(old, table)
    assert story[-1] == ("fresh", "model", None) and ("clear", "missing", "c2") not in story
    assert np.mean([block.q_alarm.mean() for block in blocks[-20:]]) < 0.05
    new = change.model
    assert (new.tolerance == 0.5).all()
    assert new.sensor_range[1][1] == pytest.approx(60, abs=0.01)


def test_a_coding_is_made_anew_when_the_bytes_have_grown():
    # The sources come to swing faster, which Q does not see, and the coding did not expect.
    random = np.random.default_rng(0)
    phases = np.cumsum(np.interp(np.arange(10_000), [1600, 3000], [0.02, 1]))[:, None] * [
        1,
        1.3,
        1.7,
    ]
    table = 100 * np.sin(phases) @ random.standard_normal((3, 8)) + random.normal(
        0, 0.3, (10_000, 8)
    )
    model = pcanode.fit(table[:1000])
    _, (change, *_), _, _ = run(model, table[1000:])
    assert "bytes" in change.reason and (change.model.basis == model.basis).all()


def test_simulate_writes_every_row_with_the_flag_of_its_model(tmp_path):
    model, moved = pcanode.fit(STEADY_TRAIN), STEADY + 3 * np.sin(2.4 * np.arange(16))
    pcanode.save(model, "model.py")
    np.savetxt("log.csv", moved, "%.5f", ",", header=",".join(model.channels), comments="")
    words = ["simulate", "model.py", "log.csv", "-o", "out.csv", "--events", "events.jsonl"]
    assert main(words) == 0
    frozen = pl.read_csv("out.csv")
    assert main([*words, "--refit", "--flags"]) == 0
    out = pl.read_csv("out.csv")
    assert out.select("seq", "time").equals(frozen.select("seq", "time"))
    assert (np.abs(out.select(model.channels).to_numpy() - moved) <= model.tolerance).all()
    assert out["q_alarm"][1500:].mean() < 0.1 < 0.3 < frozen["q_alarm"].mean()
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert any(event["event"] == "model" and "Q flagged" in event["text"] for event in events)

    assert main([*words, "--refit", "--restart-at", "1500"]) == 0
    lost = set(range(3000)) - set(pl.read_csv("out.csv")["seq"])
    assert lost <= set(range(1468, 1500))
    assert (
        main([*words, "--refit", "--plain"]) == main([*words, "--refit", "--restart-at=3000"]) == 1
    )
