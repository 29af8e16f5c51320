"""Hands the board to whoever pressed Ctrl-C, and takes it back if they go away."""

import sys

import machine

_timers: list[machine.Timer] = []  # a timer that is collected stops


def stand_by() -> None:
    """Disarm the watchdog, and reset a minute after the last call. A soft reset cancels that."""
    if sys.platform == "rp2":
        is_rp2350 = "RP2350" in sys.implementation._machine
        machine.mem32[0x400D8000 if is_rp2350 else 0x40058000] = 0  # the watchdog's CTRL register
    elif sys.platform == "esp32":
        machine.WDT(timeout=1 << 29).feed()  # it cannot be stopped, but this is six days
    else:
        return
    if not _timers:
        _timers.append(machine.Timer(-1 if sys.platform == "rp2" else 0))
    _timers[0].deinit()
    _timers[0].init(mode=machine.Timer.ONE_SHOT, period=60_000, callback=lambda _: machine.reset())
