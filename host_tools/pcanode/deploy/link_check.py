"""Makes sure that frames from the board come through its real link."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pcanode import firmware, ports, wire
from pcanode.deploy.session import OutOfRamError, Session
from pcanode.deploy.staging import Stage
from pcanode.errors import UserError
from pcanode.model import Model
from pcanode.profile import Profile

_LINK_SECONDS = 60  # to join a network and shake hands
_FIRST_FRAME_SECONDS = 30


def check_link(session: Session, stage: Stage, profile: Profile, model: Model) -> str:
    """Have the staged node send a sample on a link that is not serial. Return the result."""
    session.leftovers.append("pcanode-link.txt")
    with _subscribe(session, profile, model) as wait_for_frame:
        call = f"send_sample({1000 * _LINK_SECONDS})"
        code, problem = stage.follow("service.link_check", call, 2 * _LINK_SECONDS) or (None, "")
        if code == firmware.load("node.links").OUT_OF_MEMORY:
            raise OutOfRamError(problem)
        if not problem and wait_for_frame and not wait_for_frame():
            problem = "the broker took its frame and did not pass it on; see its access list"
    if problem:
        raise UserError(
            f"the board's {profile.link.kind} link does not work: {problem}. Nothing was changed; "
            "to deploy away from the node's network, add --offline"
        )
    if wait_for_frame:
        return "A frame from the board came through the broker"
    return f"The {profile.link.kind} link took a frame, whose arrival cannot be checked from here"


@contextmanager
def _subscribe(
    session: Session, profile: Profile, model: Model
) -> Iterator[Callable[[], bool] | None]:
    if not (mqtt := profile.link.mqtt):
        yield None
        return
    from pcanode.mqtt.probe import overhearing

    with overhearing(mqtt.broker, mqtt.name or session.facts.unique_id) as wait_for:
        yield wait_for and (
            lambda: wait_for(lambda data: _has_frame_of(model, wire.Splitter(), data))
        )


def wait_for_serial_frame(session: Session, model: Model) -> bool:
    splitter = wire.Splitter()
    deadline = time.monotonic() + _FIRST_FRAME_SECONDS
    with suppress(UserError, OSError), session.reopen() as port:
        while time.monotonic() < deadline:
            port.write(ports.ENQUIRY)  # a slow node's first frame may have come too soon
            if _has_frame_of(model, splitter, port.read(256)):
                return True
    return False


def _has_frame_of(model: Model, splitter: wire.Splitter, data: bytes) -> bool:
    return any(frame.model_id == model.model_id for frame in splitter.feed(data))
