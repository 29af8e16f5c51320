"""One receiver with many nodes, beside a plain JSON-to-SQLite subscriber; and a node's cadence.

    python benchmarks/fleet.py [--nodes 1000] [--rate 100] [--seconds 60] [--models 1]

The load is the firmware's own frames, published under a topic a node through Mosquitto on
loopback. CPU and memory are read from /proc, so this needs Linux.
"""

import argparse
import json
import os
import sqlite3
import sys
import time
import urllib.request
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import pcanode
from pcanode import cli, wire
from pcanode.monitor.receiver.pruning import Pruner
from pcanode.monitor.store import open_store
from pcanode.mqtt import topics
from pcanode.reference import reference_array
from pcanode.simulation import simulate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from monitor.playback import DAY, START, Computer, Life, hear, open_receiver
from monitor.rig import Process, Rig, until

BROKER_SETTINGS = ["max_queued_messages 1000000", "max_inflight_messages 1000"]  # docs/fleet.md
PEER_SECONDS = 5


def usage(part):
    """CPU seconds and resident megabytes."""
    fields = Path(f"/proc/{part.process.pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def stored(database):
    with open_store(database) as store:
        return sum(boot.samples for node in store.nodes() for boot in store.boots(node))


def in_alarm(monitor):
    nodes = json.load(urllib.request.urlopen(f"{monitor.page}api/fleet"))["nodes"]
    return sum(node["alarm"] for node in nodes)


def drifting_array(*lengths):
    """16 probes that share the weather, and each wander a little."""
    random, rows = np.random.default_rng(0), sum(lengths)
    weather = 4 * np.sin(np.arange(rows) / 23) + random.normal(0, 0.1, rows).cumsum()
    pushes, fading = random.normal(0, 0.01, (16, rows)), 0.995 ** np.arange(1000)
    wander = np.transpose([np.convolve(push, fading)[:rows] for push in pushes])
    table = np.outer(weather, np.linspace(1, 0.5, 16)) + wander + random.normal(0, 0.01, (rows, 16))
    return np.split(table, np.cumsum(lengths)[:-1])


def with_model(frame, model):
    body = frame.raw[:1] + model.model_id.to_bytes(4, "little") + frame.raw[5:-4]
    return body + zlib.crc32(body).to_bytes(4, "little")


def publish_at_pace(broker, messages, nodes, each_second=lambda: None):
    """Every node sends each (due, payloads), the nodes spread evenly over the time between."""
    client = Client(CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(0)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    start, seconds = time.monotonic(), 0
    for (due, payloads), (following, _) in zip(
        messages, [*messages[1:], messages[-1]], strict=True
    ):
        for node in range(nodes):
            if node % 50 == 0:
                time.sleep(
                    max(start + due + (following - due) * node / nodes - time.monotonic(), 0)
                )
            last = client.publish(f"pcanode/n{node}/frames", payloads[node % len(payloads)], qos=1)
        if time.monotonic() - start >= seconds + 1:
            seconds += 1
            each_second()
    last.wait_for_publish()
    client.disconnect()
    client.loop_stop()
    return time.monotonic() - start


def receiver(rig, model, table, args, models=1):
    """One sensor of every node fails in the last second, so that each is judged to the end."""
    table, folder = table.copy(), Path(rig.enter_context(TemporaryDirectory()))
    table[-args.rate :, 5] = float("nan")
    # Other names make another model, which is decoded apart but from the same payloads.
    alike = [replace(model, channels=(f"first {n}", *model.channels[1:])) for n in range(models)]
    for n, each in enumerate(alike):
        pcanode.save(each, folder / f"model{n}.py")
    frames = wire.Splitter().feed(simulate(model, table, period=1 / args.rate)[0])
    ticket = topics.TICKET_MARK.ljust(topics.TICKET_BYTES, b"0")
    messages = [
        ((f.seq + f.samples) / args.rate, [ticket + with_model(f, each) for each in alike])
        for f in frames
    ]
    broker = rig.broker(settings=BROKER_SETTINGS)
    monitor = rig.monitor(folder, *broker.options)
    memory, total = [], len(table) * args.nodes

    def look():
        memory.append(usage(monitor)[1])
        in_alarm(monitor)
        if len(memory) % 4 == 0:
            cards = "&".join(f"node=n{node}" for node in range(24))
            urllib.request.urlopen(f"{monitor.page}api/trends?{cards}").read()

    idle = usage(monitor)[0]
    took = publish_at_pace(broker, messages, args.nodes, look)
    sent = time.monotonic()
    while in_alarm(monitor) < args.nodes:
        time.sleep(1)  # as often as the page asks
    until(lambda: stored(monitor.database) == total, 600)
    behind, cpu = time.monotonic() - sent, usage(monitor)[0] - idle
    monitor.stop()
    broker.kill()
    quarters = ", ".join(f"{memory[len(memory) * n // 4 - 1]:.0f}" for n in range(1, 5))
    kind = "drifting" if model.is_tracking else "steady"
    print(f"{args.nodes:,} nodes at {args.rate} samples a second, with the page open")
    print(f"  {models:,} {kind} model(s), {frames[0].samples} samples a frame")
    print(f"  {total:,} samples in {took:.1f} s; the last was judged {behind:.1f} s later")
    print(f"  receiver: {cpu / took:.0%} of a core, {total / cpu:,.0f} samples a CPU second")
    print(f"  memory at each quarter: {quarters} MB")
    print(f"  database: {monitor.database.stat().st_size / total:.1f} bytes a sample")
    return total / cpu


def peer(rig, table, nodes=50, rate=100):
    broker = rig.broker(settings=BROKER_SETTINGS)
    subscriber = Process([sys.executable, __file__, "--peer", broker.port], rig.folder / "peer")
    rig.callback(subscriber.kill)
    subscriber.says("subscribed")
    rows = table[: PEER_SECONDS * rate].round(2).tolist()
    idle = usage(subscriber)[0]
    publish_at_pace(broker, [(n / rate, [json.dumps(row)]) for n, row in enumerate(rows)], nodes)
    subscriber.says(f"stored {len(rows) * nodes}\n")
    speed = len(rows) * nodes / (usage(subscriber)[0] - idle)
    print(f"A JSON message a sample, by paho into SQLite: {speed:,.0f} samples a CPU second")
    return speed


def run_peer(port):
    database = sqlite3.connect("peer.db")
    database.execute(f"CREATE TABLE samples (node, time, {', '.join(f'c{c}' for c in range(16))})")

    def store(_client, _data, message):
        row = (message.topic, time.time(), *json.loads(message.payload))
        count = database.execute(f"INSERT INTO samples VALUES (?{', ?' * 17})", row).lastrowid
        if count % 1000 == 0:
            database.commit()
            print("stored", count, flush=True)

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = store
    client.on_subscribe = lambda *_: print("subscribed", flush=True)
    client.connect("127.0.0.1", port)
    client.subscribe("pcanode/+/frames", 1)
    client.loop_forever()


def export(rig, model, rows=1_000_000):
    """One node's long history, through the broker and out again."""
    pcanode.save(model, rig.folder / "model.py")
    broker = rig.broker(settings=BROKER_SETTINGS)
    monitor = rig.monitor(rig.folder / "model.py", *broker.options)
    frames = wire.Splitter().feed(simulate(model, reference_array(0, 0, rows)[1], period=0.01)[0])
    sender = rig.bystander(broker)
    for start in range(0, len(frames), 100):
        sender.publish("pcanode/n1/frames", b"".join(f.raw for f in frames[start : start + 100]))
    until(lambda: monitor.stored() == rows)
    for name in ("readings.csv", "readings.parquet"):
        start = time.perf_counter()
        cli.main(["export", "--db", str(monitor.database), "-o", str(rig.folder / name)])
        print(f"Export to {name}: {rows / (time.perf_counter() - start):,.0f} samples a second")
    start = time.perf_counter()
    urllib.request.urlopen(f"{monitor.page}api/node?name=n1&span=86400").read()
    print(f"The page's view of those {rows:,}: {(time.perf_counter() - start) * 1000:.0f} ms")


def keep(folder, model, nodes=200, days=365):
    """--keep 30d meets a year of samples ten minutes apart, with a frame an hour."""
    database = folder / "year.db"
    with open_receiver(database) as receiver:
        hear(receiver, Life(model).until(START + days * DAY), node="n0")
    with closing(sqlite3.connect(database)) as sql, sql:
        for table, key in (("boots", "id"), ("anchors", "boot"), ("frames", "boot")):
            sql.execute(f"CREATE TEMP TABLE one_{table} AS SELECT * FROM {table}")
            for node in range(2, nodes + 1):
                sql.execute(f"UPDATE one_{table} SET {key} = ?", (node,))
                sql.execute(f"INSERT INTO {table} SELECT * FROM one_{table}")
        sql.execute("UPDATE boots SET node = 'n' || id")
    with open_receiver(database, Computer(START + days * DAY)) as receiver:
        cpu = time.process_time()
        receiver.add_model(model)
        receiver.commit()
        print(
            f"Judging {nodes} nodes' year from the start: {time.process_time() - cpu:.1f} s of CPU"
        )
        for when in ("first", "next"):
            start, cpu = time.perf_counter(), time.process_time()
            for _ in Pruner(receiver, 30 * DAY).steps():
                receiver.commit()
            took, cpu = time.perf_counter() - start, time.process_time() - cpu
            print(f"--keep 30d, {nodes} nodes' year, {when} round: {took:.1f} s, {cpu:.1f} of CPU")
        print(f"  {stored(database):,} of {nodes * days * 144:,} samples are left")


def cadence(rig, model, table):
    print("The most delayed of 1,000 samples at 100 a second, on the Unix port with TLS")
    for state in ("up", "killed", "frozen", "slow"):
        broker = rig.broker(tls=True)
        node = rig.node(broker, model, table, period=0.01, mqtt={"timeout_s": 2})
        node.take(100)
        if state == "killed":
            broker.kill()
        for _ in range(3):
            if state in ("frozen", "slow"):
                broker.freeze()
            node.take(200)
            if state == "slow":
                broker.thaw()
            node.take(100)
        print(f"  broker {state}: {node.report()['late_us'] / 1000:.1f} ms late")
        node.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--rate", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--models", type=int, default=1, help="among the drifting nodes")
    parser.add_argument("--only", choices=["steady", "drifting"], help="run that receiver alone")
    parser.add_argument("--peer", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        run_peer(args.peer)
    training, table = reference_array(0, 2000, max(args.rate * args.seconds, 100 * PEER_SECONDS))
    model = pcanode.fit(training)
    with TemporaryDirectory() as scratch, Rig(Path(scratch)) as rig:
        if args.only != "steady":
            training, later = drifting_array(4000, len(table))
            receiver(rig, pcanode.fit(training), later, args, args.models)
        if args.only != "drifting":
            speed = receiver(rig, model, table, args)
        if args.only:
            return
        print(f"  the steady receiver takes {speed / peer(rig, table):.0f} times as many")
        export(rig, model)
        keep(rig.folder, model)
        cadence(rig, model, table)


if __name__ == "__main__":
    main()
