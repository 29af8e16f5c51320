"""A 1-Wire bus for the Unix port, byte by byte, with models of DS18B20 probes on it."""

import time

probes = []
shorted = []  # anything in here shorts the line to ground


def crc8(data):
    crc = 0
    for bit in (byte >> n & 1 for byte in data for n in range(8)):
        crc = (crc >> 1) ^ (0x8C if (crc ^ bit) & 1 else 0)
    return crc


class DS18B20:
    """`fault` is "browns out" (during a conversion), "noisy" (a bit flips) or "slow" (a copy)."""

    def __init__(self, rom, celsius, fault=None, bits=12):
        self.rom, self._celsius, self._fault = bytes.fromhex(rom), celsius, fault
        self._pad = bytearray([0x50, 0x05, 0x4B, 0x46, (bits - 9) << 5 | 0x1F, 0xFF, 0x0C, 0x10])
        self._undefined = (1 << 12 - bits) - 1
        self._began = None

    def convert(self):
        self._began = None if self._fault == "browns out" else time.ticks_ms()

    def is_busy(self):
        takes_ms = 900 if self._fault == "slow" else 750
        return self._began is not None and time.ticks_diff(time.ticks_ms(), self._began) < takes_ms

    def scratchpad(self):
        if self._began is not None and not self.is_busy():
            code = (round(self._celsius * 16) | self._undefined) & 0xFFFF
            self._pad[:2] = code.to_bytes(2, "little")
            self._pad[6] = 0x10 - (code & 0x0F)
        pad = self._pad + bytes([crc8(self._pad)])
        pad[0] ^= self._fault == "noisy"
        return pad


class OneWire:
    SKIP_ROM = 0xCC

    def __init__(self, pin):
        self._selected, self._answer = [], b""

    def reset(self):
        self._selected, self._answer = [], b"\xff" * 9
        return bool(probes or shorted)

    def scan(self):
        return [probe.rom for probe in probes]

    def select_rom(self, rom):
        self.reset()
        self._selected = [probe for probe in probes if probe.rom == rom]

    def writebyte(self, command):
        if command == self.SKIP_ROM:
            self._selected = probes
        for probe in self._selected:
            if command == 0x44:
                probe.convert()
            elif command == 0xBE:
                self._answer = probe.scratchpad()

    def readbit(self):
        return not (shorted or any(probe.is_busy() for probe in self._selected))

    def readinto(self, buffer):
        buffer[:] = bytes(9) if shorted else self._answer

    def crc8(self, data):
        return crc8(data)
