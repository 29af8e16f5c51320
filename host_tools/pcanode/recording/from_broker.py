"""Exact readings from a running node, through the broker, while its alarms go on."""

import math
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from paho.mqtt.client import MQTTMessage

from pcanode import wire
from pcanode.errors import UserError
from pcanode.model import Floats, Model
from pcanode.mqtt import topics
from pcanode.mqtt.broker import Broker, Connection, UnreachableError

_LEASE_S = 30  # the node stops by itself this long after we last asked
_RENEW_S = 5.0
_LAST_FRAMES_S = 1.0
_PATIENCE_S = 30.0
_FRAMES_TO_WAIT = 50
_ONLINE_S = 5.0

Readings = tuple[NDArray[np.int64], Floats, Floats]


def exact_readings(broker: Broker, node: str, model: Model, seconds: float) -> Iterator[Readings]:
    """Blocks of sample numbers, Unix times and readings (NaN if missing), in order.

    Numbers count on across a restart of the node, and skip what was lost.
    """
    recorder = _Recorder(broker, topics.node_name(node), model)
    try:
        recorder.wait_for_node()
        end, asked = time.monotonic() + seconds, -math.inf
        while (now := time.monotonic()) < end:
            if now - asked >= _RENEW_S:
                asked = now
                recorder.ask(math.ceil(min(end - now, _LEASE_S)))
            yield from recorder.listen(min(end - now, 0.5))
            if recorder.ignored and end - now < seconds - _PATIENCE_S:
                raise UserError(
                    f"{node} sends no exact readings: let the broker pass on "
                    f"{broker.topic(node, topics.RECORD)}, or raise max_frame in its profile"
                )
        recorder.ask(0)
        yield from recorder.listen(_LAST_FRAMES_S)
    finally:
        recorder.ask(0)
        recorder.close()


class _Recorder:
    def __init__(self, broker: Broker, node: str, model: Model) -> None:
        self._broker, self._node, self._model = broker, node, model
        self._topics = [broker.topic(node, leaf) for leaf in (topics.FRAMES, topics.PRESENCE)]
        self._timeline = wire.Timeline()
        self._online: bool | None = None
        self._frames: list[wire.Frame] = []
        self._kinds = Counter[wire.Kind]()
        self._boot = self._last_seq = -1
        self._seq_offset = 0
        self._start = math.inf  # of the node, in Unix time
        self._connection = Connection(broker, self._take)
        self._connection.open(self._topics)

    @property
    def ignored(self) -> bool:
        """Whether the node sends frame after frame, but no exact one."""
        return self._kinds.total() > _FRAMES_TO_WAIT and not self._kinds[wire.Kind.EXACT]

    def wait_for_node(self) -> None:
        deadline = time.monotonic() + _ONLINE_S
        while not self._online and time.monotonic() < deadline:
            self._step()
        if self._online is None:
            raise UserError(
                f"{self._broker} knows no node {self._node!r} under {self._broker.prefix}/; "
                "`pcanode monitor` shows the names"
            )
        if not self._online:
            raise UserError(f"{self._node} is offline; check its power and its Wi-Fi")

    def ask(self, seconds: int) -> None:
        self._connection.client.publish(self._broker.topic(self._node, topics.RECORD), str(seconds))

    def listen(self, seconds: float) -> Iterator[Readings]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._step()
        frames, self._frames = self._frames, []
        arrived = time.time()
        fresh: list[wire.Placed] = []
        for frame in frames:
            if frame.model_id != self._model.model_id:
                raise UserError(
                    f"{self._node} runs model 0x{frame.model_id:08X}, not this one "
                    f"(0x{self._model.model_id:08X}); give the model.py that it was deployed with"
                )
            self._kinds[frame.kind] += 1
            placed = self._timeline.place(frame)
            if placed.boot > self._boot:
                yield from self._decode(fresh)
                fresh, self._boot, self._start = [], placed.boot, math.inf
                self._seq_offset = self._last_seq + 1
            if placed.boot == self._boot:
                self._start = min(self._start, arrived - placed.uptime / 1000)
                if frame.kind is wire.Kind.EXACT and placed.arrival is wire.Arrival.NEW:
                    fresh.append(placed)
        yield from self._decode(fresh)

    def close(self) -> None:
        self._connection.close()

    def _decode(self, frames: list[wire.Placed]) -> Iterator[Readings]:
        model = self._model
        if block := wire.read_exact(frames, len(model.channels)):
            seq = block.seq + self._seq_offset
            self._last_seq = int(seq[-1])
            yield seq, self._start + block.uptime / 1000, model.mean + model.step * block.readings

    def _step(self) -> None:
        if not self._connection.step(0.05):
            time.sleep(1)
            try:
                self._connection.open(self._topics)
            except UnreachableError:
                return  # the node keeps its frames meanwhile

    def _take(self, message: MQTTMessage) -> None:
        self._connection.client.ack(message.mid, message.qos)
        if message.topic == self._topics[1]:
            self._online = topics.read_presence(bytes(message.payload)).get("online", self._online)
        else:
            self._online = True
            self._frames += wire.Splitter().feed(topics.split_ticket(bytes(message.payload))[1])
