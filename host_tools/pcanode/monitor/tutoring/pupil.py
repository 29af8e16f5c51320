"""One node's tutoring: meet it, review it, and do as the review advises."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from pcanode import model_file
from pcanode.errors import UserError
from pcanode.learning.review import Advice, rest
from pcanode.model import Model
from pcanode.monitor.receiver import Receiver
from pcanode.monitor.receiver.node import Node
from pcanode.monitor.receiver.summary import Learning, Summary
from pcanode.monitor.store.refits import Offer
from pcanode.monitor.tutoring.reviewer import Reviewer
from pcanode.updates import keys, talks
from pcanode.updates.exchange import Answer, Exchange
from pcanode.wire.table import BOOT_SPAN

Policy = Literal["learnt", "all", "none"]

_CALM_S = 0.2  # for each node, between two reviews of a calm one: they then take a tenth of a core
_PATIENCE_S = 10.0  # for a node to describe itself, before its model is called unknown
_REFUSALS_S = 60.0  # between two notes of one kind, so that a flood cannot fill the disk


@dataclass
class School:
    receiver: Receiver
    send: Callable[[str, bytes], object]
    reviewer: Reviewer
    folder: Path  # for the models' files
    refit: Policy
    by_name: bool

    @cached_property
    def secret(self) -> bytes:
        """Read when first needed: the monitor may start before the deploy that makes it."""
        return keys.require()


class Pupil:
    def __init__(self, node: Node, school: School) -> None:
        self._node, self._school, self._tables = node, school, school.receiver.store.refits
        self._name = node.name if school.by_name else ""
        self._model_id: int | None = None
        self._boot, self._since = 0, 0.0  # and when that was first seen
        self._left: set[int] = set()  # the models that this monitor has replaced
        self._exchange: Exchange[None] | None = None
        self._tags: set[bytes] = set()  # of the last exchange
        self._review: Future[Advice] | None = None
        self._advice, self._reviewed_at = Advice(), 0
        self._recording_from: int | None = None
        self._due, self._not_before, self._setbacks = 0, 0.0, 0
        self._installed: tuple[Offer, int] | None = None  # and the boot that it was sent to
        self._refusals: dict[int, float] = {}

    @property
    def _summary(self) -> Summary:
        return self._school.receiver.summaries[self._node.name]

    def take_turn(self) -> None:
        summary = self._summary
        if not summary.boot:
            return
        if summary.boot.model_id != self._model_id:
            self._start_over(summary)
        if summary.boot.id != self._boot:
            self._boot, self._since = summary.boot.id, time.monotonic()
            if self._exchange:
                self._exchange.hurry()
        offer = self._tables.offer(summary.name)
        try:
            is_silent = time.monotonic() - self._since > _PATIENCE_S
            if not summary.model and is_silent and summary.connected is not False:
                self._since = math.inf
                self._school.receiver.touch(self._node).tell_if_unknown()
            if self._exchange and not self._exchange.results:
                self._exchange.repeat_if_due()
            elif self._review:
                self._follow(self._review, offer)
            elif offer and offer.accepted and offer.replaces == self._model_id:
                if self._installed != (offer, summary.boot.id):  # else its frames are on their way
                    self._talk(self._install(offer))
            elif summary.model:
                self._review_if_due(summary, summary.model)
        except UserError as error:
            self._give_up(error)
        if (learning := self._learning(summary, offer)) != self._node.learning:
            self._school.receiver.touch(self._node).learning = learning

    def hear(self, answer: Answer) -> None:
        exchange = self._exchange
        if exchange and answer.tag in exchange.tags:
            try:
                exchange.hear(answer)
            except UserError as error:
                self._give_up(error)
        elif (refusal := answer.refusal) and answer.tag not in self._tags:
            self._note_refusal(refusal)

    def _note_refusal(self, refusal: talks.RefusedError) -> None:
        if time.monotonic() >= self._refusals.get(refusal.code, 0):
            self._refusals[refusal.code] = time.monotonic() + _REFUSALS_S
            self._note("refused", f"refused an update from elsewhere: {refusal}")

    def _start_over(self, summary: Summary) -> None:
        """It runs another model."""
        assert summary.boot
        self._end_exchange()
        self._model_id = summary.boot.model_id
        self._review, self._advice, self._not_before = None, Advice(), 0.0
        self._due, self._recording_from = 0, None
        if self._model_id in self._left:  # it fell back, or the user put that one back
            self._rest()
        if self._model_id and not summary.model:
            self._talk(self._meet())

    def _review_if_due(self, summary: Summary, model: Model) -> None:
        samples, judged = _taken(summary), self._node.judge.concluded
        is_wanted = model.is_blank or self._school.refit != "none"
        if not (is_wanted and summary.boot and judged.boot == summary.boot.id):
            return
        samples -= max(summary.boot.end_sample - judged.seq, 0)
        if samples >= self._due and time.monotonic() >= self._not_before:
            self._reviewed_at = samples
            self._review = self._school.reviewer.submit(summary.name, judged, self._recording_from)

    def _follow(self, review: Future[Advice], offer: Offer | None) -> None:
        if not review.done():
            return
        self._review = None
        if error := review.exception():
            raise UserError(f"its review failed ({error})")
        before, advice = self._advice, review.result()
        self._advice, self._due = advice, self._reviewed_at + advice.wait
        if not advice.record:
            self._recording_from = None
        if advice.is_setback:
            self._rest()
        elif advice.model:
            self._talk(self._propose(advice.model, advice.reason, is_news=not offer))
        elif advice.record:
            self._talk(self._record(advice))
        elif not (advice.reason or advice.progress):
            self._setbacks = 0
            self._not_before = time.monotonic() + _CALM_S * len(self._school.receiver.nodes)
            if offer and not offer.accepted:
                self._tables.withdraw(offer.node)
        elif advice.progress != before.progress:
            self._tell_progress()

    def _tell_progress(self) -> None:
        if self._advice.progress and (learning := self._learning(self._summary, None)):
            self._tell(f"is {learning.text}", "learning")

    def _meet(self) -> talks.Talk[None]:
        blank = (yield from talks.greet()).description.blank_model()
        if blank.model_id == self._model_id:
            self._school.receiver.add_model(blank)
        self._school.receiver.touch(self._node).tell_if_unknown()

    def _record(self, advice: Advice) -> talks.Talk[None]:
        greeting = yield from talks.greet()
        boot = self._node.boots[-1]
        self._recording_from = self._recording_from or boot.id * BOOT_SPAN + boot.end_sample
        yield from talks.record(self._school.secret, self._name, greeting, advice.record)
        self._due = _taken(self._summary) + advice.wait
        self._tell_progress()

    def _propose(self, model: Model, reason: str, is_news: bool) -> talks.Talk[None]:
        greeting = yield from talks.greet()
        accepted = greeting.learns or self._school.refit == "all"
        if (waiting := self._tables.offer(self._node.name)) and waiting.accepted:
            return  # the user has said yes to the one that they saw
        assert self._model_id
        offer = Offer(self._node.name, self._model_id, model.model_id, reason, accepted)
        self._tables.make_offer(offer, model)
        if not accepted:
            self._rest()  # then make it again, from what has come since
            if is_news:
                how = f"install it with `pcanode accept --node {offer.node}`"
                self._note("offer", f"has a better model on offer, as {reason}; {how}")

    def _install(self, offer: Offer) -> talks.Talk[None]:
        school, model = self._school, self._tables.offered_model(offer.node)
        secret = school.secret
        school.receiver.add_model(model)
        path = school.folder / f"{offer.node}-{model.model_id:08X}.py"
        try:
            school.folder.mkdir(exist_ok=True)
            model_file.save(model, path)
        except OSError as error:
            raise UserError(f"{path} cannot be written: {error.strerror}") from None
        self._tell(f"is given the new model {path}", "learning")
        greeting = yield from talks.greet()
        self._left.add(offer.replaces)
        boot = self._node.boots[-1].id
        yield from talks.install(secret, self._name, greeting, model, greeting.learns)
        self._installed = offer, boot

    def _talk(self, talk: talks.Talk[None]) -> None:
        self._end_exchange()
        self._exchange = Exchange(talk, partial(self._school.send, self._node.name))

    def _end_exchange(self) -> None:
        if exchange := self._exchange:
            self._tags, self._exchange = exchange.tags, None
            exchange.close()

    def _give_up(self, error: UserError) -> None:
        self._end_exchange()
        self._tables.withdraw(self._node.name)
        self._advice = Advice(reason=str(error))
        verb = "refused an update" if isinstance(error, talks.RefusedError) else "keeps its model"
        self._note("refused", f"{verb}: {error}")
        self._rest()

    def _rest(self) -> None:
        self._setbacks += 1
        self._due = _taken(self._summary) + rest(self._setbacks)

    def _learning(self, summary: Summary, offer: Offer | None) -> Learning | None:
        advice, is_blank = self._advice, summary.model and summary.model.is_blank
        if offer and offer.replaces == self._model_id:
            if offer.accepted:
                return Learning(f"installing model 0x{offer.model_id:08X}")
            return Learning(f"a better model is ready, as {offer.reason}", offer=True)
        is_unanswered = advice.record and self._recording_from is None  # it may take no input
        if not advice.progress or is_unanswered:
            why = f": {advice.reason}" if advice.reason and not advice.model else ""
            return Learning(f"learning{why}") if is_blank else None
        have, need = advice.progress
        if is_blank and not advice.reason:
            have = min(have + _taken(summary) - self._reviewed_at, need)
        what = "learning" if is_blank else "recording for a new model"
        return Learning.so_far(what, have, need, advice.reason)

    def _tell(self, text: str, event: str) -> None:
        receiver = self._school.receiver
        receiver.touch(self._node).tell(receiver.clock.now(), text, event)

    def _note(self, event: str, text: str) -> None:
        receiver = self._school.receiver
        receiver.touch(self._node).note(receiver.clock.now(), event, text)


def _taken(summary: Summary) -> int:
    return summary.totals["samples"] + summary.totals["deleted"]
