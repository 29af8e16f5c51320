"""Whether a node scans by DMA, in blocks of what size, and whether that works on its board."""

from dataclasses import replace
from typing import Any

import numpy as np

from pcanode.deploy.staging import Stage
from pcanode.profile import Profile
from pcanode.text import some

DRIVER = "dma_rp2040"
_MAX_BLOCK_SIZE = 32
_MAX_PERIOD = 2e-3  # seconds; DMA spreads a scan over the period, which a slower node does not need
_MAX_BLOCK_SECONDS = 0.02  # an alarm can be this late
_RING_CODES = 4096  # four blocks of the widest scan
_MAX_SELECT_PINS = 5  # that one PIO instruction sets
_CONVERSION_SECONDS = 2e-6

_COMPARED_SCANS = 16
_MARGIN_CODES = 4
_MIN_AGREEMENT = 0.75


def with_dma(profile: Profile) -> Profile | None:
    """The profile of the same node scanning by DMA; None if it is slow, or wired otherwise.

    Its blocks are as large as the rate, the batch and half of the latency allow.
    """
    source, framing, period = profile.source, profile.link.framing, profile.period
    is_duty_cycled = profile.power.sleeps or profile.power.sensors or profile.link.kind == "lorawan"
    if source.driver != "analog_rp2040" or is_duty_cycled:
        return None
    wiring: dict[str, Any] = dict(source.settings)
    pins = wiring["select_pins"]
    slot_count = 1 << (len(wiring["inputs"]) - 1).bit_length()
    is_suitable = (
        len(wiring["adc_pins"]) == 1
        and 1 <= len(pins) <= _MAX_SELECT_PINS
        and max(pins) - min(pins) < len(pins)
        and wiring["oversample"] == 1
        and slot_count * (_CONVERSION_SECONDS + 1e-6 * wiring["settle_us"]) < period <= _MAX_PERIOD
    )
    if not is_suitable:
        return None
    block_seconds = min(_MAX_BLOCK_SECONDS, framing.get("latency", np.inf) / 2)
    block_size = min(
        max(int(block_seconds / period + 1e-9), 1),
        framing.get("batch", _MAX_BLOCK_SIZE),
        _MAX_BLOCK_SIZE,
    )
    settings = wiring | {"slot_count": slot_count, "ring_scans": _RING_CODES // slot_count}
    return replace(
        profile,
        source=replace(source, driver=DRIVER, settings=settings),
        link=replace(profile.link, framing={**framing, "block_size": block_size}),
    )


class ScanError(Exception):
    """The DMA scan does not work on this board. The argument says why."""


def check_scan(stage: Stage, profile: Profile) -> float:
    """Scan the staged node's sensors both ways, and raise ScanError if they differ.

    Returns the seconds of processor time that a scan by DMA takes.
    """
    (answer,) = stage.call(("service.scan_check", f"scan_both_ways({_COMPARED_SCANS})"))
    if "error" in answer:
        raise ScanError(answer["error"])
    if names := find_differing_channels(profile, answer):
        raise ScanError(f"it differs from the processor's scan on {some(names)}")
    return float(answer["scan_us"]) * 1e-6


def find_differing_channels(profile: Profile, scans: dict[str, list[int]]) -> list[str]:
    """Name the channels that DMA often reads outside the range of the processor's scans."""
    by_dma, by_processor = (
        np.reshape(scans[way], (-1, len(profile.channels))) for way in ("dma", "processor")
    )
    lowest, highest = by_processor.min(axis=0), by_processor.max(axis=0)
    margin = _MARGIN_CODES + (highest - lowest) / 2
    agreement = ((lowest - margin <= by_dma) & (by_dma <= highest + margin)).mean(axis=0)
    return [profile.channels[index].name for index in np.flatnonzero(agreement < _MIN_AGREEMENT)]
