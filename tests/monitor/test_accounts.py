"""Every sample is stored once, or deleted on request, or shown as a gap."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from monitor.playback import (
    DAY,
    HOUR,
    START,
    Computer,
    Life,
    contents,
    deliver,
    from_boot,
    hear,
    open_receiver,
    seconds,
    wait,
)
from pcanode import wire
from pcanode.cli import main
from pcanode.monitor.receiver.pruning import Pruner
from pcanode.monitor.store import Boot

DATABASE = Path("pcanode.db")


def gaps(events):
    return events.filter(event="gap").select("boot", "seq", "size").rows()


def totals(receiver, *names):
    return tuple(receiver.summaries["n1"].totals[name] for name in names)


def prune(receiver, keep):
    list(Pruner(receiver, keep).steps())
    receiver.commit()


@pytest.mark.parametrize("restart", [False, True])
def test_frames_of_many_boots_that_come_again_are_stored_once(database, frames, restart):
    boots = [from_boot(frames, boot_id) for boot_id in range(1, 10)]
    with open_receiver(database) as receiver:
        for number, boot in enumerate(boots, 1):
            deliver(receiver, boot[:20], START + 1000 * number)
        before = contents(database)
        if not restart:
            assert deliver(receiver, [f for boot in boots for f in boot[:20]], START + DAY) == []
    with open_receiver(database) as receiver:
        assert deliver(receiver, frames + boots[3][:20], START + DAY) == []
    assert all(new.equals(old) for new, old in zip(contents(database), before, strict=True))


def test_an_old_boots_id_drawn_again_is_a_new_boot(model):
    lives = [Life(model, n % 6, START + n * DAY, mark=n) for n in range(13)]
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(model)
        for life in lives:
            hear(receiver, life.until(life.start + DAY - 1))
        assert totals(receiver, "samples", "lost") == (13 * 144, 0)
    assert contents(DATABASE)[0]["boot"].to_list() == np.repeat(range(13), 144).tolist()


def test_loss_at_either_end_of_a_boot_is_counted_and_is_a_gap(model):
    life, later = Life(model), Life(model, 2, START + 3 * DAY)
    sent = list(life.until(START + DAY))
    with open_receiver(DATABASE) as receiver:
        receiver.add_model(model)
        hear(receiver, sent[4:20])
        assert totals(receiver, "samples", "lost") == (96, 24)
        hear(receiver, [(START + DAY, life.status(dropped=24))])
        assert totals(receiver, "lost") == (49,)
        hear(receiver, later.until(START + 4 * DAY))
    _, events = contents(DATABASE)
    assert gaps(events) == [(0, 0, 24), (0, 120, 25), (0, 145, None)]
    assert seconds(events).tolist() == [START, life.time(120), life.time(145), later.start]
    assert "no samples for 47.8 h" in events["text"][2]


def test_the_frame_in_the_making_is_lost_only_if_the_node_restarts(model):
    life = Life(model)
    with open_receiver(DATABASE) as receiver:
        hear(receiver, life.until(START + DAY))
        life.seq += 3
        hear(receiver, [(life.time(life.seq), life.status())])
        assert totals(receiver, "lost") == (0,)
        hear(receiver, [(life.time(life.seq + 1), Life(model, 2).status())])
        assert totals(receiver, "lost") == (4,)


def spoil(database, bits):
    """Flip bits in the sixth data frame, and give its seq and samples."""
    with closing(sqlite3.connect(database)) as connection, connection:
        query = "SELECT seq, samples, frame FROM frames WHERE stream = 0 LIMIT 1 OFFSET 5"
        seq, samples, raw = connection.execute(query).fetchone()
        spoilt = (int.from_bytes(raw) ^ bits).to_bytes(len(raw))
        connection.execute("UPDATE frames SET frame = ? WHERE frame = ?", (spoilt, raw))
    return seq, samples


@pytest.mark.parametrize("bit", [0, 31, 32, 200])
def test_one_flipped_bit_is_repaired(database, bit):
    before, _ = contents(database)
    spoil(database, 1 << bit)
    assert main(["export", "-o", "a.parquet"]) == 0
    assert pl.read_parquet("a.parquet").equals(before)


def test_worse_damage_is_a_gap_and_fails_the_export_of_the_rest(database, capsys):
    seq, samples = spoil(database, 0b101 << 100)
    assert main(["export", "-o", "a.csv", "--events", "events.csv"]) == 1
    assert "pcanode.db is damaged" in capsys.readouterr().err
    assert len(pl.read_csv("a.csv")) == 3000 - samples
    assert gaps(pl.read_csv("events.csv").filter(cause="damage")) == [(0, seq, samples)]
    assert main(["export", "-o", "a.csv", "--from", "2027-01-15T08:02Z"]) == 0


def test_keep_takes_old_readings_off_the_count_and_leaves_the_events(database, frames):
    _, events = contents(database)
    with open_receiver(database, Computer(START + 300)) as receiver:
        wait(receiver, START + HOUR + 100)
        prune(receiver, HOUR)
        deliver(receiver, frames, START + HOUR)  # what was deleted does not come back
        counts = totals(receiver, "samples", "deleted", "lost")
    readings, kept_events = contents(database)
    first = readings["seq"][0]
    assert 1000 - 70 < first <= 1000
    assert readings["seq"].to_list() == list(range(first, 3000))
    assert counts == (3000 - first, first, 0)
    assert kept_events.equals(events)


@pytest.mark.parametrize("error", [-40 * DAY, 40 * DAY])
@pytest.mark.parametrize("hours", [0, 1, 30])
def test_a_wrong_clock_deletes_nothing(model, error, hours):
    life, dead = Life(model), Life(model, 2)
    with open_receiver(DATABASE) as receiver:
        hear(receiver, dead.until(START + DAY), node="n2")
        hear(receiver, life.until(START + 10 * DAY))
    computer = Computer(START + 10 * DAY, error)
    with open_receiver(DATABASE, computer) as receiver:
        hear(receiver, life.until(computer.time + hours * HOUR))
        prune(receiver, 30 * DAY)
        computer.error = 0
        prune(receiver, 30 * DAY)
        assert [s.totals["samples"] for s in receiver.summaries.values()] == [life.seq, 144]


def test_later_boots_vouch_for_the_age_of_earlier_ones(model):
    lives = [Life(model, n, START + n * DAY) for n in range(10)]
    with open_receiver(DATABASE, Computer(START + 10 * DAY)) as receiver:
        receiver.add_model(model)
        for life in lives:
            for sent, raw in life.until(life.start + DAY - 1):
                receiver.clock.read.time = sent  # the monitor runs only for a moment each time
                receiver.take_message("n1", raw)
        receiver.commit()
        prune(receiver, 3 * DAY)
    assert 3 * DAY <= START + 10 * DAY - seconds(contents(DATABASE)[0])[0] < 3.3 * DAY


class Season:
    """A node and a monitor, to which things happen. All ends well: the clock is set at last."""

    def __init__(self, model, seed):
        self.model, self.chance = model, random.Random(seed)
        self.ntp = self.chance.choice([True, None])
        self.computer = Computer(synchronised=self.ntp)
        self.lives, self.queue, self.sent = [], [], []
        self.reboot()

    def reboot(self):
        choose, number = self.chance.choice, len(self.lives)
        start = self.computer.time + choose([5, HOUR, 3 * DAY]) * bool(number)
        pace = {"period": choose([120, 600]), "batch": choose([2, 6, 32])}
        drift = self.chance.uniform(-20e-6, 20e-6)
        self.lives.append(Life(self.model, number, start, mark=number, drift=drift, **pace))
        self.queue += [(start, self.lives[-1].status())]

    def take(self, seconds):
        end = max(self.computer.time, self.lives[-1].start) + seconds
        self.queue += self.lives[-1].until(end)
        return end

    def listen(self, receiver, seconds, loss=0.0):
        end = self.take(seconds)
        arriving = [
            (sent + self.chance.uniform(0, 0.3), raw)
            for sent, raw in self.queue
            if self.chance.random() >= loss
        ]
        self.queue, self.sent = [], self.sent + arriving
        hear(receiver, arriving)
        wait(receiver, end)

    def set_clock(self, error):
        self.computer.error, self.computer.synchronised = error, self.ntp and not error

    def run_monitor(self, last):
        chance = self.chance
        with open_receiver(DATABASE, self.computer) as receiver:
            receiver.add_model(self.model)
            for _ in range(chance.randrange(1, 6)):
                happening = chance.choice(["reboot", "replay", "outage", "loss", "step", "set"])
                if happening == "reboot":
                    self.reboot()
                elif happening == "replay":
                    hear(receiver, self.sent[chance.randrange(len(self.sent) + 1) :])
                elif happening == "outage":
                    wait(receiver, self.take(chance.uniform(0, DAY)))
                elif happening in ("step", "set"):
                    self.set_clock(chance.choice(self.ERRORS) if happening == "step" else 0)
                seconds = chance.choice([600, 3 * HOUR, DAY])
                self.listen(receiver, seconds, loss=0.5 * (happening == "loss"))
            if last or not self.ntp:  # without NTP, nothing tells of a clock that stays wrong
                self.set_clock(0)
                self.listen(receiver, 6 * DAY)  # longer than it was wrong
            receiver.commit()
            return receiver.summaries["n1"].totals if last else None

    def absence(self):
        self.computer.time = self.take(self.chance.choice([10, HOUR, 14 * DAY]))
        self.queue = self.queue[: self.chance.choice([0, 20, 200])]  # what a broker kept
        self.set_clock(self.chance.choice([0, 0, *self.ERRORS]))

    ERRORS = (-40 * DAY, -DAY, -HOUR, 40 * DAY)


@pytest.mark.parametrize("seed", range(16))
def test_every_sample_is_stored_once_at_its_true_time_or_is_a_gap_or_is_marked(model, seed):
    season = Season(model, seed)
    for _ in range(4):
        season.run_monitor(last=False)
        season.absence()
    counts = season.run_monitor(last=True)
    readings, events = contents(DATABASE)

    marks = model.transform(readings[:, 2:-3].to_numpy())[:, 0] / model.grid / 1000
    stored = list(zip(np.rint(marks).astype(int).tolist(), readings["seq"], strict=True))
    arrived = {
        (frame.boot, frame.seq + n)
        for frame in (wire.parse(raw) for _, raw in season.sent)
        for n in range(frame.samples)
    }
    assert sorted(stored) == sorted(arrived)

    error = np.abs(seconds(readings) - [season.lives[n].time(seq) for n, seq in stored])
    certain = readings["time_uncertain"].to_numpy() == 0
    unseen_drift = 20e-6 * (season.computer.time - START)
    assert np.all(error[certain] < 1 + unseen_drift)
    assert certain[-100:].all() or not season.ntp

    numbered = [(boot, seq, int(size)) for boot, seq, size in gaps(events) if size]
    assert (counts["samples"], counts["lost"]) == (len(stored), sum(n for *_, n in numbered))
    for (boot,), own in readings.group_by("boot"):
        missing = [seq + i for b, seq, n in numbered if b == boot for i in range(n)]
        accounted = sorted([*own["seq"], *missing])
        assert accounted == list(range(len(accounted)))


def test_frames_that_were_cut_short_for_a_new_receiver_make_no_slow_node_look_offline():
    boot = Boot(1, "n", 1, 1, 0, 0, seq=20, uptime=20 * 600_000, heard=0, batch=4)
    boot.samples = boot.end_sample = 1 + 4
    assert (boot.longest_silence, boot.lost) == (3 * 32 * 600, 0)
    boot.samples = boot.end_sample = 1 + 4 + 4
    assert (boot.longest_silence, boot.lost) == (3 * 4 * 600, 12)
