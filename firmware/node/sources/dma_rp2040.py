"""Scans an RP2040's multiplexer in the background, while the processor works on the last block.

The ADC converts at the pace of its own clock divider, once in each slot of a scan. One DMA channel
moves the code to a ring buffer and triggers a second, which selects the input of the next slot.
DMA cannot reach the GPIO registers, so it has a stopped PIO state machine execute `set pins`.
"""

from array import array
from time import sleep_us, ticks_diff, ticks_ms, ticks_us

import micropython
import rp2
from machine import Pin, mem32
from micropython import const
from uctypes import addressof

from node.block import COUNTER_MASK
from node.sources import analog_rp2040

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

    from node.block import Block

_ADC_CS = const(0x4004C000)
_ADC_FCS = const(0x4004C008)
_ADC_FIFO = const(0x4004C00C)
_ADC_DIV = const(0x4004C010)
_PIO0_SM0_INSTR = const(0x502000D8)
_CS_ENABLE = const(1)
_CS_START_MANY = const(1 << 3)
_CS_INPUT_SHIFT = const(12)
_FCS_TO_DMA = const(1 << 24 | 0b1101)  # a request for each code, with its error flag in bit 15
_FCS_EMPTY = const(1 << 8)
_DREQ_ADC = const(36)
_SET_PINS = const(0xE000)
_ADC_MHZ = const(48)
_FIRST_ADC_PIN = const(26)

# The layout of the ring:
_CHANNEL_COUNT = const(0)
_SCAN_BYTES = const(1)
_SCAN_MASK = const(2)

_MISSING = const(-(1 << 29))
_LINK_POLLS = const(6)  # even a node that is behind lets its link send the frames of a block
_STALL_TIMEOUT_US = const(1_000_000)
_MAX_SLEEP_US = const(1000)  # beyond that, rp2 calls sleep_ms


