"""The RAM that an ESP32 needs outside Python's heap: see firmware/node/esp32_heap.py."""

from pcanode.profile import Profile

# The network thread's stack takes 9 kB. The rest is for the buffers of Wi-Fi and TCP.
_CONNECTION_BYTES = 30_000
# ESP-IDF's manual gives 42 kB for a TLS connection, and the thread's stack takes 8 kB more.
_TLS_BYTES = 50_000


def get_required_bytes(profile: Profile) -> int:
    """Return the bytes that must stay free after Wi-Fi has initialised; 0 if there is none."""
    if not (profile.board.is_esp32 and profile.link.uses_wifi):
        return 0
    mqtt = profile.link.mqtt
    return _CONNECTION_BYTES + (_TLS_BYTES if mqtt and mqtt.broker.tls else 0)


def is_divided(profile: Profile) -> bool:
    """Return whether the node sizes Python's heap, which would otherwise take all of the RAM."""
    is_large = len(profile.channels) > 16 or bool(profile.power.deep_from)
    return profile.board.is_esp32 and (profile.link.uses_wifi or is_large)


def describe_shortage(profile: Profile, free_bytes: int) -> str:
    """Return the message for a node that leaves only `free_bytes`, with the remedy."""
    mqtt = profile.link.mqtt
    part, remedy = "Wi-Fi", "use fewer channels or components, or lower queue_bytes"
    if mqtt and mqtt.broker.tls:
        part = "TLS"
        remedy = "use a board with PSRAM and its SPIRAM image, or mqtt:// on a network you trust"
    return (
        f"{part} does not fit beside the node on this board: it needs "
        f"{get_required_bytes(profile) // 1000} kB of RAM, and {free_bytes // 1000} kB are left. "
        f"Nothing was changed; {remedy}"
    )
