"""Puts a model on a board: stage it beside the running node, test it there, then switch."""

import itertools
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcanode.deploy import battery, checks, dma, esp32_heap, link_check
from pcanode.deploy.facts import Label
from pcanode.deploy.image import ULAB_SHORTEST_PERIOD, can_accelerate, node_image
from pcanode.deploy.selftest import Look, SelfTest
from pcanode.deploy.session import OutOfRamError, Session, get_slot_directory
from pcanode.deploy.settings import WATCHDOG_MS
from pcanode.deploy.staging import SCRATCH, Stage, digest, writes
from pcanode.engines import accelerator
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.profile import Profile
from pcanode.quantities import duration, rate
from pcanode.text import Say, some
from pcanode.updates import keys

# The scheduler, the link and the ends of frames come on top: see benchmarks/rate.py.
_SCHEDULER_SHARE = 1.25
_LINK_SHARE = 1.08  # the part of that which large blocks do not spread
_NEW_MAIN = "pcanode/main.new"
_OLD_NODE_FILES = (
    *("error.new", "error.txt", "link.txt", "sleep.bin"),
    *("model.bin", "model.try", "update.part", "challenge.bin"),
)
_LAUNCHER = """\
# A deploy fills the other directory and then replaces this file with a rename, so that a power cut
# leaves one whole node or the other.
import sys

sys.path.insert(0, {directory!r})

import {modules}

main.main()
"""


def deploy(
    model: Model, profile: Profile, port: str | None, say: Say, force: bool, offline: bool
) -> None:
    """`force` moves a main.py that is not a node's out of the way. `offline` tries no link."""
    deployment = _Deployment(model, profile, say, offline)
    try:
        deployment.run(port, force)
    except KeyboardInterrupt:
        say(f"Stopped. The board {deployment.outcome}.")
        raise


