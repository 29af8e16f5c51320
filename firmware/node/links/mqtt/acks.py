"""Passes the user's acknowledgements (`pcanode ack`) from the broker to the detector.

Each is retained under a topic of its own, which the node clears after handling it. In case that
message is lost, the flash holds the last characters of each topic that was handled.
"""

import os

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.pipeline import Pipeline

_PATH = "pcanode-acks.txt"
_TEMPORARY_PATH = "pcanode-acks.new"
_MAX_TOKENS = const(64)
_TOKEN_LENGTH = const(8)


def handle_ack(pipeline: Pipeline, topic: str, request: bytes) -> None:
    """`request` is "MODEL_ID CHANNEL". One for another model or an absent channel is ignored."""
    model_id, _, channel = request.strip().partition(b" ")
    is_valid = model_id == b"%d" % pipeline.frames.writer.model_id and channel.isdigit()
    is_valid = is_valid and int(channel) < pipeline.block.channel_count
    if is_valid and _add_token(topic[-_TOKEN_LENGTH:].encode()):
        pipeline.acknowledge(int(channel))


def _add_token(token: bytes) -> bool:
    """Store `token` in flash. Return False if it was there already, or cannot be stored."""
    try:
        with open(_PATH, "rb") as file:
            tokens = file.read().split()
    except OSError:
        tokens = []
    if token in tokens:
        return False
    try:
        with open(_TEMPORARY_PATH, "wb") as file:
            file.write(b" ".join(tokens[1 - _MAX_TOKENS :] + [token]))
        os.rename(_TEMPORARY_PATH, _PATH)
    except OSError:
        return False  # an unrecorded request might be applied again, and hide a later fault
    return True
