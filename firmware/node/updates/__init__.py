"""Takes a new model over the link. docs/learning.md explains it, and wire-format.md the messages.

Only this file is always in RAM. `messages` is imported at the first message, `install` when a whole
model has arrived, and `stored` at a start only if the flash holds such a model.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from node.stages import Stages
    from node.updates.messages import MessageHandler


class Updates:
    def __init__(self, is_ram_short: bool, salt: bytes, key: bytes, description: bytes) -> None:
        """`salt` identifies the deploy, and `key` signs its messages.

        If `is_ram_short`, two models do not fit side by side, and a new one takes a restart.
        """
        self._is_ram_short = is_ram_short
        self._salt, self._key, self._description = salt, key, description
        self._learns = False  # whether a monitor may replace the model unasked
        self._is_received = False  # whether the model came over the link
        self._handler: MessageHandler | None = None

    def load_model(self, has_failed: bool) -> Any:
        """Return the last model received, or else model.py. `has_failed` rolls back a new one."""
        if any(name.startswith("pcanode-model.") for name in os.listdir()):
            from node.updates import stored

            if has_failed:
                stored.remove_file(stored.UNCONFIRMED)
            if received := stored.load_newest(self._salt):
                if self._is_ram_short and stored.UNCONFIRMED in os.listdir():
                    from node.updates.checks import check

                    check(received.values)  # it was stored unchecked; an exception rolls it back
                    del sys.modules["node.updates.checks"], globals()["checks"]
                self._learns, self._is_received = received.LEARNS, True
                return received
        model = __import__("model")
        self._learns = not model.BASIS
        return model

    def attach(self, stages: Stages) -> None:
        """Take the running stages: first those of `load_model`, then those of each new model."""
        self._stages = stages
        if self._is_received or self._handler:
            from node.updates import stored

            stages.pipeline.tasks.append(stored.confirm_later(stages.pipeline.block))

    def handle_message(self, message: bytes) -> None:
        try:
            if not self._handler:
                from node.updates.messages import MessageHandler

                max_frame = self._stages.pipeline.frames.writer.max_frame
                identity = self._salt, self._key, self._description
                self._handler = MessageHandler(
                    *identity, self._learns, max_frame, self._is_ram_short
                )
        except MemoryError:
            return  # sampling has priority
        self._handler.handle(message, self._stages)
