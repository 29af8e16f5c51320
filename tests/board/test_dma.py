"""Which nodes scan by DMA, and in what blocks. tests/board/test_pico.py runs them."""

import numpy as np
import pytest

from pcanode import profile, wire
from pcanode.deploy import dma


@pytest.fixture
def load_profile(tmp_path):
    def load(rate, *replacements):
        text = profile.locate("pico-mux16").read_text()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "board.toml").write_text(text)
        return profile.load(tmp_path / "board.toml", 1 / rate)

    return load


@pytest.mark.parametrize(
    ("rate", "latency", "block_size"),
    [(3000, 2, 32), (1000, 2, 20), (500, 2, 10), (3000, 0.01, 15), (3000, 0.001, 1), (3000, 0, 1)],
)
def test_the_block_and_the_batch_together_keep_the_latency(
    load_profile, model, rate, latency, block_size
):
    fast = dma.with_dma(load_profile(rate, ('"2 s"', str(latency))))
    framing = wire.framing(model, period=fast.period, **fast.link.framing)
    assert framing.get("block_size", 1) == block_size
    assert (framing["batch"] - 1 + block_size - 1) / rate <= latency + 1e-9


@pytest.mark.parametrize(
    ("rate", "replacements"),
    [
        (400, []),
        (1000, [("[2, 3, 4, 5]", "[2, 3, 4, 6]")]),
        (1000, [("[26]", "[26, 27]")]),
        (1000, [("oversample = 1 ", "oversample = 2 ")]),
        (1000, [('"pico"', '"pico-2"')]),
    ],
)
def test_a_slow_node_or_other_wiring_scans_by_the_processor(load_profile, rate, replacements):
    assert dma.with_dma(load_profile(rate, *replacements)) is None


def test_scans_agree_despite_noise_but_not_with_channels_swapped(load_profile):
    fast, random = dma.with_dma(load_profile(3000)), np.random.default_rng(0)
    levels = 2000 + 40 * np.arange(16)

    def find_differing(dma_levels):
        scans = {
            "processor": random.normal(levels, 3, (32, 16)).round().ravel().tolist(),
            "dma": random.normal(dma_levels, 3, (16, 16)).round().ravel().tolist(),
        }
        return dma.find_differing_channels(fast, scans)

    assert not any(find_differing(levels) for _ in range(200))
    assert find_differing(levels[[0, 2, 1, *range(3, 16)]]) == ["probe 1", "probe 2"]
    assert len(find_differing(np.roll(levels, 1))) == 16
