"""What is on the board's UART: a plain listener, or a model of a Wio-E5 and its network."""

import math
import re
import time
from binascii import hexlify

RATES = {  # the spreading factor and payload limit of each data rate
    "EU868": [(12, 51), (11, 51), (10, 51), (9, 115), (8, 242), (7, 242)],
    "US915": [(10, 11), (9, 53), (8, 125), (7, 242)],
}


def airtime(length, factor):
    symbols = math.ceil((8 * length - 4 * factor + 44) / (4 * (factor - 2 * (factor > 10)))) * 5
    return (20.25 + symbols) * 2**factor / 125_000


class Listener:
    def __init__(self):
        self._said, self.log = [], []

    def hear(self, data, when):
        self.log.append(hexlify(data).decode())

    def count_said(self):
        return sum(len(line) for when, line in self._said if when <= time.now_us)

    def take_said(self, count):
        taken = b""
        while len(taken) < count:
            taken += self._said.pop(0)[1]
        return taken


class WioE5(Listener):
    """It fails the test at a command that the real one would not understand.

    `rates` has the data rate from each time on. The other times are those at which the gateway
    comes up, the modem is reset, and the network sends a command whose answer takes up room.
    """

    def __init__(self, keys, rates, gateway_at=0, resets=(), commands=(), duty_cycle=False):
        super().__init__()
        self._keys, self._rates, self._gateway_at = keys, rates, gateway_at
        self._resets, self._commands, self._duty_cycle = list(resets), list(commands), duty_cycle
        self._settings = {"MODE": "LWABP", "DR": "EU868", "PORT": "8"}
        self._sleeps = self._is_joined = False
        self._sessions = self._answer_bytes = self._busy_until = self._band_at = 0

    def hear(self, data, when):
        self._now, self._says_at = when / 1e6, when
        while self._resets and self._resets[0] <= self._now:
            self._resets.pop(0)
            self._sleeps = self._is_joined = False
        assert data.endswith(b"\r\n")
        assert data.startswith(b"\xff" * 4) or not self._sleeps
        name, _, value = data.lstrip(b"\xff").decode().strip().partition("=")
        assert name.startswith("AT+")
        self._name = name[3:]
        getattr(self, "_" + self._name.lower())(value)

    def _say(self, text, after=0.005):
        line = b"\xff" * 4 * self._sleeps + (f"+{self._name}: {text}\r\n").encode()
        self._says_at += round(1e6 * after) + 1042 * len(line)
        for i in range(len(line)):
            self._said.append((self._says_at - 1042 * (len(line) - i), line[i : i + 1]))
        self._said.sort(key=lambda said: said[0])

    def _set(self, value, pattern):
        assert re.match(pattern + "$", value), value
        self._settings[self._name] = value
        self._say(value)

    def _mode(self, value):
        self._set(value, "LWOTAA")

    def _adr(self, value):
        self._set(value, "ON")

    def _ch(self, value):
        self._set(value, r"NUM,\d+-\d+")

    def _port(self, value):
        assert 0 < int(value) < 224
        self._set(value, r"\d+")

    def _id(self, value):
        name, digits = value.split(",")
        assert name in ("DevEui", "AppEui", "APPKEY")
        self._settings[name] = digits.strip('"')
        self._say(name + ", " + digits.strip('"'))

    _key = _id

    def _lowpower(self, value):
        self._set(value, "AUTOON")
        self._sleeps = True

    def _rate(self):
        rate = [rate for start, rate in self._rates if start <= self._now][-1]
        factor, limit = RATES[self._settings["DR"]][rate]
        return rate, factor, limit - self._answer_bytes

    def _dr(self, value):
        if value:
            self._set(value, "(EU868|US915)")
            return
        region, (rate, factor, _) = self._settings["DR"], self._rate()
        self._say(f"DR0 (ADR DR{rate})")
        self._say(f"{region} DR{rate}  SF{factor} BW125K")
        self._say(f"{region} DR0  SF{RATES[region][0][0]} BW125K")

    def _lw(self, value):
        assert value == "LEN"
        self._say(f"LEN, {self._rate()[2]}")

    def _may_transmit(self):
        if self._now < self._busy_until:
            self._say("LoRaWAN modem is busy")
        elif self._now < self._band_at:
            self._say(f"No band in {math.ceil(1000 * (self._band_at - self._now))}ms")
        return self._now >= max(self._busy_until, self._band_at)

    def _transmit(self, length, port=0, payload=""):
        seconds = airtime(length + self._answer_bytes, self._rate()[1])
        self._busy_until, self._answer_bytes = self._now + seconds + 6.5, 0
        self._band_at = self._now + 100 * seconds * self._duty_cycle
        assert self._sleeps, "it would draw milliamps between uplinks"
        self.log.append([self._now + seconds, seconds, self._sessions, port, payload])
        self._say("Start")

    def _join(self, value):
        assert value == "FORCE" and self._settings["MODE"] == "LWOTAA"
        if not self._may_transmit():
            self._say("Done")
            return
        self._transmit(23)
        keys = [self._settings[name] for name in ("DevEui", "AppEui", "APPKEY")]
        has_channels = self._settings["DR"] == "EU868" or self._settings.get("CH") == "NUM,8-15"
        self._is_joined = keys == self._keys and has_channels and self._now >= self._gateway_at
        self._sessions += self._is_joined
        self._say("NORMAL")
        self._say(
            "Network joined" if self._is_joined else "Join failed", self._busy_until - self._now
        )
        if self._is_joined:
            self._say("NetID 000013 DevAddr 26:0B:12:34")
        self._say("Done")

    def _msghex(self, value):
        assert re.match('("([0-9a-fA-F][0-9a-fA-F])+")?$', value)
        payload = value.strip('"')
        if not self._is_joined:
            self._say("Please join network first")
        elif len(payload) // 2 > self._rate()[2]:
            self._say(f"Length error {self._rate()[2]}")
        elif self._may_transmit():
            self._transmit(13 + len(payload) // 2, payload and int(self._settings["PORT"]), payload)
            self._say("Done", self._busy_until - self._now)
            if self._commands and self._commands[0] <= self._now:
                self._commands.pop(0)
                self._answer_bytes = 5
