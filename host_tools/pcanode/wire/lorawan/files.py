"""A file of uplinks: a line each, or as a server's console or storage API exports them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.text import some
from pcanode.wire.lorawan.device import Device
from pcanode.wire.lorawan.servers import Uplink, read_uplink
from pcanode.wire.output import Summary

_KEYS = ('"end_device_ids"', '"uplink_message"', '"deviceInfo"')


def holds_uplinks(start: bytes) -> bool:
    """Whether a file that starts so is a network server's JSON, and not a stream of frames."""
    return any(key in _text(start) for key in _KEYS)


@dataclass(frozen=True)
class _OneModel:
    only: Model

    def model_ids(self) -> list[int]:
        return [self.only.model_id]

    def model(self, model_id: int) -> Model | None:
        return self.only if model_id == self.only.model_id else None


class UplinkFile:
    """`frames` are those of the one device that runs the model, or else of the one named."""

    def __init__(
        self, model: Model, uplinks: Iterable[Uplink | None], device: str | None = None
    ) -> None:
        by_device: dict[str, list[Uplink]] = {}
        self._damaged = 0
        for uplink in uplinks:
            if uplink:
                by_device.setdefault(uplink.device, []).append(uplink)
            else:
                self._damaged += 1
        if not by_device:
            raise UserError("found no uplink with a payload; save the server's JSON as it comes")
        if device and device not in by_device:
            raise UserError(f"no uplink is from {device}; the file has {some(list(by_device))}")
        followed = {
            name: _follow(model, by_device[name]) for name in by_device if device in (None, name)
        }
        names = [name for name, (_, frames) in followed.items() if frames]
        if len(names) > 1:
            raise UserError(f"{some(names)} all run this model; choose one with --device")
        if not names:
            others = [d.model_id for d, _ in followed.values() if d.is_identified]
            raise UserError(
                f"no whole frame is from this model (0x{model.model_id:08X})"
                + (f" but from 0x{others[0]:08X}" if others else "")
                + "; give the model.py that the node ran"
            )
        self._uplinks, (self._device, self.frames) = by_device[names[0]], followed[names[0]]

    @classmethod
    def parse(cls, model: Model, content: bytes, device: str | None = None) -> "UplinkFile":
        return cls(model, _uplinks_in(_text(content)), device)

    def amended(self, summary: Summary) -> Summary:
        """The summary of its frames, with what only the uplinks show."""
        return replace(
            summary,
            size=sum(len(uplink.payload) for uplink in self._uplinks),
            duplicates=self._device.duplicates,
            malformed=summary.malformed + self._damaged,
            foreign=self._device.rejected,
        )


def _follow(model: Model, uplinks: list[Uplink]) -> tuple[Device, list[bytes]]:
    sessions: dict[str, list[Uplink]] = {}
    for uplink in sorted(uplinks, key=lambda uplink: uplink.time):
        sessions.setdefault(uplink.address, []).append(uplink)
    device, models = Device(), _OneModel(model)
    frames = [f for session in sessions.values() for u in session for f in device.take(u, models)]
    return device, [frame.raw for frame in frames + device.finish(models)]


def _text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), errors="replace")


def _uplinks_in(text: str) -> Iterator[Uplink | None]:
    """Wherever they are: behind a topic, in a list or in another object. None for a broken line."""
    decoder, at = json.JSONDecoder(), text.find("{")
    while at >= 0:
        end = at + 1
        try:
            message, after = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            if text[at - 1 : at] in "\n":
                yield None
        else:
            if uplink := read_uplink(message):
                end = after
                yield uplink
        at = text.find("{", end)
