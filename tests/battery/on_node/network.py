"""Wi-Fi, whose sockets are the computer's. While it is on, time has to pass for real."""

import _thread
import sys
import time

STA_IF = 0


class WLAN:
    def __init__(self, interface):
        pass

    def active(self, on):
        time.radio_is_on = on

    def isconnected(self):
        return time.radio_is_on


class Threads:
    """A board's stack is too small for a computer."""

    start_new_thread, stack_size = _thread.start_new_thread, id


class Esp32:
    """A heap with ample RAM, as with PSRAM."""

    HEAP_DATA = HEAP_EXEC = 0

    def idf_heap_info(self, _):
        return [(1 << 28,) * 4]


sys.modules.update(_thread=Threads, ntptime=Threads, esp32=Esp32())
