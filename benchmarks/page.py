"""How long the page takes to draw: any span of a node's year at 1 Hz, and a fleet of 1,000.

    python benchmarks/page.py [--days 365] [--array steady] [--batch 32] [--db FILE]

The year is one day of the firmware's frames, with three faults, sent again each day. Making it
takes minutes, so with --db it is kept for the next run. Times are Chromium's, from the click or
from the start of loading until the charts are on the screen.
"""

import argparse
import random
import shutil
import statistics
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fleet import drifting_array
from playwright.sync_api import sync_playwright

import pcanode
from pcanode import wire
from pcanode.monitor.web.envelopes import Summariser
from pcanode.quantities import duration
from pcanode.reference import reference_array

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from monitor.playback import DAY, START, Computer, open_receiver, sealed, wait
from monitor.site import Site, sent

TRIALS = 5
DRAWN = """async (ready) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector(ready)) await frame();
    await frame();
    await frame();
    return performance.now();
}"""
CHARTS = "#node[aria-busy=false] canvas"
FOLLOW = """(address) => {
    const link = Object.assign(document.createElement("a"), { href: address });
    const start = performance.now();
    document.querySelector("main").append(link);
    link.click();
    return start;
}"""


def later(frame, seconds):
    """The same frame of a node that samples once a second."""
    numbers = [len(frame.payload), frame.seq + seconds, (frame.seq + seconds) * 1000 % wire.WRAP]
    numbers += [2 * (frame.samples - 1)] if frame.samples else []
    header = b"".join((3 << 30 | number).to_bytes(4) for number in numbers)
    return sealed(frame.raw[:7] + header + frame.payload)


def store_year(database, args):
    training, table = (
        reference_array(0, 2000, DAY) if args.array == "steady" else drifting_array(4000, DAY)
    )
    table[DAY // 2 :] = table[: DAY // 2][::-1]  # so that a day ends where the next begins
    for channel, start in enumerate((10_000, 40_000, 70_000)):
        table[start : start + 900, channel] += 5
    model = pcanode.fit(training)
    day = sent(model, table, batch=args.batch)
    with open_receiver(database, Computer()) as receiver:
        receiver.add_model(model)
        for past in range(0, args.days * DAY, DAY):
            for moment, frame in day:
                wait(receiver, moment + past)
                receiver.take_frames("tank", [later(frame, past)])
            receiver.commit()
    size, samples = database.stat().st_size, args.days * DAY
    with open_receiver(database, Computer(START + samples)) as receiver:
        cpu = time.process_time()
        for _ in Summariser(receiver).steps():
            receiver.store.commit()
        cpu = time.process_time() - cpu
    print(f"Summarising {samples:,} samples: {cpu:.0f} s of CPU, {1e6 * cpu / samples:.1f} us each")
    print(f"  bytes a sample: {size / samples:.2f}, then {database.stat().st_size / samples:.2f}")


def spans(page, address, total):
    chance = random.Random(0)
    for when in ("in a new browser", "again"):
        page.goto(f"{address}?span={total}")
        print(f"Loading the page with all of it, {when}: {page.evaluate(DRAWN, CHARTS):.0f} ms")
    print(f"{'span':>12}  median and worst of {TRIALS} places, ms")
    for seconds in [*(60 * 2**n for n in range(20) if 60 * 2**n < total), total]:
        took = []
        for _ in range(TRIALS):
            start = START + chance.uniform(-1000, total - seconds)
            edges = (datetime.fromtimestamp(t, UTC) for t in (start, start + seconds))
            began = page.evaluate(FOLLOW, "?sensor=c1&from={:%FT%TZ}&to={:%FT%TZ}".format(*edges))
            took.append(page.evaluate(DRAWN, CHARTS) - began)
        print(f"{duration(seconds):>12}  {statistics.median(took):4.0f}  {max(took):4.0f}")


def fleet(page, database, nodes=1000):
    training, table = reference_array(0, 2000, 640)
    model = pcanode.fit(training)
    healthy, faulty = sent(model, table), sent(model, table + 5 * np.eye(16)[3])
    with Site(database, model) as site:
        for node in range(nodes):
            site.hear(healthy if node % 10 else faulty, f"n{node}")
        for label, query in (("its first cards", ""), ("every card", f"?shown={nodes}")):
            took = []
            for _ in range(TRIALS):
                page.goto(site.address + query)
                took.append(page.evaluate(DRAWN, ".card polyline[points*=',']"))
            middle, worst = statistics.median(took), max(took)
            print(f"{nodes:,} nodes, {label}, from loading: {middle:.0f} ms, at worst {worst:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--array", choices=["steady", "drifting"], default="steady")
    parser.add_argument("--batch", type=int, default=32, help="samples in a frame")
    parser.add_argument("--db", type=Path, help="keep the year there, or use the one that is")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        database, total = args.db or Path(scratch, "year.db"), args.days * DAY
        if not database.exists():
            store_year(database, args)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1400, "height": 900})
            with Site(database, time=START + total) as site:
                spans(page, site.address, total)
            fleet(page, Path(scratch, "fleet.db"))


if __name__ == "__main__":
    main()
