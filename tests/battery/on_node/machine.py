"""An ESP32 as far as sleep goes, with sensors that read 0 V unless they have power."""

import time

PWRON_RESET, WDT_RESET, DEEPSLEEP_RESET = 1, 3, 4
SENSOR_PIN, ALARM_PIN, BATTERY_PIN, SELECT_PINS = 25, 27, 35, (18, 19, 21, 22)
SETTLE_US = 10_000

cause = PWRON_RESET
rtc_memory = b""
driven, held = {}, {}
alarm_changes = []  # of the level on the pad, which is None while it floats
powered_since, powered_us = None, 0
on_uart = microvolts = None


class DeepSleep(BaseException):
    pass


def _changed():
    global powered_since, powered_us
    level = held.get(ALARM_PIN, driven.get(ALARM_PIN))
    if not alarm_changes or alarm_changes[-1][1] != level:
        alarm_changes.append((time.now_us / 1e6, level))
    if driven.get(SENSOR_PIN) and powered_since is None:
        powered_since = time.now_us
    elif not driven.get(SENSOR_PIN) and powered_since is not None:
        powered_since, powered_us = None, powered_us + time.now_us - powered_since


class Pin:
    IN, OUT = 1, 3

    def __init__(self, number, mode=None, value=None):
        self.number = number
        if mode:
            self.init(mode, value=value)

    def init(self, mode=None, value=None, hold=None):
        if mode == Pin.OUT:
            driven[self.number] = value
        if hold is not None:
            held.pop(self.number, None)
        if hold:
            held[self.number] = driven.get(self.number)
        _changed()

    def __call__(self, level):
        if self.number in driven:
            self.init(Pin.OUT, level)


class ADC:
    ATTN_11DB = 3

    def __init__(self, pin, atten):
        self._pin = pin.number

    def read_uv(self):
        if self._pin == BATTERY_PIN:
            return microvolts(-1)
        if powered_since is None or time.now_us - powered_since < SETTLE_US:
            return 0
        return microvolts(sum(driven[pin] << bit for bit, pin in enumerate(SELECT_PINS)))


class UART:
    """`on_uart` is the far end. What it says while the board sleeps is lost."""

    def __init__(self, number, baud, *, tx, rx, txbuf, rxbuf=256):
        self._byte_us, self._room = 10_000_000 // baud, txbuf

    def write(self, data, start=0, length=None):
        global sending_until
        data = bytes(data[start : length and start + length])
        assert len(data) <= self._room, "this write would block"
        sending_until = max(sending_until, time.now_us) + len(data) * self._byte_us
        on_uart.hear(data, sending_until)

    def txdone(self):
        return time.now_us >= sending_until

    def any(self):
        return on_uart.count_said()

    def read(self, count):
        return on_uart.take_said(count) or None


sending_until = 0


class WDT:
    def __init__(self, timeout):
        time.watchdog_us = 1000 * timeout
        self.feed()

    def feed(self):
        time.fed_us = time.now_us


class RTC:
    def memory(self, content=None):
        global rtc_memory
        if content is not None:
            assert len(content) <= 2048
            rtc_memory = bytes(content)
        return rtc_memory


def reset_cause():
    return cause


def _sleep(milliseconds, mode):
    assert time.now_us >= sending_until, "sleep has cut off the UART"
    levels = dict(driven)
    driven.clear()
    _changed()
    time.let_pass(1000 * milliseconds, mode)
    on_uart.take_said(on_uart.count_said())
    return levels


def lightsleep(milliseconds):
    driven.update(_sleep(milliseconds, "light"))
    _changed()


def deepsleep(milliseconds):
    global cause
    time.watchdog_us, cause = 0, DEEPSLEEP_RESET
    _sleep(milliseconds, "deep")
    raise DeepSleep


def reset():
    raise SystemExit("the node has crashed")
