"""Takes the messages of every node, and commits them in batches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pcanode import wire
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.monitor.judging import Docket
from pcanode.monitor.receiver import identity
from pcanode.monitor.receiver.host_clock import HostClock, ReadClock, system_clock
from pcanode.monitor.receiver.node import Node
from pcanode.monitor.receiver.summary import News, Summary
from pcanode.monitor.store import Store, open_store
from pcanode.monitor.store.database import sole_use
from pcanode.mqtt import topics

MAX_NODES = 20_000
_MOST_WARNINGS = 20


class Receiver:
    def __init__(self, store: Store, read_clock: ReadClock) -> None:
        self.store = store
        self.clock = HostClock(store, read_clock)
        self._docket = Docket()
        self._last_ack = int(store.setting("last_ack") or 0)  # that the judges know of
        self.nodes = {name: Node(name, store, self.clock, self._docket) for name in store.nodes()}
        self.warnings: list[str] = []  # about no stored node; it only grows
        # Set by a tutor, which then also tells of models that are unknown:
        self.on_answer: Callable[[str, wire.Frame], None] | None = None
        self.on_model: Callable[[str, bytes], None] | None = None
        self._changed: dict[str, Node] = {}
        self._awaited: dict[str, object] = {}  # the unconfirmed counts of nodes not yet heard
        # As of the last commit. Other threads may copy it, or get a node from it.
        self.summaries: dict[str, Summary] = {n: node.summary() for n, node in self.nodes.items()}

    def add_model(self, model: Model) -> bool:
        """False if it was known. Frames that waited for it are read now."""
        if not self.store.add_model(model):
            return False
        for name in self.store.nodes(running=model.model_id):
            self.touch(self.nodes[name]).learn(model)
        return True

    def take_message(self, name: str, payload: bytes) -> bool:
        """A message of whole frames. False if its node is not taken."""
        if frame := wire.parse(payload):
            return self.take_frames(name, [frame])
        frames = wire.Splitter().feed(payload)
        taken = self.take_frames(name, frames)
        if sum(len(frame.raw) for frame in frames) < len(payload):
            if name in self.nodes:
                self.touch(self.nodes[name]).rejected += 1
            elif taken:
                self.warn(f"{name[:80]!r} sends messages that hold no frame; they are left out")
        return taken

    def take_frames(self, name: str, frames: list[wire.Frame]) -> bool:
        node = self._node(name) if frames else None
        if node:
            now = self.clock.now()
            for frame in frames:
                if frame.kind is not wire.Kind.ANSWER:
                    node.take(frame, now)
                elif self.on_answer:
                    self.on_answer(name, frame)
            if not self.on_answer:
                node.tell_if_unknown()
        return bool(node or not frames)

    def take_presence(self, name: str, payload: bytes, fresh: bool) -> None:
        """A node's presence message. One that the broker had retained is not `fresh`."""
        presence = topics.read_presence(payload)
        if presence and (name in self.nodes or (presence["online"] and fresh)):
            self.set_connected(name, presence["online"], fresh)
        if presence.get("online") and (name in self.nodes or len(self._awaited) < MAX_NODES):
            self.store.verdicts.set_listens(name, presence.get("acks") is True)
        if name in self.nodes:
            self.nodes[name].read_unconfirmed(presence.get("unconfirmed"))
            if fresh:
                self.nodes[name].read_dropped_notices(presence.get("dropped_notices"))
        elif len(self._awaited) < MAX_NODES:  # it may be years old, so it makes no node
            self._awaited[name] = presence.get("unconfirmed")

    def take_delivery(self, name: str, token: str) -> None:
        """A node has emptied the topic of an acknowledgement."""
        if ack := self.store.verdicts.deliver(name, token):
            text = f"has received the acknowledgement of {ack.channel}"
            self.touch(self.nodes[name]).tell(self.clock.now(), text, "delivered")

    def set_connected(self, name: str, connected: bool, fresh: bool = True) -> None:
        node = self._node(name)
        if not node:
            return
        now = self.clock.now()
        if fresh and connected != node.connected:
            word = "online" if connected else "offline"
            node.tell(now, f"is {word}", word)
        if fresh and connected:
            node.heard = now
        node.connected = connected

    def forget_presence(self) -> None:
        """The broker is gone, and may come back without what it knew."""
        for node in self.nodes.values():
            node.connected = None

    def warn(self, text: str) -> None:
        """Tell the user, once."""
        if text not in self.warnings and len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(text)

    def touch(self, node: Node) -> Node:
        """Have the next commit save and summarise this node."""
        self._changed[node.name] = node
        return node

    def commit(self, judging_s: float | None = None) -> list[News]:
        """Put all that was taken on the disk, and give the news.

        With `judging_s`, what cannot be judged in about that time waits for a later commit.
        """
        for node in self._changed.values():
            node.save()
        for ack in self.store.verdicts.acks_after(self._last_ack):
            self.nodes[ack.node].expect(ack.turn)
            self._last_ack = ack.id
            self.store.set_setting("last_ack", str(ack.id))
        for judge in self._docket.work(judging_s):
            self.touch(self.nodes[judge.node])
        changed, self._changed = self._changed, {}
        news = [item for node in changed.values() for item in node.take_news()]
        self.clock.now()
        self.clock.save()
        self.store.commit()
        for name, node in changed.items():
            self.summaries[name] = node.summary()
        return news

    def _node(self, name: str) -> Node | None:
        if name not in self.nodes:
            try:
                topics.node_name(name)
                if len(self.nodes) >= MAX_NODES:
                    raise UserError(f"one monitor takes {MAX_NODES:,} nodes: start another")
            except UserError as error:
                self.warn(f"frames are left out, as {error}")
                return None
            self.nodes[name] = Node(name, self.store, self.clock, self._docket)
            self.nodes[name].read_unconfirmed(self._awaited.pop(name, None))
        return self.touch(self.nodes[name])


@contextmanager
def open_receiver(
    database: Path, read_clock: ReadClock = system_clock, take_over: bool = False
) -> Iterator[Receiver]:
    """The one receiver that may write to this database."""
    with sole_use(database), open_store(database, write=True) as store:
        is_original = identity.settle_in(store, database, take_over)
        receiver = Receiver(store, read_clock)
        if not is_original:
            receiver.warn(
                f"{database} is a copy, so it leaves alone what a broker holds for the "
                "original; if it replaces that one, start it once with --take-over"
            )
        yield receiver
