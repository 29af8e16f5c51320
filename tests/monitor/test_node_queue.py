"""The node's queue and its publishers, under MicroPython."""

import pytest

from monitor.rig import free_port
from overflow import model_files
from pcanode.profile import mqtt as node_link
from pcanode.simulation import runtimes

LOSSY_PATH = """
import random
from node.links.mqtt.publisher import TICKET_BYTES, Publisher

random.seed(1)
publisher = Publisher(1, 4096, 1024)
queue = publisher.queue
queue.head = queue.cursor = queue.acked = queue.tail = (1 << 29) - 5000  # about to wrap
accepted, stored, tickets = set(), set(), []
refused = 0
for step in range(6000):
    now = step * 100
    if step < 4000:
        frame = bytearray(b"%d:" % step + b"x" * random.randint(0, 400) + b";")
        if queue.put(frame, len(frame), 1):
            accepted.add(bytes(frame))
        else:
            refused += 1
    if random.random() < 0.01:
        publisher.restart(now)
    message = publisher.take_message(now) or publisher.take_probe(now)
    if message and random.random() < 0.9:
        stored.update(part + b";" for part in message[TICKET_BYTES:].split(b";")[:-1])
        tickets.append(message[:TICKET_BYTES])
    while tickets and random.random() < 0.5:
        ticket = tickets.pop(0)
        if random.random() < 0.9:
            publisher.handle_receipt(ticket)
print(stored == accepted, queue.tail == queue.head, len(accepted) > 1000, refused > 0)
"""

NO_RECEIVER = """
from node.links.mqtt.publisher import Publisher

def messages(number, period_ms):
    publisher, count, longest = Publisher(number, 1 << 17, 1024), 0, 0
    for now in range(0, 1000 * period_ms, period_ms):
        publisher.queue.put(bytearray(90), 90, 32)
        count += publisher.take_message(now) is not None
        longest = max(longest, publisher.queue.get_unsent_bytes() // 94 * period_ms)
    print(count, longest)

messages(1, 320), messages(1, 10_000), messages(1, 600_000), messages(0, 320)
"""

LONG_OUTAGE = """
import micropython
import model
from node.frames.status import Status
from node.links.mqtt import Link
from node.pipeline import Pipeline
from node.block import MISSING

def process_samples(pipeline):
    for n in range(200000):
        for c in range(16):
            pipeline.block.words[c] = (n * 7919 + c * c * 104729) % 1001 - 500
        if n // 20000 % 2:
            pipeline.block.words[3] = MISSING
        pipeline.block.uptimes[0] = n
        pipeline.process()
        yield pipeline.block

pipeline = Pipeline(model, "fixed")
link, status = Link(pipeline.frames, **LINK), Status(pipeline.frames.writer, "")
pipeline.frames.writer.connect(link.send, 1)
link.attach(pipeline)
while not link.status[1]:
    link.poll()
link.poll()
steps = process_samples(pipeline)
next(steps)
micropython.heap_lock()
for block in steps:
    link.poll()
    if block.seq % 500 == 0:
        status.send(block, 0, link.dropped)
micropython.heap_unlock()
link.close()
print("result", link.dropped > 150000, link.dropped_notices)
"""


def test_every_accepted_frame_crosses_a_path_that_loses_messages_and_receipts():
    output = runtimes.unix().run({}, LOSSY_PATH)
    assert output.split() == ["True"] * 4


def test_without_receipts_samples_fill_their_messages_but_alarms_and_slow_nodes_do_not_wait():
    lines = runtimes.unix().run({}, NO_RECEIVER).splitlines()
    quick, middling, slow, alarms = ([*map(int, line.split())] for line in lines)
    assert quick[0] < 110 and middling[0] < 350 and max(quick[1], middling[1]) <= 30_000
    assert slow == alarms == [1000, 0]


def test_a_long_outage_allocates_nothing_and_leaves_room_for_every_new_alarm(model):
    runtime = runtimes.unix()
    if not runtime.is_x64:
        pytest.skip("without viper, the node allocates")
    settings = node_link.parse({"broker": f"mqtt://127.0.0.1:{free_port()}", "name": "n1"})
    script = f"LINK = {node_link.config(settings, 1, wifi=False)}\n{LONG_OUTAGE}"
    output = runtime.run(model_files(model), script)
    assert "result True 0" in output
