"""The node's side of an update: the whole firmware, told things through its console."""

import copy
import hashlib
import hmac
import json
import os
import subprocess
from contextlib import suppress

import numpy as np
import pytest

import pcanode
from alarms.scenes import RARELY, drifting_array
from learning.boards import answers_in
from monitor.playback import open_receiver
from pcanode import alarms, firmware, ports, wire
from pcanode.files import FIRMWARE
from pcanode.monitor.store import Stream
from pcanode.reference import reference_array
from pcanode.simulation import runtimes
from pcanode.updates import keys, talks
from pcanode.updates.packing import pack

FIRST, SECOND, LATER = reference_array(0, 600, 600, 3000)

# The power fails in the middle of the node's Nth change to its flash, from its first message on.
POWER_CUT = """
import builtins, os, sys
left = %d
def count():
    global left
    left -= "node.updates.messages" in sys.modules
    if not left:
        os.system("kill -9 $PPID")
class File:
    def __init__(self, file): self.file = file
    def __enter__(self): return self
    def __exit__(self, *_): self.file.close()
    def write(self, data):
        self.file.write(data[: len(data) // 2])
        count()
        self.file.write(data[len(data) // 2 :])
class Flash:
    def __getattr__(self, name):
        if name in ("rename", "remove"):
            count()
        return getattr(os, name)
def cutting(path, mode="r", plain=open):
    return plain(path, mode) if "r" in mode else count() or File(plain(path, mode))
builtins.open, sys.modules["os"] = cutting, Flash()
"""


@pytest.fixture(scope="module")
def old():
    return pcanode.fit(FIRST)


@pytest.fixture(scope="module")
def new():
    return pcanode.fit(SECOND)


@pytest.fixture
def board(new_board, old):
    board = new_board(LATER, 'kind = "serial"\nbatch = 8\nqueue_bytes = 30000').install(old).start()
    board.listen(len)
    return board


def overheard(talk, said):
    """The talk, with its messages noted."""
    answer = None
    while True:
        try:
            said.append(talk.send(answer))
        except StopIteration:
            return
        answer = yield said[-1]


def refusal_of(board, talk):
    with pytest.raises(talks.RefusedError) as refusal:
        board.talk(talk)
    return str(refusal.value)


def sending(board, packed):
    return talks._send(talks._Signer(keys.require(), "", board.talk(talks.greet())), packed)


def stored_whole(frames, models, tmp_path):
    """How many samples a receiver stores. All must decode to rows of the log."""
    with open_receiver(tmp_path / "pcanode.db") as receiver:
        for model in models:
            receiver.add_model(model)
        receiver.take_frames("n1", frames)
        news = receiver.commit()
        for boot in receiver.store.boots("n1"):
            model = receiver.store.model(boot.model_id)
            block = wire.read_samples(model, [*receiver.store.frames(boot, Stream.DATA)])
            for readings in block.readings:
                assert (np.abs(LATER - readings) <= model.tolerance + 1e-3).all(axis=1).any()
        return receiver.summaries["n1"].totals, [item.details["event"] for item in news]


def test_a_model_takes_over_with_no_restart_and_no_sample_lost(board, old, new, tmp_path):
    board.update(new)
    assert board.running() == new.model_id
    board.update(old)
    assert board.running() == old.model_id
    # Alarms and status overtake data, so the old model's last frames may come after the new's.
    late_data = sorted(board.frames, key=lambda frame: frame.samples > 0)
    totals, events = stored_whole(late_data, [old, new], tmp_path)
    assert (totals["samples"], totals["lost"]) == (sum(f.samples for f in board.frames), 0)
    assert events.count("model") == 2 and not {"reboot", "twin"} & set(events)
    board.update(new)
    assert board.start().running() == new.model_id


def test_a_power_cut_at_any_write_leaves_a_whole_node(board, old, new, tmp_path):
    running, wanted, outcomes = old, old, []
    for cut in range(1, 100):
        board.kill()
        (board.folder / "pcanode-update.part").unlink(missing_ok=True)
        (board.folder / "pcanode-challenge.bin").write_bytes(bytes(8))
        started = board.start(POWER_CUT % cut).listen(len)
        outcomes.append({wanted.model_id: "new", running.model_id: "old"}[started[-1].model_id])
        running = wanted if outcomes[-1] == "new" else running
        wanted = new if running is old else old
        with suppress(EOFError):
            board.update(wanted)
            board.running()
            break
    assert len(outcomes) > 20 and set(outcomes[1:]) == {"old", "new"}
    totals, _ = stored_whole(board.frames, [old, new], tmp_path)
    assert totals["samples"] == sum(frame.samples for frame in board.frames)


