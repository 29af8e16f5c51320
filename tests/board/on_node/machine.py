"""Pins and buses for the Unix port, with models of the chips on them.

They refuse, or get wrong, whatever the real port or chip would.
"""

import time

port = ["rp2"]  # or "esp32"
levels = {}
switched = [time.ticks_us()]  # when an output last changed
pulled_up = set()
devices = {}  # by I2C address, chip select pin or ADC pin


class Pin:
    IN, OUT, PULL_UP = range(3)

    def __init__(self, number, mode=None, pull=None, value=None):
        self.number = number
        self.init(mode, pull, value)

    def init(self, mode, pull=None, value=None):
        if pull == Pin.PULL_UP:
            pulled_up.add(self.number)
        if mode == Pin.OUT:
            levels[self.number] = value

    def __call__(self, level):
        if self.number in levels:  # an input ignores it
            levels[self.number], switched[0] = level, time.ticks_us()


class ADC:
    """`devices[pin]()` gives the volts, or None while the radio holds the converter."""

    ATTN_11DB = 3

    def __init__(self, pin, atten=None):
        assert pin.number in devices and (atten is None or port[0] == "esp32")
        self._pin, self._top = pin.number, 3.13 if atten == self.ATTN_11DB else 0.95

    def read_u16(self):
        code = max(0, min(int(devices[self._pin]() / 3.3 * 4096), 4095))
        return code << 4 | code >> 8

    def read_uv(self):
        """An ESP32's: flat at both ends, bent near the top, and a failure reads as code 0."""
        assert port[0] == "esp32"
        volts = devices[self._pin]() or 0
        bent = volts + max(volts - 2.45, 0) / 5
        return int(max(0.142, min(bent, self._top)) * 1000) * 1000


class Multiplexer:
    """A CD74HC4067. Its output keeps the last input's charge for `settle_us` after a switch."""

    def __init__(self, select_pins, volts, settle_us=0):
        self._select_pins, self._volts, self._settle_us = select_pins, volts, settle_us
        self._settled = 0

    def __call__(self):
        if time.ticks_diff(time.ticks_us(), switched[0]) >= self._settle_us:
            self._settled = sum(levels[pin] << bit for bit, pin in enumerate(self._select_pins))
        return self._volts[self._settled]


class I2C:
    def __init__(self, bus, *, sda, scl, freq, timeout=50_000):
        assert freq <= 400_000
        if port[0] == "rp2":
            assert (sda.number % 4, scl.number % 4) == (2 * bus, 2 * bus + 1)
        # ESP-IDF's driver waits for whole ticks of 10 ms, and finds no device in none.
        self._is_too_hasty = port[0] == "esp32" and timeout < 10_000

    def scan(self):
        return sorted(devices)

    def writeto_mem(self, address, register, data):
        self._device(address).write(bytes([register]) + data)

    def readfrom_mem_into(self, address, register, buffer):
        self._device(address).write(bytes([register]))
        buffer[:] = self._device(address).read()

    def _device(self, address):
        if address not in devices or self._is_too_hasty:
            raise OSError(19)
        return devices[address]


class ADS1115:
    """Its clock is 10 % slow, the datasheet's limit. `fault` is "hangs" or "browns out"."""

    def __init__(self, volts, fault=None):
        self._volts, self._fault = volts, fault
        self._reset()

    def _reset(self):
        self._config, self._result, self._pointer, self._done = 0x0583, 0, 0, None

    def write(self, data):
        self._pointer = data[0] & 3
        if len(data) == 3 and self._pointer == 1:
            self._config = (data[1] & 0x7F) << 8 | data[2]
            if data[1] & 0x81 == 0x81:
                rate = (8, 16, 32, 64, 128, 250, 475, 860)[data[2] >> 5]
                self._done = time.ticks_add(time.ticks_us(), int(1.1e6 / rate))
            if self._fault == "browns out":
                self._reset()

    def read(self):
        finished = self._done and time.ticks_diff(time.ticks_us(), self._done) >= 0
        if finished and self._fault != "hangs":
            full_scale = (6.144, 4.096, 2.048, 1.024, 0.512, 0.256)[self._config >> 9 & 7]
            code = round(self._volts[(self._config >> 12) - 4] / full_scale * 32768)
            self._result, self._done = max(-32768, min(32767, code)) & 0xFFFF, None
        idle = 0 if self._done else 0x8000
        return (self._config | idle if self._pointer else self._result).to_bytes(2, "big")


class SPI:
    def __init__(self, bus, baudrate, *, polarity, phase, sck, mosi, miso):
        assert polarity == phase and 10_000 <= baudrate <= 1_000_000  # an MCP3208's, at 2.7 V
        if port[0] == "rp2":
            assert [pin.number % 4 for pin in (miso, sck, mosi)] == [0, 2, 3]
            assert {pin.number >> 3 & 1 for pin in (miso, sck, mosi)} == {bus}
        self._last_switch = None
        self._idle = int(miso.number in pulled_up)  # a floating line is taken to read low

    def write_readinto(self, request, answer):
        selected = [chip for pin, chip in devices.items() if not levels[pin]]
        assert len(selected) <= 1
        assert self._last_switch != switched[0]  # a conversion needs its chip to be selected anew
        self._last_switch = switched[0]
        sent = [byte >> bit & 1 for byte in request for bit in range(7, -1, -1)]
        driven = selected[0].exchange(sent) if selected else [None] * len(sent)
        bits = [self._idle if bit is None else bit for bit in driven]
        answer[:] = int("".join(map(str, bits)), 2).to_bytes(len(answer), "big")


class MCP3208:
    def __init__(self, volts, powered=True):
        self._volts, self._powered = volts, powered

    def exchange(self, sent):
        """DOUT for each clock: undriven until the null bit, then the code, high bit first."""
        if not self._powered:
            return [0] * len(sent)
        start = sent.index(1)
        single_ended, d2, d1, d0 = sent[start + 1 : start + 5]
        assert single_ended
        code = min(int(self._volts[d2 << 2 | d1 << 1 | d0] / 3.3 * 4096), 4095)
        bits = [None] * (start + 6) + [0] + [code >> bit & 1 for bit in range(11, -1, -1)]
        return (bits + [0] * len(sent))[: len(sent)]
