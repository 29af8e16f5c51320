"""Runs main.py as a board would, from the start again at each waking from deep sleep."""

# ruff: noqa: PTH208 (MicroPython has no pathlib)

import builtins
import json
import os
import sys
import time
from array import array

import machine
import network  # noqa: F401
import vfs

BOOT_US = 900_000
writes = []
_open = open


def open_and_count(path, mode="r"):
    if "w" in mode:
        writes.append(path)
    return _open(path, mode)


def live(far_end, seconds, period, channels):
    """The file `microvolts` has a row for each period, with the battery's pin last."""
    with _open("microvolts", "rb") as file:
        table = array("i", file.read())
    width = channels + 1
    machine.microvolts = lambda c: table[int(time.now_us / 1e6 // period) * width + c % width]
    machine.on_uart, time.end_us, builtins.open = far_end, round(seconds * 1e6), open_and_count
    ours, wakings, pipeline_loads = set(sys.modules), 0, 0
    try:
        while True:
            time.booted_us = time.now_us
            time.let_pass(BOOT_US + wakings * 7919 % 15_000)
            try:
                if "bundle.bin" in os.listdir():
                    __import__("bundle")
                __import__("main").main()
            except machine.DeepSleep:
                wakings += 1
                pipeline_loads += "node.pipeline" in sys.modules
                vfs.umount(sys.path.pop(0))
            for name in set(sys.modules) - ours:
                del sys.modules[name]
    except time.TheEnd:
        spent = {mode: us / 1e6 for mode, us in time.spent_us.items()}
        spent["sensors"] = machine.powered_us / 1e6
        life = [far_end.log, spent, wakings, pipeline_loads, writes, machine.alarm_changes]
        print(json.dumps(life))
