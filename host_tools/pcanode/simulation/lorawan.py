"""A simulated node's uplinks, as a network server would give them, and what they cost."""

import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pcanode import firmware
from pcanode.model import Model
from pcanode.quantities import DAY, rate
from pcanode.wire.lorawan import Uplink, things_stack_json

_RECORD = struct.Struct("<IBBB")  # as firmware/sim/lorawan.py writes it
_START = 1_767_225_600  # the first row is put at the start of 2026
_SLOWEST = ((11, 10), (51, 12), (125, 9), (242, 8))  # the largest spreading factor for a limit


def read_uplinks(records: bytes, model: Model, period: float) -> Iterator[Uplink]:
    at = 0
    while at < len(records):
        row, boot, port, length = _RECORD.unpack_from(records, at)
        at += _RECORD.size + length
        address = f"{zlib.crc32(bytes([boot]), model.model_id):08X}"
        yield Uplink("simulated", address, _START + row * period, port, records[at - length : at])


def write_uplinks(uplinks: Sequence[Uplink], path: Path) -> None:
    counters = Counter[str]()
    with path.open("w", encoding="utf-8") as file:
        for uplink in uplinks:
            print(things_stack_json(uplink, counters[uplink.address]), file=file)
            counters[uplink.address] += 1


def describe_cost(uplinks: Sequence[Uplink], limit: int, samples: int, period: float) -> str:
    airtime_ms, days = firmware.load("node.links.airtime").airtime_ms, samples * period / DAY
    slowest = next(factor for most, factor in _SLOWEST if limit <= most)
    seconds = {
        factor: sum(airtime_ms(len(uplink.payload), factor) for uplink in uplinks) / 1000 / days
        for factor in sorted({7, min(9, slowest), slowest})
    }
    each = ", ".join(f"{on_air:,.1f} s at SF{factor}" for factor, on_air in seconds.items())
    return (
        f"{len(uplinks):,} uplinks of up to {limit} bytes, {samples / len(uplinks):.1f} samples "
        f"each. At {rate(period)}, a day takes {len(uplinks) / days:,.1f} uplinks, and on the air "
        f"{each}"
    )