class Source(analog_rp2040.Source):
    """While its clock runs DMA scans, and otherwise the processor does."""

    def __init__(self, slot_count: int, ring_scans: int, **wiring: Any) -> None:
        """A scan has `slot_count` conversions, and the ring `ring_scans` scans: powers of two.

        `wiring` has one ADC pin, up to five consecutive select pins, and no oversampling.
        """
        super().__init__(**wiring)
        inputs, select_pins = wiring["inputs"], wiring["select_pins"]
        self._layout = array("i", (len(inputs), 2 * slot_count, ring_scans - 1))
        self._control = (wiring["adc_pins"][0] - _FIRST_ADC_PIN) << _CS_INPUT_SHIFT | _CS_ENABLE
        self._first_pin, self._settle_us = min(select_pins), wiring["settle_us"]
        self._slot_count, self._ring_scans = slot_count, ring_scans
        self._ring_memory, self._ring = _allocate_aligned(2 * slot_count * ring_scans)
        self._select_memory, self._selects = _allocate_aligned(4 * slot_count)
        for slot in range(slot_count):  # spare slots at the end let the first input settle
            number = inputs[slot + 1 if slot + 1 < len(inputs) else 0]
            levels = sum((number >> bit & 1) << pin for bit, pin in enumerate(select_pins))
            mem32[addressof(self._selects) + 4 * slot] = _SET_PINS | levels >> self._first_pin
        pin_modes: Any = (rp2.PIO.OUT_LOW,) * len(select_pins)
        self._program = rp2.asm_pio(set_init=pin_modes)(_do_nothing)
        self._first_scan = 0  # in the ring
        self.scan_count = 0  # how many scans `scan` takes from the ring

    def scan(self, counts: array[int]) -> object:
        if not self.scan_count:
            return super().scan(counts)
        return _copy_codes(self._ring, counts, self._layout, self._first_scan, self.scan_count)

    def run_clock(
        self, block: Block, period_ns: int, idle: Callable[[], object]
    ) -> Generator[int, None, None]:
        reader, selector = rp2.DMA(), rp2.DMA()
        try:
            self._start_dma(reader, selector, period_ns)
            yield from self._follow_dma(reader, block, period_ns, idle)
        finally:
            mem32[_ADC_CS] = self._control
            sleep_us(10)  # for the last conversion, so that neither channel triggers the other
            reader.close()
            selector.close()
            mem32[_ADC_FCS] = mem32[_ADC_DIV] = self.scan_count = 0
            self.start()

    def _start_dma(self, reader: Any, selector: Any, period_ns: int) -> None:
        selects, ring = self._selects, self._ring
        rp2.StateMachine(0, self._program, set_base=Pin(self._first_pin))
        mem32[_PIO0_SM0_INSTR] = mem32[addressof(selects) + len(selects) - 4]
        sleep_us(self._settle_us)
        control = selector.pack_ctrl(
            inc_write=False, ring_size=_log2(len(selects)), chain_to=reader.channel
        )
        selector.config(read=selects, write=_PIO0_SM0_INSTR, count=1, ctrl=control)
        control = reader.pack_ctrl(
            size=1, inc_read=False, ring_sel=True, ring_size=_log2(len(ring)),
            treq_sel=_DREQ_ADC, chain_to=selector.channel,
        )  # fmt: skip
        while not mem32[_ADC_FCS] & _FCS_EMPTY:
            mem32[_ADC_FIFO]  # reading it removes a stale code
        mem32[_ADC_FCS] = _FCS_TO_DMA
        reader.config(read=_ADC_FIFO, write=ring, count=1, ctrl=control, trigger=True)
        slot_cycles = (256 * _ADC_MHZ * period_ns // self._slot_count + 500) // 1000  # in 256ths
        mem32[_ADC_DIV] = slot_cycles - 256
        mem32[_ADC_CS] = self._control | _CS_START_MANY

    def _follow_dma(
        self, reader: Any, block: Block, period_ns: int, idle: Callable[[], object]
    ) -> Generator[int, None, None]:
        ring_address, scan_bytes = addressof(self._ring), 2 * self._slot_count
        ring_scans, period_us = self._ring_scans, period_ns // 1000
        milliseconds, nanoseconds = ticks_ms() & COUNTER_MASK, 0  # type: ignore[operator]
        next_scan = backlog = 0
        count = 1  # the first sample leaves alone, as on any node
        polled_at = ticks_us()
        while True:
            waiting_since, poll_count = polled_at, 0
            while True:
                is_busy = idle()
                position, now = (reader.write - ring_address) // scan_bytes, ticks_us()
                # The position is exact but wraps, and the time tells how often it has.
                estimate = backlog + ticks_diff(now, polled_at) // period_us
                error = (position - next_scan - estimate + ring_scans // 2) % ring_scans
                backlog, polled_at = estimate + error - ring_scans // 2, now
                poll_count += 1
                if backlog >= count and not (is_busy and poll_count < _LINK_POLLS):
                    break
                if backlog < count and ticks_diff(now, waiting_since) > _STALL_TIMEOUT_US:
                    raise OSError("the DMA scan has stalled")
                if not is_busy:
                    sleep_us(min((count - backlog) * period_us, _MAX_SLEEP_US))
            skipped = 0
            if backlog > ring_scans - block.size:  # the oldest may be overwritten before their copy
                skipped = backlog - count
                elapsed_ms, nanoseconds = divmod(nanoseconds + skipped * period_ns, 1_000_000)
                milliseconds = (milliseconds + elapsed_ms) & COUNTER_MASK
            self._first_scan = (next_scan + skipped) % ring_scans
            self.scan_count = block.count = count
            _stamp_rows(block.uptimes, count, milliseconds, nanoseconds, period_ns)
            yield skipped
            nanoseconds += count * period_ns
            milliseconds = (milliseconds + nanoseconds // 1_000_000) & COUNTER_MASK
            nanoseconds %= 1_000_000
            next_scan, backlog = (self._first_scan + count) % ring_scans, backlog - skipped - count
            count = block.size


@micropython.viper
def _copy_codes(codes: ptr16, counts: ptr32, layout: ptr32, first_scan: int, count: int) -> object:
    """Copy `count` scans out of the ring `codes`, with the correction of analog_rp2040."""
    ring = codes
    for scan in range(first_scan, first_scan + count):
        codes = ptr16(uint(ring) + (scan & layout[_SCAN_MASK]) * layout[_SCAN_BYTES])
        remaining = layout[_CHANNEL_COUNT]
        while remaining:
            if codes[0] >> 15:  # the conversion failed
                counts[0] = _MISSING
            else:
                half_gaps = (codes[0] + 513 >> 10) + (codes[0] + 511 >> 10)
                counts[0] = (half_gaps * 17 - 66 >> 2) + codes[0]
            codes = ptr16(uint(codes) + 2)
            counts = ptr32(uint(counts) + 4)
            remaining -= 1


def _do_nothing() -> None:
    nop()  # type: ignore[name-defined]  # noqa: F821


def _log2(power_of_two: int) -> int:
    return len(bin(power_of_two)) - len("0b1")


def _allocate_aligned(size: int) -> tuple[bytearray, memoryview]:
    """Return a buffer at a multiple of its `size`, as a DMA ring needs, after its allocation.

    The garbage collector sees only references to the start of an allocation, so keep both.
    """
    memory = bytearray(2 * size)
    start = -addressof(memory) % size
    return memory, memoryview(memory)[start : start + size]


@micropython.viper
def _stamp_rows(
    uptimes: ptr32, count: int, milliseconds: int, nanoseconds: int, period_ns: int
) -> object:
    for index in range(count):
        uptimes[index] = (milliseconds + nanoseconds // 1_000_000) & ((1 << 30) - 1)
        nanoseconds += period_ns
