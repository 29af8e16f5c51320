"""The outbox and the serial link, under MicroPython."""

import json
import subprocess

from pcanode import firmware
from pcanode.simulation import runtimes

PRELUDE = """
import json, micropython
from node.frames.writer import Writer
class FRAMES:
    writer = Writer(0, 173)  # frames of 200 bytes
"""


def answer(script):
    return json.loads(runtimes.unix().run({}, PRELUDE + script))


def test_alarms_leave_first_and_a_full_outbox_drops_and_counts_the_oldest_without_allocating():
    dropped, frames = answer("""
from node.links.outbox import Outbox
outbox = Outbox(FRAMES, 500)
frames = [bytearray([n] * 200) for n in range(6)]
def fill():
    micropython.heap_lock()
    for n in range(5):
        outbox.send(frames[n], 150 + n, 10 + n)
    outbox.send(frames[5], 20, 0)
    micropython.heap_unlock()
fill()
taken = []
while outbox.waiting:
    length = outbox.take()
    taken.append(list(outbox.frame[:length]))
print(json.dumps([outbox.dropped, taken]))
""")
    assert dropped == 10 + 11
    assert frames == [[5] * 20, [2] * 152, [3] * 153, [4] * 154]


def test_a_port_that_blocks_anyway_is_left_alone_afterwards():
    writes = answer("""
import time
from node.links.stream import StreamLink
writes = []
link = StreamLink(FRAMES, 500, lambda *_: writes.append(time.sleep_ms(120)), lambda: True)
link.send(bytearray(200), 200, 1)
for _ in range(10):
    link.poll()
print(len(writes))
""")
    assert writes == 1


def test_a_reader_that_stops_costs_frames_but_never_blocks_the_node(tmp_path):
    script = """
import sys
from node.links.serial import Link
link = Link(FRAMES, 500, 0)
for n in range(5000):
    link.send(bytearray([n % 251] * 100), 100, 1)
    link.poll()
    link.poll()
print(link.dropped, file=sys.stderr)
"""
    runtime = runtimes.unix()
    for path, text in firmware.with_imports({"script.py": PRELUDE + script}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*runtime.command, "script.py"], cwd=tmp_path, **pipes) as node:
        node.wait(30)
        sent, dropped = node.stdout.read(), int(node.stderr.read())
    assert sent == b"".join(bytes([n % 251]) * 100 for n in range(5000))[: len(sent)]
    assert len(sent) // 100 > 0 and 5000 - 6 <= dropped + len(sent) // 100 <= 5000


def test_a_users_link_gets_a_refused_frame_again():
    user = """
tries = []
class Radio:
    def send(self, frame):
        tries.append(list(frame))
        if len(tries) == 1:
            raise OSError(5)
        return len(tries) > 2
"""
    script = """
import time
from node.links.custom import Link
link = Link(FRAMES, Radio, 500)
link.send(bytearray([1, 2, 3]), 2, 1)
link.send(bytearray([4, 5, 6]), 3, 1)
while len(tries) < 4:
    link.poll()
    time.sleep_ms(10)
print(json.dumps(tries))
"""
    assert answer(user + script) == [[1, 2]] * 3 + [[4, 5, 6]]
