"""Says what is on a board and what is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import pcanode
from pcanode.deploy import synthetic
from pcanode.deploy.facts import BUILT_SLOT, Facts
from pcanode.deploy.image import node_image, recorder_image
from pcanode.deploy.selftest import Look, SelfTest
from pcanode.deploy.session import Session
from pcanode.deploy.staging import Stage
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.profile import Profile
from pcanode.quantities import duration
from pcanode.reference import reference_array
from pcanode.text import Say, printable, quantity, some

_NODE_FLASH_BYTES = 250_000  # a second copy of a node, in blocks of 4 kB


@dataclass(frozen=True)
class Finding:
    text: str
    is_problem: bool = False


def examine(
    session: Session, profile: Profile | None, model: Model | None, say: Say
) -> Iterator[Finding]:
    """`say` tells of each step that takes a while."""
    facts = session.facts
    yield Finding(f"{facts.describe()}, on {session.device}")
    facts.require_supported(profile.board if profile else None)
    yield from _firmware(facts)
    yield from _node(session, model)
    if profile and model:
        try:
            profile.require_channels(model)
        except UserError as error:
            yield Finding(str(error), is_problem=True)
    model = model or pcanode.fit(reference_array(0, 1000)[0])
    for engine in facts.engines:
        say(f"Testing the {engine} engine")
        yield _self_test(session, model, engine)
    if profile:
        say("Reading the sensors")
        yield from _sensors(session, profile)


def _firmware(facts: Facts) -> Iterator[Finding]:
    yield Finding(
        f"{facts.heap_bytes // 1000:,} kB of RAM, {facts.free_bytes // 1000:,} kB of flash free"
    )
    if facts.free_bytes < _NODE_FLASH_BYTES:
        yield Finding("little flash is left for a deploy; remove some of your files", True)
    if facts.file_system == "VfsFat":
        yield Finding("FAT can lose main.py in a power cut; flash an official image", True)
    if not facts.architecture:
        yield Finding("this MicroPython runs no native code, so the node is many times slower")


def _node(session: Session, model: Model | None) -> Iterator[Finding]:
    facts = session.facts
    if not (node := facts.node):
        if facts.has_foreign_main:
            yield Finding("no node is deployed; its main.py is another program's, or edited")
        else:
            yield Finding(
                "node: copied by hand" if "node" in facts.names else "no node is deployed"
            )
        return
    yield Finding(
        printable(f"node: model {node.model}, {node.engine} engine, profile {node.profile}")
    )
    if model and node.model != f"{model.model_id:08x}":
        yield Finding(f"your model is {model.model_id:08x}, not the node's; deploy it", True)
    if node.slot != BUILT_SLOT and not session.has_files_in(node.slot):
        yield Finding("the node's files are gone; deploy again", True)
    if session.has_files_in(node.slot, ".mpy") and not facts.loads_our_mpy:
        yield Finding("this MicroPython cannot load the node's compiled files; deploy again", True)
    if facts.link_problem:
        yield Finding(f"the node's link last failed with: {printable(facts.link_problem)}", True)
    if facts.last_error:
        error = printable(facts.last_error.partition("\n")[0])
        yield Finding(f"since its deploy, the node has restarted after {error}", True)


def _self_test(session: Session, model: Model, engine: str) -> Finding:
    profile = synthetic.multiplexed(session.facts.board, model)
    test = SelfTest(profile, model, engine)
    try:
        seconds = test.check(*Stage(session, node_image(profile, model, engine)).call(test.call))
    except UserError as error:
        return Finding(str(error), is_problem=True)
    shape = f"{len(model.channels)} x {len(model.basis)}"
    return Finding(
        f"the {engine} engine passes its self-test: {duration(seconds)} a sample at {shape}"
    )


def _sensors(session: Session, profile: Profile) -> Iterator[Finding]:
    stage = Stage(session, recorder_image(profile))
    look = Look.from_answer(profile, *stage.call(Look.CALL))
    if look.survey:
        yield Finding(printable(look.survey))
    if profile.source.unfinished:
        yield Finding("copy the ids of the probes into [source], in the order of the names", True)
        return
    yield Finding(f"a scan of the sensors takes {duration(look.seconds)}")
    if look.seconds > profile.period:
        yield Finding(f"that is too slow for the rate; lower it, or {profile.source.faster}", True)
    for channel, reading in zip(profile.channels, look.readings, strict=True):
        if not np.isnan(reading):
            yield Finding(f"{channel.name} reads {quantity(reading, channel.unit, digits=5)}")
    for why in dict.fromkeys(look.silent.values()):
        names = [name for name, reason in look.silent.items() if reason == why]
        cause = why.words if why else "check the wiring and the power"
        yield Finding(f"no reading from {some(names, 64)}: {cause}", True)
