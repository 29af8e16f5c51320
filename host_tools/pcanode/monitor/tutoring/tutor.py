"""What all the nodes' tutoring shares, and each one's turn after a commit."""

import time
from collections.abc import Callable
from pathlib import Path

from pcanode import wire
from pcanode.errors import UserError
from pcanode.monitor.receiver import Receiver
from pcanode.monitor.receiver.summary import News
from pcanode.monitor.tutoring.pupil import Policy, Pupil, School
from pcanode.monitor.tutoring.reviewer import Reviewer
from pcanode.updates import keys
from pcanode.updates.exchange import Answer

_TURNS_S = 0.05  # between two reads of the inlet, which must have most of the time


class Tutor:
    """An outlet. `send(node, message)` reaches a node; an empty message withdraws the last."""

    def __init__(
        self,
        receiver: Receiver,
        send: Callable[[str, bytes], object],
        database: Path,
        refit: Policy = "learnt",
        by_name: bool = True,
    ) -> None:
        """`refit` says whose models are replaced unasked. `by_name` is False on a cable."""
        self._receiver = receiver
        self._school = School(
            receiver, send, Reviewer(database), database.parent / "models", refit, by_name
        )
        self._pupils: dict[str, Pupil] = {}
        self._round: list[str] = []
        receiver.on_answer, receiver.on_model = self._hear, self._take_model

    def update(self, news: list[News]) -> None:
        """Nodes take turns, so that a thousand new models cannot hold up the receiver."""
        start = time.monotonic()
        self._round = self._round or list(self._receiver.summaries)
        while self._round and time.monotonic() - start < _TURNS_S:
            self._pupil(self._round.pop()).take_turn()

    def close(self) -> None:
        self._school.reviewer.close()

    def _pupil(self, name: str) -> Pupil:
        if name not in self._pupils:
            self._pupils[name] = Pupil(self._receiver.nodes[name], self._school)
        return self._pupils[name]

    def _hear(self, name: str, frame: wire.Frame) -> None:
        if name in self._receiver.summaries:
            self._pupil(name).hear(Answer.of(frame))

    def _take_model(self, name: str, sealed: bytes) -> None:
        try:
            self._receiver.add_model(keys.unseal(self._school.secret, sealed))
        except UserError as error:
            self._receiver.warn(f"a model that came for {name[:80]!r} is left out, as {error}")