def test_an_update_goes_on_where_its_link_was_cut(board, new):
    """Each attempt gets one piece through, and half of the next."""
    said = []
    for _ in range(30):
        talk = talks.install(keys.require(), "", board.talk(talks.greet()), new, False)
        said.append(talk.send(board.ask(next(talk)).body))
        answer = board.ask(said[-1])
        if said[-1].startswith(b"I"):
            break
        board.write(ports.MESSAGE + talk.send(answer.body).hex()[:300].encode())
    assert board.running() == new.model_id
    assert len(said) == 1 + -(-len(pack(new, False)) // talks._PIECE_BYTES)


def test_what_is_forged_replayed_cut_or_for_another_node_is_refused(board, new_board, old, new):
    other = new_board(LATER).install(old).start()
    said = []
    greeting = board.talk(talks.greet())
    board.talk(overheard(talks.install(keys.require(), "", greeting, new, False), said))
    board.update(old)
    for message in said:
        assert "sent before" in str(board.ask(message).refusal)
        assert "not signed" in str(other.ask(message).refusal)
    greeting = board.talk(talks.greet())
    assert "not signed" in refusal_of(board, talks.install(b"x" * 32, "", greeting, new, False))
    message = next(talks.install(keys.require(), "", greeting, new, False))
    flipped = message[:20] + bytes([message[20] ^ 1]) + message[21:]
    for spoilt in (flipped, message[:-1], message[:3], b"", message + bytes(3000)):
        assert "not signed" in str(board.ask(spoilt).refusal)
    assert not board.ask(message).refusal
    assert "too large" in refusal_of(board, sending(board, bytes(1 << 18)))
    digest, signer = hashlib.sha256(pack(new, False)).digest(), talks._Signer
    early = signer(keys.require(), "", board.talk(talks.greet())).message(b"I", digest)
    assert "incomplete" in str(board.ask(early).refusal)
    assert board.running() == other.running() == old.model_id


def test_a_model_that_is_wrong_or_code_is_refused(board, old, new):
    def spoilt(**changes):
        return json.dumps(json.loads(pack(new, False)) | changes).encode()

    wrong_weights = json.loads(pack(old, False))["INTEGERS"]
    for packed, words in [
        (b'open("ran", "w")', "unsound"),
        (spoilt(CODING={**new.coding, "order": [99] * 16}), "unsound (order)"),
        (spoilt(CHANNELS=list("abcdefghijklmnop")), "'a' is not in settings"),
        (spoilt(INTEGERS=wrong_weights), "wrong result"),
    ]:
        assert words in refusal_of(board, sending(board, packed))
    assert board.running() == old.model_id
    assert not [*board.folder.glob("pcanode-model*"), *board.folder.glob("ran")]


@pytest.mark.parametrize(
    ("prelude", "words"),
    [
        ("import gc, sys\nclass Small:\n collect, threshold = gc.collect, gc.threshold\n"
         " mem_free = int\nsys.modules['gc'] = Small", "too little RAM"),
        ("import time\nfrom node.engines.fixed import FixedEngine as E\n"
         "E.project = lambda *a, f=E.project: (time.sleep_ms(5), f(*a))", "longer than the period"),
    ],
)  # fmt: skip
def test_a_node_takes_no_model_that_it_is_too_small_or_too_slow_for(new_board, new, prelude, words):
    board = new_board(LATER).install().start(prelude)
    greeting = board.talk(talks.greet())
    assert words in refusal_of(board, talks.install(keys.require(), "", greeting, new, True))
    assert board.running() == board.model.model_id


def test_a_node_that_is_short_of_ram_installs_by_a_restart_and_checks_then(new_board, old, new):
    board = new_board(LATER).install(old)
    prelude = (
        "import settings, sys\nsettings.reserve_memory = lambda: True\n"
        "class Machine:\n reset = sys.exit\nsys.modules['machine'] = Machine\n"
        "from node.links.serial import Link\n"
        "Link.close = lambda link: [link.poll() for _ in range(99)]  # as the MQTT link does"
    )
    invalid = json.loads(pack(new, False))
    invalid["INTEGERS"]["basis"].pop()
    for packed, expected_status in ((pack(new, False), None), (json.dumps(invalid).encode(), 1)):
        board.start(prelude).talk(sending(board, packed))
        assert board.process.wait(30) == 0
        board.start(prelude)
        if expected_status:
            assert board.process.wait(30) == expected_status
            board.start(prelude)
        assert board.running() == new.model_id


def test_a_model_that_fails_on_trial_gives_way_to_the_last_one(board, old, new):
    board.update(new)
    board.listen(lambda frames: frames and frames[-1].seq > 300)
    third = pcanode.fit(LATER[:600])
    board.start(
        "from node.frames.batch import Batch\nflush = Batch.flush\n"
        f"fails = lambda self: self._writer.model_id == {third.model_id} and self._seq > 50\n"
        "Batch.flush = lambda self: flush(self) or 1 / (not fails(self))"
    )
    with pytest.raises(EOFError):
        board.update(third)
        board.listen(lambda _: False)
    assert board.start().running() == new.model_id
    statuses = [wire.read_status(f) for f in board.frames if f.kind is wire.Kind.STATUS]
    assert statuses[-1].restart.startswith("ZeroDivisionError")
    assert board.install(old).start().running() == old.model_id  # the cable has the last word


def test_a_standing_alarm_goes_on_under_the_new_model(board, new):
    board.offset(np.where(np.arange(16) == 2, np.nan, 3 * (np.arange(16) == 5)))
    board.listen(lambda frames: frames and frames[-1].seq > frames[0].seq + 100)
    board.update(new)
    board.listen(lambda frames: frames and frames[-1].model_id == new.model_id)
    board.listen(lambda frames: frames and frames[-1].seq > 200)
    reports = [f for f in board.frames if (f.kind, f.model_id) == (wire.Kind.ALARM, new.model_id)]
    assert reports[0].seq == 0
    for frame in reports:
        standing = filter(None, alarms.read_frame(new, frame.seq, frame.payload).values())
        found = {event.channel: (event.cause, event.size) for event in standing}
        assert found == {"c2": ("missing", None), "c5": ("offset", pytest.approx(3, abs=1))}


def test_a_node_records_on_request(board, old):
    board.talk(talks.record(keys.require(), "", board.talk(talks.greet()), 50))
    board.listen(lambda frames: frames and frames[-1].seq > frames[0].seq + 100)
    decoded = wire.Decoder(old).decode(board.frames)
    assert len(decoded.exact) == 50
    readings = old.mean + old.step * decoded.exact.readings
    assert (np.abs(readings - LATER[decoded.exact.seq]) < 3 * old.step).all()


def test_a_slow_node_shows_its_last_sample_on_request_and_imports_no_update_code(new_board, old):
    board = new_board(LATER, rate=0.01).install(old)
    for path in (board.folder / "node" / "updates").glob("[!_]*"):
        path.unlink()
    first = board.start().listen(lambda frames: frames and frames[-1].samples)[-1]
    board.write(os.urandom(600).translate(None, b"?") + ports.ENQUIRY)
    assert board.listen(lambda frames: frames and frames[-1].samples)[-1] == first
    assert answers_in(board.frames)


def numbers_in(value, path=()):
    """The paths to each list, and to the first number of each."""
    if isinstance(value, dict):
        for key in value:
            yield from numbers_in(value[key], (*path, key))
    elif value != []:
        yield path
        if isinstance(value, list):
            yield from numbers_in(value[-1], (*path, -1))


@pytest.mark.parametrize("drifting", [False, True])
def test_every_size_and_number_that_reaches_viper_is_checked(drifting, new):
    model = pcanode.fit(drifting_array(0, 2000)[0], false_alarms=RARELY) if drifting else new
    check, values = firmware.load("node.updates.checks").check, json.loads(pack(model, False))
    check(values)
    hosts = {("CODING", "first_bytes"), ("CODING", "usual_bits")}
    for path in numbers_in({part: values[part] for part in ("CODING", "INTEGERS")}):
        if path[:2] in hosts:
            continue
        for extreme in (1 << 30, -1 << 30):
            spoilt = owner = copy.deepcopy(values)
            for key in path[:-1]:
                owner = owner[key]
            owner[path[-1]] = owner[path[-1]][:-1] if isinstance(owner[path[-1]], list) else extreme
            with pytest.raises(ValueError):
                check(spoilt)
                print(path, "is not checked")


def test_the_nodes_hmac_is_the_standard_one():
    cases = [(os.urandom(32), os.urandom(length)) for length in (0, 55, 64, 1000)]
    script = f"from node.updates.messages import hmac\nfor c in {cases}: print(hmac(*c).hex())"
    assert runtimes.unix().run({}, script).split() == [
        hmac.digest(*case, "sha256").hex() for case in cases
    ]


def test_stray_input_is_drained_without_allocating(tmp_path):
    script = (
        "import micropython, sys\nfrom node.console import Console\n"
        "console = Console()\nconsole.on_message = print\nmicropython.heap_lock()\n"
        "while console.poll(): pass\nmicropython.heap_unlock()\nprint(len(sys.stdin.buffer.read()))"
    )
    stray = tmp_path / "stray"
    stray.write_bytes(b"#pca\n" + np.random.default_rng(0).bytes(5000))
    with stray.open("rb") as file:
        command = [*runtimes.unix().command, "-c", script]
        assert subprocess.check_output(command, cwd=FIRMWARE, stdin=file) == b"0\n"
