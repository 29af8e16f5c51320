"""Reads a directory of labelled logs, in the format that docs/data.md describes."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MISSING_CODES = (-9999, -7999, -6999, 6999, 7999, 9999)
FAULT_UNITS = {"degC": 1.0, "%RH": 5.0}
LABEL_MARGIN_ROWS = 10  # readings this close to a labelled span are not scored as healthy


@dataclass(frozen=True)
class LabelledLog:
    """One array's readings and labels.

    Attributes:
        table: (n, d) readings, indexed by time, under headings such as `probe [degC]`.
        training_row_count: the leading rows that set a method's limits, and are not scored.
        fault_units: (d,), the unit of injected faults, in each channel's own unit.
        is_faulty, is_healthy: (n, d). A missing or unsure reading is neither.
        is_labelled: (n, d), whether a reading is in or beside a faulty or unsure span.
    """

    name: str
    table: pd.DataFrame
    training_row_count: int
    fault_units: Floats
    is_faulty: Mask
    is_healthy: Mask
    is_labelled: Mask


def get_channels(table: pd.DataFrame) -> list[str]:
    return [heading.partition(" [")[0] for heading in table.columns]


def get_units(table: pd.DataFrame) -> NDArray[np.str_]:
    return np.array([heading.partition(" [")[2].removesuffix("]") for heading in table.columns])


def read_logs(directory: Path) -> Iterator[LabelledLog]:
    """Yield the logs that `directory`/labels.toml lists."""
    for name, labels in tomllib.loads((directory / "labels.toml").read_text("utf-8")).items():
        path = directory / f"{name}.csv"
        table = pd.read_csv(path, index_col=0, parse_dates=True, na_values=MISSING_CODES)
        yield _apply_labels(name, table.astype(float), labels)


def _apply_labels(name: str, table: pd.DataFrame, labels: dict[str, Any]) -> LabelledLog:
    channels = get_channels(table)
    is_faulty, is_labelled = np.zeros((2, *table.shape), bool)
    for channel, first, last in labels["faults"]:
        is_faulty[first : last + 1, channels.index(channel)] = True
    for channel, first, last in labels["faults"] + labels.get("unsure", []):
        rows = slice(max(first - LABEL_MARGIN_ROWS, 0), last + 1 + LABEL_MARGIN_ROWS)
        is_labelled[rows, channels.index(channel)] = True
    deviations = table.iloc[: labels["train"]].std()
    default_units = list(map(FAULT_UNITS.get, get_units(table), deviations))
    is_present = table.notna().to_numpy()
    return LabelledLog(
        name,
        table,
        labels["train"],
        fault_units=np.broadcast_to(labels.get("fault_unit", default_units), len(channels)),
        is_faulty=is_faulty & is_present,
        is_healthy=~is_labelled & is_present,
        is_labelled=is_labelled,
    )
