"""The keys of [link] that every kind has: how large frames are, and how long they wait."""

from typing import Any

from pcanode.profile.section import Section, optional, setting
from pcanode.profile.values import choice, integer, number, switch
from pcanode.quantities import BYTES, SECONDS
from pcanode.wire.frames import MAX_BATCH, MAX_FRAME
from pcanode.wire.settings import MIN_FRAME

_KINDS = {kind: kind for kind in ("serial", "uart", "mqtt", "lorawan", "custom")}
_KINDS |= {"usb": "serial", "lora": "lorawan"}


class LinkSection(Section):
    kind = setting(choice(_KINDS), "serial")
    plain = setting(switch, False)
    batch = optional(integer(1, MAX_BATCH))
    latency = optional(number(0, 1e7, SECONDS))
    max_frame = optional(integer(MIN_FRAME, MAX_FRAME, BYTES))

    @property
    def framing(self) -> dict[str, Any]:
        options = {key: getattr(self, key) for key in ("plain", "batch", "latency", "max_frame")}
        return {key: value for key, value in options.items() if value is not None}
