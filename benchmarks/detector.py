"""Measures the node's own detector on real arrays, from its alarm frames and its trace.

python benchmarks/detector.py DIRECTORY...

A directory holds labelled logs, as docs/data.md describes. Those without a fault are used: a model
is fitted to the training rows, and runs frozen on up to 12,000 further rows.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from health_logs import LabelledLog, read_logs

from pcanode.text import table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "alarms"))
from scenes import Alarm, Node

MAX_ROW_COUNT = 12_000
FAULT_INTERVAL = 600  # rows
STEP_SIZE, STEP_ROW_COUNT = 2, 400  # the size is in the log's fault units
STUCK_ROW_COUNT, FROZEN_ROW_COUNT, NAMING_ROW_COUNT = 200, 24, 30
HEADINGS = ["log", "Q flags %", "pin %", "alarms in 1,000", "steps named %", "held %"]
HEADINGS += ["stuck found %", "frozen found %"]


def find_alarm(alarms: list[Alarm], cause: str, channel: int, rows: range) -> Alarm | None:
    """Return the first alarm of this cause on `channel` that was raised in `rows`."""
    matches = (a for a in alarms if (a.cause, a.channel) == (cause, f"c{channel}"))
    return next((alarm for alarm in matches if alarm.raised in rows), None)


def measure_log(log: LabelledLog) -> list[float]:
    training, later = np.split(log.table.to_numpy(), [log.training_row_count])
    node, healthy = Node(training), later[:MAX_ROW_COUNT]
    false_alarms = [alarm for alarm in node.get_alarms(healthy) if alarm.cause != "missing"]
    is_pin_on = np.zeros(len(healthy), bool)
    for alarm in false_alarms:
        is_pin_on[alarm.raised : alarm.cleared] = True

    onsets = range(FAULT_INTERVAL // 2, len(healthy) - FAULT_INTERVAL, FAULT_INTERVAL)
    channels = np.resize(np.random.default_rng(0).permutation(healthy.shape[1]), len(onsets))
    trials = list(zip(onsets, channels.tolist(), strict=True))
    stepped, stuck, frozen = (healthy.copy() for _ in range(3))
    for index, (onset, channel) in enumerate(trials):
        size = STEP_SIZE * log.fault_units[channel] * (-1) ** index
        stepped[onset : onset + STEP_ROW_COUNT, channel] += size
        stuck[onset : onset + STUCK_ROW_COUNT, channel] = healthy[onset, channel]
        frozen[onset : onset + FROZEN_ROW_COUNT] = healthy[onset]

    def find_all(readings: np.ndarray, cause: str, row_count: int) -> list[Alarm | None]:
        alarms = node.get_alarms(readings)
        return [find_alarm(alarms, cause, c, range(o, o + row_count)) for o, c in trials]

    steps = find_all(stepped, "offset", NAMING_ROW_COUNT)
    held = [min((a.cleared or len(healthy)) - a.onset, STEP_ROW_COUNT) for a in steps if a]
    return [
        100 * node.simulate(healthy).q_alarm.mean(),
        100 * is_pin_on.mean(),
        1000 * len(false_alarms) / len(healthy),
        100 * np.mean([bool(alarm) for alarm in steps]),
        100 * np.mean(held or np.nan) / STEP_ROW_COUNT,
        100 * np.mean([bool(alarm) for alarm in find_all(stuck, "stuck", STUCK_ROW_COUNT)]),
        100 * np.mean([bool(alarm) for alarm in find_all(frozen, "stuck", FROZEN_ROW_COUNT)]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("directories", type=Path, nargs="+")
    logs = (log for directory in parser.parse_args().directories for log in read_logs(directory))
    rows = {log.name: measure_log(log) for log in logs if not log.is_faulty.any()}
    rows["mean"] = np.nanmean(list(rows.values()), axis=0)
    cells = [[name, *(f"{figure:.2f}" for figure in row)] for name, row in rows.items()]
    print(*table(HEADINGS, cells), sep="\n")


if __name__ == "__main__":
    main()
