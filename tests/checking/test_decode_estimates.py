"""`decode --estimate` fills gaps as `check --fill` does."""

import numpy as np
import pandas as pd

import pcanode
from pcanode import wire
from pcanode.simulation import simulate


def test_decode_estimates_beat_interpolation_and_cover_a_dead_channel(healthy, tmp_path):
    frame = healthy.drop(columns="time")
    frame["T1"] += np.sin(np.arange(len(frame)) / 150)  # which no other channel shows
    model, truth = pcanode.fit(frame[:1000], tolerance=0.02), frame[1000:].reset_index(drop=True)
    is_gap = truth.index % 100 // 10 == 5
    later = truth.assign(T1=truth["T1"].mask(is_gap), T5=np.nan)
    stream, _ = simulate(model, later.to_numpy())
    wire.write_decoded(model, [stream], tmp_path / "out.csv", estimate=True, flags=True)
    decoded = pd.read_csv(tmp_path / "out.csv")
    errors = decoded[list(truth)] - truth
    assert errors["T1"][is_gap].std() < 0.5 * (later.interpolate() - truth)["T1"][is_gap].std()
    assert errors["T5"].abs().max() < 0.4
    assert decoded["estimated"].tolist() == np.where(is_gap, "T1; T5", "T5").tolist()
    assert (decoded["T5 flag"] == 9).all()
