"""Installs a node's first model through cuts of its power and its broker.

python benchmarks/refits.py

It runs the whole firmware on the Unix port, with Mosquitto and a monitor.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pcanode import wire
from pcanode.monitor.store import Stream, open_store
from pcanode.reference import reference_array

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from learning.boards import Board
from monitor.rig import Rig, until

os.environ["PCANODE_UPDATE_KEY"] = os.urandom(32).hex()


def cuts(rig, points=20):
    """Each time a new node learns, and its power or its broker fails at another message."""
    table, broker = reference_array(0, 6000)[0], rig.broker()
    monitor = rig.monitor(*broker.options)
    for point in range(points):
        name, is_power, after = f"n{point}", point % 2 == 0, point // 2
        link = f'kind = "mqtt"\nbroker = "{broker.url}"\nname = "{name}"\nqueue_bytes = 1048576'
        board = Board(rig.folder / name, table, link).install()
        watcher, seen = rig.bystander(broker, f"pcanode/{name}/update"), []

        def cut(_client, _data, message, board=board, seen=seen, at=(is_power, after)):
            if message.payload[:1] in (b"P", b"I"):
                seen.append(message.payload[:1].decode())
                if len(seen) == at[1] + 1:
                    time.sleep(0.004)  # the node has it by now
                    (board if at[0] else broker).kill()

        watcher.client.on_message = cut
        board.start()
        part = board if is_power else broker
        until(lambda part=part: part.process.poll() is not None)
        watcher.kill()
        part.start()
        monitor.says(f"{name}: runs model")
        until(lambda name=name: "new model" in account(monitor, name, table)[0])
        board.close()
        _, stored, wrong, lost = account(monitor, name, table)
        what = "power" if is_power else "broker"
        print(f"  {what} at message {after + 1}: {stored} stored, {wrong} wrong, {lost} lost")
        assert not wrong and (is_power or not lost)


def account(monitor, name, table):
    with open_store(monitor.database) as store:
        boots, wrong = store.boots(name), 0
        for boot in boots:
            model = store.model(boot.model_id)
            frames = [*store.frames(boot, Stream.DATA)]
            block = wire.read_samples(model, frames)
            near = (np.abs(table - row) <= model.tolerance + 1e-3 for row in block.readings)
            wrong += sum(placed.frame.samples for placed in frames)
            wrong -= sum(rows.all(axis=1).any() for rows in near)
    totals = (sum(getattr(boot, total) for boot in boots) for total in ("samples", "lost"))
    return [boot.restart for boot in boots], next(totals), wrong, next(totals)


def main():
    with TemporaryDirectory() as scratch, Rig(Path(scratch)) as rig:
        cuts(rig)


if __name__ == "__main__":
    main()
