"""Measure pcanode's warnings and quality flags on labelled logs, beside ioos_qc's and SaQC's.

    python benchmarks/health.py DIRECTORY... [--methods live offline ioos_qc saqc] [--logs NAME...]

docs/data.md describes the logs and each figure. The peers need the extra `compare`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from health_faults import DRIFT, OBVIOUS_FAULTS, STEP, Fault, Trial
from health_logs import LabelledLog, Mask, read_logs
from health_methods import FAIL, Live, Method, Offline, Result
from health_peers import IoosQc, Saqc

METHODS: dict[str, type[Method]] = {
    "live": Live,
    "offline": Offline,
    "ioos_qc": IoosQc,
    "saqc": Saqc,
}
WINDOW_ROWS = 30  # a step must be named within this many, and warnings within them count once
FIRST_ONSET_ROW, LAST_ONSET_ROW = 100, 5000  # counted from the end of the training rows
RECOVERY_ROWS = 100  # after a step's repair, which are not scored
MIN_SCORED_READINGS = 5  # a trial whose fault changes fewer is left out


@dataclass(frozen=True)
class Outcome:
    """One trial. The masks are (n, d), from the fault's onset to the end of the trailing rows.

    `is_named` and `is_flagged` leave out what the method also reports without the fault.
    """

    channel: int
    is_faulty: Mask
    is_named: Mask
    is_flagged: Mask

    @property
    def recall(self) -> float:
        is_scored = self.is_faulty.sum() >= MIN_SCORED_READINGS
        return float(self.is_flagged[self.is_faulty].mean()) if is_scored else np.nan


def run_trials(
    method: Method, log: LabelledLog, baseline: Result, fault: Fault, trial_count: int
) -> Iterator[Outcome]:
    """Inject `fault` once a run, at evenly spread onsets and channels, with alternating signs."""
    start, channel_count = log.training_row_count, log.table.shape[1]
    row_count = fault.row_count + fault.trailing_row_count
    candidates = np.arange(FIRST_ONSET_ROW, min(LAST_ONSET_ROW, len(log.table) - start - row_count))
    for index in range(trial_count):
        position = (index + 0.5) / trial_count
        channel = int(position * channel_count)
        onsets = candidates[log.is_healthy[start + candidates, channel]]
        onset = int(onsets[int(position * len(onsets))])
        clean = log.table.iloc[: start + onset + row_count]
        readings = clean.to_numpy(copy=True)
        trial = Trial(log, channel, sign=(-1) ** index)
        fault.inject(readings[start + onset :][: fault.row_count], trial)
        errors = np.abs(readings - clean.to_numpy())[start + onset :] / log.fault_units
        result = method.flag(pd.DataFrame(readings, clean.index, clean.columns))
        rows = slice(onset, onset + row_count)
        yield Outcome(
            channel,
            is_faulty=errors > fault.min_error,
            is_named=result.is_named[rows] & ~baseline.is_named[rows],
            is_flagged=result.is_flagged[rows] & ~baseline.is_flagged[rows],
        )


def count_warnings(has_new_warning: Mask) -> int:
    """Count the rows with a new warning, except those within WINDOW_ROWS of a counted one."""
    count, next_row = 0, 0
    for row in np.flatnonzero(has_new_warning):
        if row >= next_row:
            count, next_row = count + 1, row + WINDOW_ROWS + 1
    return count


def score_healthy_readings(log: LabelledLog, result: Result) -> dict[str, float]:
    is_healthy = log.is_healthy[log.training_row_count :]
    return {
        "healthy flagged": 100 * result.is_flagged[is_healthy].mean(),
        "healthy failed": 100 * (result.flags[is_healthy] == FAIL).mean(),
    }


def score_faulty_log(method: Method, log: LabelledLog) -> dict[str, float]:
    """Score a log with faults of its own. Figures are in %."""
    result = method.flag(log.table)
    recall = result.is_flagged[log.is_faulty[log.training_row_count :]].mean()
    return {"faulty flagged": 100 * recall, **score_healthy_readings(log, result)}


def score_healthy_log(method: Method, log: LabelledLog, trial_count: int) -> dict[str, float]:
    """Score a healthy log as it is, and with injected faults. All but `warnings` are in %."""
    baseline = method.flag(log.table)
    is_scored = ~log.is_labelled[log.training_row_count :].any(axis=1)
    steps = list(run_trials(method, log, baseline, STEP, trial_count))
    drifts = run_trials(method, log, baseline, DRIFT, trial_count)
    recovered = slice(STEP.row_count + RECOVERY_ROWS, None)
    shares = {
        "steps named": [step.is_named[:WINDOW_ROWS, step.channel].any() for step in steps],
        "steps flagged": [step.recall for step in steps],
        "after repair": [step.is_flagged[recovered, step.channel].mean() for step in steps],
        "drifts named": [
            drift.is_named[: DRIFT.row_count, drift.channel].any() for drift in drifts
        ],
    }
    for name, fault in OBVIOUS_FAULTS.items():
        outcomes = run_trials(method, log, baseline, fault, max(trial_count // 4, 1))
        shares[name] = [outcome.recall for outcome in outcomes]
    return {
        "warnings": 1000 * count_warnings(baseline.has_new_warning & is_scored) / is_scored.sum(),
        **score_healthy_readings(log, baseline),
        **{name: 100 * pd.Series(values).mean() for name, values in shares.items()},
    }


def print_scores(title: str, scores: dict[str, dict[str, float]]) -> None:
    """Print a row for each log, and their mean. A dash marks a fault that does not apply."""
    if scores:
        table = pd.DataFrame(scores).T
        table.loc["mean"] = table.mean()
        print(title, table.to_string(float_format="%.2f", na_rep="-"), "", sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("directories", nargs="+", type=Path, metavar="DIRECTORY")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--logs", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument(
        "--trials", type=int, default=12, help="steps and drifts a log; a quarter as many others"
    )
    args = parser.parse_args()
    logs = [log for directory in args.directories for log in read_logs(directory)]
    if unknown := set(args.logs or ()) - {log.name for log in logs}:
        parser.error(f"no labels.toml lists {', '.join(sorted(unknown))}")
    for name in args.methods:
        healthy, faulty = {}, {}
        for log in logs:
            if args.logs and log.name not in args.logs:
                continue
            method = METHODS[name](log.table.iloc[: log.training_row_count])
            if log.is_faulty.any():
                faulty[log.name] = score_faulty_log(method, log)
            else:
                healthy[log.name] = score_healthy_log(method, log, args.trials)
        print_scores(f"{name}, healthy logs: warnings in 1,000 samples, the rest in %", healthy)
        print_scores(f"{name}, logs with real faults: readings in %", faulty)


if __name__ == "__main__":
    main()