class _Deployment:
    def __init__(self, model: Model, profile: Profile, say: Say, offline: bool) -> None:
        self._model, self._say, self._offline = model, say, offline
        self._profile, self._profile_without_dma = dma.with_dma(profile) or profile, profile
        self.outcome = "is as it was"  # should this stop now

    def run(self, port: str | None, force: bool) -> None:
        model, profile, say = self._model, self._profile, self._say
        profile.require_finished()
        for line in checks.cost(profile, model):
            say(line)
        if profile.link.mqtt and not self._offline:
            from pcanode.profile import mqtt as node_link

            if warning := node_link.check(profile.link.mqtt):
                say(f"Note: {warning}")
        with Session(port) as session:
            facts = session.facts
            if facts.node:
                self.outcome = f"goes on with its old node, model {facts.node.model}"
            say(f"Found {facts.describe()} on {session.device}")
            checks.require_fit(facts, profile, force)
            stage, engine = self._stage_best_engine(session)
            label = Label(session.spare_slot, f"{model.model_id:08x}", engine, profile.name)
            running = f"model {label.model} on the {engine} engine"
            if model.is_blank:
                running = "a node that learns its model from the monitor"
            self.outcome = "runs the old node or the new one; `pcanode doctor` says which"
            modules = "bundle, main" if stage.is_bundled else "main"
            self._switch(
                session, label.on(_LAUNCHER.format(directory=stage.directory, modules=modules))
            )
            self.outcome = f"runs the new node, {running}"
        if facts.is_unix:
            say(f"Deployed {running}. Start it there with `micropython main.py`.")
        elif profile.link.kind != "serial":
            say(f"Deployed {running}. It sends on its {profile.link.kind} link.")
        elif link_check.wait_for_serial_frame(session, model):
            say(f"Deployed {running}, and it is sending. Next: pcanode monitor")
        else:
            raise UserError(f"deployed {running}, but no frame came; run `pcanode doctor`")

    def _list_builds(self, session: Session) -> list[tuple[str, bool]]:
        """Each engine to try, and whether with the accelerator; the last takes the least RAM."""
        profile = self._profile
        engines = [profile.engine] if profile.engine != "auto" else session.facts.engines[::-1]
        if len(engines) > 1 and profile.period < ULAB_SHORTEST_PERIOD:
            self._say(f"Taking the fixed engine: ulab pauses too long for {rate(profile.period)}")
            engines = ["fixed"]
        is_accelerated = can_accelerate(profile, self._model) and bool(accelerator(self._model))
        can_shrink = "fixed" in engines and is_accelerated
        return [(engine, True) for engine in engines] + [("fixed", False)] * can_shrink

    def _stage_best_engine(self, session: Session) -> tuple[Stage, str]:
        model, profile, say = self._model, self._profile, self._say
        builds = self._list_builds(session)
        while True:
            engine, accelerate = builds.pop(0)
            say(f"Copying the node, with the {engine} engine")
            image = node_image(profile, model, engine, accelerate, keys.for_deploy(profile))
            stage = Stage(session, image, directory=get_slot_directory(session.spare_slot))
            try:
                self._check_wifi_memory(stage)
                look, seconds = self._run_self_test(
                    stage, SelfTest(profile, model, engine, accelerate)
                )
                if seconds <= profile.period:
                    self._describe_sensors(look)
                    self._check_power_and_link(session, stage, seconds)
                    return stage, engine
            except dma.ScanError as error:
                say(f"Note: the processor will scan, because DMA failed its self-test: {error}")
                self._profile = self._profile_without_dma
                return self._stage_best_engine(session)
            except OutOfRamError:
                if not builds:
                    raise
                say("That needs too much RAM")
                continue
            if engine == "fixed" or not builds:
                raise UserError(
                    f"a sample takes {duration(seconds)} on this board, {duration(look.seconds)} "
                    f"of it in the source; lower the rate to {_safe_rate(seconds)}, "
                    f"or {profile.source.faster}"
                )
            say(f"That is too slow for {rate(profile.period)}")

    def _check_wifi_memory(self, stage: Stage) -> None:
        if not (required_bytes := esp32_heap.get_required_bytes(self._profile)):
            return
        free_bytes = 0
        with suppress(OutOfRamError):
            (free_bytes,) = stage.call(("service.idf_heap", "measure_free_bytes()"))
        if free_bytes < required_bytes:
            raise OutOfRamError(esp32_heap.describe_shortage(self._profile, free_bytes))
        self._say(f"It leaves {free_bytes // 1000} kB of RAM to Wi-Fi")

    def _run_self_test(self, stage: Stage, test: SelfTest) -> tuple[Look, float]:
        """Gives a scan of the sensors, and the seconds that a sample takes."""
        profile, say = self._profile, self._say
        ram_bytes, scan = stage.call(("service.footprint", "footprint()"), Look.CALL)
        (answer,) = stage.call(test.call)  # in a fresh heap, as the node will be
        look = Look.from_answer(profile, scan)
        overhead = _SCHEDULER_SHARE
        if profile.source.driver == dma.DRIVER:
            look = replace(look, seconds=dma.check_scan(stage, profile))
            block_size = profile.link.framing["block_size"]
            overhead = _LINK_SHARE + (_SCHEDULER_SHARE - _LINK_SHARE) / block_size
            say(f"It scans by DMA, and processes {block_size} samples at a time")
        seconds = look.seconds + overhead * test.check(answer)
        if profile.watchdog and seconds > 0.9e-3 * WATCHDOG_MS:
            raise UserError(
                f"a sample takes {duration(seconds)}; set watchdog = false in the profile"
            )
        say(f"Self-test passed: {duration(seconds)} a sample, {ram_bytes / 1000:.0f} kB of RAM")
        faulty = look.seconds + overhead * test.faulty_seconds(answer)
        if seconds <= profile.period < faulty:
            say(
                f"Note: a sample takes {duration(faulty)} while sensors are faulty, so some will "
                f"then be skipped and counted; {_safe_rate(faulty)} would avoid that"
            )
        return look, seconds

    def _check_power_and_link(self, session: Session, stage: Stage, sample_seconds: float) -> None:
        model, profile, say = self._model, self._profile, self._say
        wakes = battery.time_wakes(profile, session, stage)
        for line in battery.report(profile, model, sample_seconds, wakes):
            say(line)
        if profile.link.kind != "serial" and not self._offline:
            say(f"Trying the {profile.link.kind} link")
            say(link_check.check_link(session, stage, profile, model))

    def _describe_sensors(self, look: Look) -> None:
        model = self._model
        by_name = dict(zip((c.name for c in self._profile.channels), look.readings, strict=True))
        if silent := [name for name in look.silent if name in model.channels]:
            self._say(f"Note: no reading from {some(silent)}; `pcanode doctor --board` shows more")
        elif model.is_blank:
            return
        elif model.q(np.array([by_name[name] for name in model.channels])) > 10 * model.q_limit:
            self._say("Note: the sensors now read far from the model, so expect an alarm")

    def _switch(self, session: Session, main: str) -> None:
        """One rename makes the staged node the one that boots."""
        facts = session.facts
        script = list(writes(_NEW_MAIN, main.encode()))
        script.append(f"assert digest({_NEW_MAIN!r}) == {digest(main.encode())!r}")
        if facts.has_foreign_main:
            names = (f"main.py.bak{number or ''}" for number in itertools.count())
            backup = next(name for name in names if name not in facts.names)
            script.append(f"copy('main.py', {backup!r})")
            self._say(f"Keeping the old main.py as {backup}")
        # If the connection breaks now, either directory may be the live one: leave both.
        session.leftovers = []
        session.run("\n".join([*script, f"os.rename({_NEW_MAIN!r}, 'main.py')"]))
        old_files = [f"pcanode-{name}" for name in _OLD_NODE_FILES]
        session.leftovers = [get_slot_directory(1 - session.spare_slot), SCRATCH, *old_files]


def _safe_rate(seconds: float) -> str:
    return rate(seconds / 0.9, digits=2)
