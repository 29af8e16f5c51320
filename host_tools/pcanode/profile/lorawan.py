"""The [link] section of a LoRaWAN node, and its keys."""

import re
from typing import Any, NamedTuple

from pcanode.errors import UserError
from pcanode.mqtt import secrets
from pcanode.profile.framing import LinkSection
from pcanode.profile.section import setting
from pcanode.profile.values import choice, gpio, integer, number
from pcanode.quantities import BYTES, SECONDS

_HOUR_MS = 3_600_000


class Region(NamedTuple):
    least_limit: int  # bytes in an uplink at the slowest data rate
    duty_cycle: float
    has_sub_bands: bool = False


_REGIONS = {
    "EU868": Region(51, 0.01),
    "US915": Region(11, 1, has_sub_bands=True),
    "AU915": Region(11, 1, has_sub_bands=True),
    "AS923": Region(11, 0.01),
    "IN865": Region(51, 0.01),
    "KR920": Region(51, 0.01),
}


class LorawanSection(LinkSection):
    tx = setting(gpio)
    rx = setting(gpio)
    region = setting(choice({name: name for name in _REGIONS}))
    sub_band = setting(integer(1, 8), 2)
    airtime = setting(number(10, 86_400, SECONDS), 30.0)
    queue_bytes = setting(integer(256, 60_000, BYTES), 2048)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of the node's Link, but for the wiring, the batch and the keys."""
        if self.max_frame:
            raise self.error("max_frame", "follows the data rate on LoRaWAN; remove it")
        region, first = _REGIONS[self.region], 8 * (self.sub_band - 1)
        channels = f"{first}-{first + 7}" if region.has_sub_bands else ""
        return {
            "network": {"region": self.region, "channels": channels},
            "least_limit": region.least_limit,
            "hourly_ms": round(region.duty_cycle * _HOUR_MS),
            "budget_ms": round(1000 * self.airtime),
        }


def refuse_keys(values: Any) -> None:
    for key in values:
        if re.search("key|eui", key, re.IGNORECASE):
            raise UserError(
                f"take {key} out of the profile: lorawan_dev_eui, lorawan_join_eui and "
                f"lorawan_app_key go in {secrets.FILE} or the environment"
            )


def keys() -> tuple[str, str, str]:
    """DevEUI, JoinEUI and AppKey, in the forms in which the servers' consoles show them."""
    saved = secrets.load()
    return (
        _hexadecimal("lorawan_dev_eui", saved.lorawan_dev_eui, 16),
        _hexadecimal("lorawan_join_eui", saved.lorawan_join_eui or "0" * 16, 16),
        _hexadecimal("lorawan_app_key", saved.lorawan_app_key, 32),
    )


def _hexadecimal(name: str, typed: str, length: int) -> str:
    digits = re.sub(r"0X|[\s:,{}-]", "", typed.upper())
    if not re.fullmatch(f"[0-9A-F]{{{length}}}", digits):
        raise UserError(
            f"set {name} in {secrets.FILE}, or PCANODE_{name.upper()}, to the {length} "
            "hexadecimal digits that the network server shows for the device"
        )
    return digits
