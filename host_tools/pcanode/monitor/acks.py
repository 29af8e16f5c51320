"""Stores the user's word on a sensor. Whoever judges the node next takes it in its turn."""

import secrets

from pcanode.errors import UserError
from pcanode.health import Reason
from pcanode.monitor.judging import recall
from pcanode.monitor.receiver.summary import lacks_model
from pcanode.monitor.store import Boot, Store
from pcanode.monitor.store.verdicts import Ack
from pcanode.mqtt import topics
from pcanode.text import some

_PASSED_ON = "The monitor passes it on to the node, as soon as both are connected to the broker."
_NOT_PASSED_ON = (
    "The node is not told, as its link takes no input (that needs MQTT, and firmware newer than "
    "0.1.0). Its own alarm and pin stay on until the sensor agrees with the model."
)
_STEADY = (
    "If the sensor now reads at a new level, refit: until then the node measures Q from the "
    "old level, and sets the Q flag more often."
)


def acknowledge(
    store: Store, node: str, channel: str, reason: Reason, note: str, now: float
) -> list[str]:
    """Gives what to tell the user. `now` is by the computer's clock."""
    boot = _running(store, node)
    if not (model := store.model(boot.model_id)):
        raise UserError(f"{node} {lacks_model(boot.model_id)}")
    if channel not in model.channels:
        raise UserError(f"{node} has no sensor {channel!r}; name one of {some(model.channels, 64)}")
    if reason == "seen" and not _verdict(store, node, channel):
        raise UserError(f"nothing stands against {channel} of {node}, so there is nothing to see")
    token = secrets.token_hex(4) if reason != "seen" and store.verdicts.listens(node) else None
    request = topics.ack_request(model.model_id, model.channels.index(channel))
    note = " ".join(note.encode(errors="replace").decode().split())

    store.begin()  # so that it comes after every frame that is stored
    boot = _running(store, node)
    if boot.model_id != model.model_id:
        raise UserError(f"{node} has just started with another model; try again")
    place = _present(store, boot, now)
    store.verdicts.add_ack(Ack(0, node, boot.id, *place, channel, reason, note, token, request))
    store.commit()

    lines = [f"Noted. {node}: {_verdict(store, node, channel) or f'{channel} is trusted'}"]
    if reason != "seen":
        lines.append(_PASSED_ON if token else _NOT_PASSED_ON)
        lines += [] if model.is_tracking else [_STEADY]
    return lines


def _running(store: Store, node: str) -> Boot:
    return next(boot for boot in store.boots(node) if not boot.ended)


def _verdict(store: Store, node: str, channel: str) -> str:
    return "".join(v.text for v in recall(store, node)[1] if v.channel == channel)


def _present(store: Store, boot: Boot, now: float) -> tuple[int, int]:
    """The seq and uptime that the node has reached. Frames that still wait are from before."""
    seq = max(boot.seq, boot.end_sample)
    heard = boot.uptime_of(seq)
    uptime = max(store.clock(boot).uptime(now + store.eras()[-1].correction), heard)
    return seq + (int((uptime - heard) / 1000 / boot.period) if boot.period > 0 else 0), uptime
