"""A board's clocks, in virtual time. Its ticks start again at each waking from deep sleep."""

import utime

radio_is_on = False
now_us = booted_us = 0
end_us = 1 << 60
watchdog_us = fed_us = 0
spent_us = {"awake": 0, "light": 0, "deep": 0}


class TheEnd(BaseException):
    pass


def let_pass(us, mode="awake"):
    global now_us
    assert mode == "awake" or not radio_is_on, "it sleeps with its radio on"
    now_us += us
    spent_us[mode] += us
    assert not watchdog_us or now_us - fed_us < watchdog_us, "the watchdog ran out"
    if now_us >= end_us:
        raise TheEnd


def ticks_us():
    let_pass(2)
    return (now_us - booted_us) % (1 << 30)


def ticks_ms():
    let_pass(2)
    return (now_us - booted_us) // 1000 % (1 << 30)


def ticks_add(ticks, delta):
    return (ticks + delta) % (1 << 30)


def ticks_diff(later, earlier):
    return (later - earlier + (1 << 29)) % (1 << 30) - (1 << 29)


def time_ns():
    return 1000 * now_us


def sleep_us(us):
    let_pass(us)


def time():
    return now_us // 1_000_000


def sleep_ms(ms):
    if radio_is_on:
        utime.sleep_ms(ms)
    let_pass(1000 * ms)
