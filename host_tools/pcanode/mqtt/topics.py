"""The topics under PREFIX/NODE/, and the ticket that opens a node's message."""

import json
import re
from typing import Any

from pcanode.errors import UserError

DEFAULT_PREFIX = "pcanode"

FRAMES = "frames"  # from the node: a ticket, then whole frames
PRESENCE = "presence"  # from the node, retained: JSON, and its last will
RECEIPTS = "receipts"  # to the node: the tickets of what is stored, back to back
RECORD = "record"  # to the node: for how many seconds to send exact readings
ACKS = "acks"  # to the node, retained under ACKS/TOKEN, which the node empties: see `ack_request`
UPDATE = "update"  # to the node, retained until it has answered: see pcanode.updates
MODEL = "model"  # to the monitor: a model that `deploy` is about to install

TICKET_MARK = b"T"
TICKET_BYTES = 13
TICKETS_A_RECEIPT = 16  # with the longest topic, this fits the node's receive buffer

_LEVEL = r"\w[\w.-]*"
_NAME_BYTES = 64
_PREFIX_BYTES = 128


def is_node_name(name: str) -> bool:
    return bool(re.fullmatch(_LEVEL, name)) and len(name.encode()) <= _NAME_BYTES


def node_name(name: str) -> str:
    if not is_node_name(name):
        raise UserError(
            f"{name!r} cannot name a node: use up to {_NAME_BYTES} letters, digits and - _ ."
        )
    return name


def prefix(topic: str) -> str:
    topic = topic.removesuffix("/")
    if not re.fullmatch(f"{_LEVEL}(/{_LEVEL})*", topic) or len(topic.encode()) > _PREFIX_BYTES:
        raise UserError(f"{topic!r} cannot be the topic: write it like pcanode or pcanode/hall-a")
    return topic


def read_presence(payload: bytes) -> dict[str, Any]:
    """`online` and the node's counters, or nothing if the payload is something else."""
    try:
        presence = json.loads(payload)
    except (ValueError, RecursionError):
        return {}
    sound = isinstance(presence, dict) and isinstance(presence.get("online"), bool)
    return presence if sound else {}


def ack_request(model_id: int, channel: int) -> str:
    """Asks a node that runs this model to take the channel's present level as right."""
    return f"{model_id} {channel}"


def split_ticket(payload: bytes) -> tuple[bytes, bytes]:
    """The ticket and the frames. A gateway may publish frames without a ticket."""
    if payload.startswith(TICKET_MARK) and len(payload) >= TICKET_BYTES:
        return payload[:TICKET_BYTES], payload[TICKET_BYTES:]
    return b"", payload
