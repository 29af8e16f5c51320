"""Transports for frames. Each module has a class `Link(BaseLink)`, built as `Link(frames, ...)`."""

import os

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from node.pipeline import Pipeline

# Status codes. Those from FAILED up are errors.
STARTING = const(0)
WORKING = const(1)
FAILED = const(2)
OUT_OF_MEMORY = const(3)

_ERROR_PATH = "pcanode-link.txt"
_MAX_ERROR_WRITES = const(16)  # in one boot, so that an intermittent link cannot wear the flash


class LinkError(Exception):
    """A connection attempt has failed. The message tells the user what to check."""


class BaseLink:
    """The interface of a transport. The node calls every method between two samples."""

    STATE: tuple[str, ...] = ("dropped",)

    def __init__(self) -> None:
        self.dropped = 0  # samples that did not fit in the queue
        self.status = STARTING, ""  # a status code, and the message of an error
        # Set by a node that takes updates. A link that has input calls it from `poll`.
        self.on_message: Callable[[bytes], None] | None = None
        self._error_write_count = 0

    def attach(self, pipeline: Pipeline) -> None:
        """Take the pipeline whose frames follow. It is called again for each new model."""

    def send(self, frame: bytearray, length: int, samples: int) -> None:
        """Queue a copy of `frame[:length]` without blocking.

        `samples` is the number of samples in it. Frames with none (alarms, status) leave first.
        """
        raise NotImplementedError

    def poll(self) -> bool:
        """Do a short step of work. Return True to be polled again soon, with the board awake."""
        raise NotImplementedError

    def has_unsent_frames(self) -> bool:
        raise NotImplementedError

    def get_sleep_limit_ms(self) -> int | None:
        """Return the longest time for which the board may sleep now, or None for no limit."""
        return None

    def get_batch_limit(self) -> int | None:
        """Return the number of samples at which `poll` ends a frame, if it ends any."""
        return None

    def handle_enquiry(self) -> None:
        """Respond to a receiver that has just opened the console's port."""

    def close(self) -> None:
        """Release the transport."""

    def set_status(self, code: int, message: str = "") -> None:
        """Print a new error and keep it in flash for `pcanode doctor`, until the link works."""
        if code == self.status[0] and message == self.status[1]:
            return
        self.status = code, message
        if message:
            print("pcanode:", message)
        try:
            if not message:
                os.remove(_ERROR_PATH)
            elif self._error_write_count < _MAX_ERROR_WRITES and message != _read_stored_error():
                self._error_write_count += 1
                with open(_ERROR_PATH, "w") as file:
                    file.write(message)
        except OSError:
            pass  # there was no file to remove, or the flash is full


def _read_stored_error() -> str:
    try:
        with open(_ERROR_PATH) as file:
            return str(file.read())
    except OSError:
        return ""
