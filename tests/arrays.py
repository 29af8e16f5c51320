"""Simulated logs, and ways to put them before the command line."""

import subprocess
import sys

import numpy as np

TEXTBOOK = {"components": 3, "scale": "none", "limit": "percentile"}


def mixed_array(seed, rows, channels, sources, noise=0.1):
    random = np.random.default_rng(seed)
    signal = random.standard_normal((rows, sources)) @ random.standard_normal((sources, channels))
    return (
        3 * signal + random.uniform(-5, 5, channels) + noise * random.standard_normal(signal.shape)
    )


def write_csv(path, table, names=None):
    names = names or [f"c{i}" for i in range(table.shape[1])]
    np.savetxt(path, table, "%.17g", ",", header=",".join(names), comments="", encoding="utf-8")
    return path


def pcanode(*args, **options):
    command = [sys.executable, "-m", "pcanode", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def assert_refused(done, *words):
    assert done.returncode in (1, 2), done.stdout + done.stderr
    assert done.stderr.count("\n") == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr
