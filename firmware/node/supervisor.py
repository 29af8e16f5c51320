"""Keeps the node running: restarts it after an exception, and records why."""

import os
import sys
from time import sleep_ms

import machine
from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_NEW_ERROR_PATH = "pcanode-error.new"
_LAST_ERROR_PATH = "pcanode-error.txt"
_PAUSE_MS = const(3000)  # spares the flash when the node fails at every start
_IS_BOARD = sys.platform in ("rp2", "esp32")


def supervise(run: Callable[[str, bool], None]) -> None:
    """Call `run` with the reason for this start, and whether that was a failure."""
    try:
        try:
            run(*_read_restart_reason())
        except Exception as error:
            _store_error(error)
            if not _IS_BOARD:
                raise  # its service manager restarts it
            sys.print_exception(error)
            sleep_ms(_PAUSE_MS)
            machine.reset()
    except KeyboardInterrupt:
        from node.standby import stand_by

        stand_by()
        if _IS_BOARD:
            print("pcanode stopped. It starts again in a minute, unless you soft-reset.")


def _store_error(error: Exception) -> None:
    try:
        with open(_NEW_ERROR_PATH, "w") as file:
            file.write("%s: %s\n" % (type(error).__name__, str(error).replace("\n", " ")))
            sys.print_exception(error, file)
    except (OSError, MemoryError):
        pass  # restarting matters more


def _read_restart_reason() -> tuple[str, bool]:
    try:
        os.rename(_NEW_ERROR_PATH, _LAST_ERROR_PATH)
        with open(_LAST_ERROR_PATH) as file:
            return str(file.readline()).strip(), True
    except OSError:
        pass
    if sys.platform == "rp2":
        # machine.reset() goes through the watchdog too, so reset_cause() cannot tell them apart.
        # Bit 0 of the watchdog's REASON register says that its time ran out.
        is_rp2350 = "RP2350" in sys.implementation._machine
        reason = machine.mem32[0x400D8008 if is_rp2350 else 0x40058008]
        return "watchdog" if reason & 1 else "reset" if reason else "power on", reason & 1 == 1
    if sys.platform == "esp32":
        cause = machine.reset_cause()
        if cause == machine.WDT_RESET:
            return "watchdog", True
        return "power on" if cause == machine.PWRON_RESET else "reset", False
    return "started", False
