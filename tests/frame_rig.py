"""Runs the firmware's frames alone, in CPython, with bounds and 32-bit overflow checked."""

from array import array

import numpy as np

from overflow import importer
from pcanode import wire


class FramingNode:
    """Takes readings, with numpy as its engine. `frames` are what its link was given."""

    def __init__(self, model, boot=1, seq=0, uptime=0, watched=False, block_size=7, **options):
        self.model, self.seq, self.uptime, self.frames = model, seq, uptime, []
        self.load = load = importer(model, watched).load
        self.block = load("node.block").Block(*model.basis.shape[::-1], block_size)
        framing = wire.framing(model, **options)
        self.stage = load("node.frames").Frames(load("model"), self.block, **framing)
        self.stage.writer.connect(self._send, boot)

    def run(self, table, interval=1000):
        model, block, width = self.model, self.block, len(self.model.channels)
        rows = np.zeros((len(table), block.row_words), int)
        rows[:, :width] = readings = model.to_grid(table)
        filled = np.nan_to_num((model.from_grid(readings) - model.mean) / model.step)
        rows[:, 2 * width : block.q_index] = np.rint(filled @ model.basis.T)
        q_flag = block.q_index + self.load("node.block").Q_FLAG
        rows[:, q_flag] = flag(self.seq + np.arange(len(table)))
        uptimes = self.uptime + np.cumsum([0, *np.broadcast_to(interval, len(table))])
        block.seq = self.seq % wire.WRAP
        for start in range(0, len(table), block.size):
            part = rows[start : start + block.size]
            block.count = count = len(part)
            block.words[: part.size] = array("i", part.flat)
            block.uptimes[:count] = array("i", uptimes[start : start + count] % wire.WRAP)
            self.stage.append(0, count)
            block.advance()
        self.seq, self.uptime = self.seq + len(table), int(uptimes[-1])
        return self

    def flush(self):
        self.stage.flush()
        return self.frames

    def _send(self, frame, length, samples):
        self.frames.append(bytes(frame[:length]))
        assert wire.parse(self.frames[-1]).samples == samples


def flag(seq):
    """The Q flag that the rig gives a sample."""
    return seq % 23 < 2


def slow_array(seed, rows, channels, sources, noise=0.05):
    random = np.random.default_rng(seed)
    walk = random.standard_normal((rows, sources)).cumsum(axis=0) / 10
    signal = walk @ random.standard_normal((sources, channels)) + random.uniform(-9, 9, channels)
    return signal + noise * random.standard_normal(signal.shape)
