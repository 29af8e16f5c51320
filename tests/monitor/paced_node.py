"""Runs under MicroPython: the node's loop and its MQTT link, on the rows in `readings`.

Arguments: microseconds between samples, and how many to take.
"""
# ruff: noqa: PTH123, PTH208 (MicroPython has no pathlib)

import json
import os
import sys
import time
from array import array

import model
import settings

from node.block import COUNTER_MASK
from node.frames.status import Status
from node.links.mqtt import Link
from node.pipeline import Pipeline

period, wanted = int(sys.argv[1]), int(sys.argv[2])
with open("readings", "rb") as file:
    rows = memoryview(array("i", file.read()))
pipeline = Pipeline(model, "fixed", **settings.FRAMES)
link = Link(pipeline.frames, **settings.LINK)
pipeline.frames.writer.connect(link.send, int.from_bytes(os.urandom(2), "little"))
block, status = pipeline.block, Status(pipeline.frames.writer, "")
late, accepted = 0, []
pipeline.acknowledge = accepted.append
link.attach(pipeline)


def samples():
    global late
    width, due = block.channel_count, time.ticks_us()
    while block.seq < wanted:
        late = max(late, time.ticks_diff(time.ticks_us(), due))
        start = block.seq * width % len(rows)
        block.load(rows[start : start + width], 1)
        block.uptimes[0] = time.ticks_ms() & COUNTER_MASK
        pipeline.process()
        yield
        due = time.ticks_add(due, period)
        time.sleep_us(max(time.ticks_diff(due, time.ticks_us()), 0))


def report():
    status.send(block, 0, link.dropped)
    counts = {
        "dropped": link.dropped,
        "unconfirmed": link.count_unconfirmed(),
        "accepted": accepted,
    }
    sys.stdout.write(json.dumps(dict(counts, samples=block.seq, late_us=late)) + "\n")


for _ in samples():
    link.poll()
    if block.seq % 100 == 0:
        report()
        if "stop" in os.listdir():
            break
pipeline.frames.flush()
report()
while link.awaits_receipt():
    link.poll()
    time.sleep_ms(10)
link.close()
