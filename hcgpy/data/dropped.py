"""The rows that were excluded from a fit, and the reason for each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.data.columns import Column, get_required_columns
from hcgpy.numerics.arrays import Array

# A partitioned data frame need not fit in memory, so only its first dropped rows are recorded.
MAX_RECORDED_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class DroppedRows:
    """The rows dropped from a data frame. `+` appends those of the next partition."""

    n_given: int  # the number of input rows
    positions: Array  # (dropped,): zero-based, in the input
    labels: Array  # (dropped,): index labels, as integers or text
    columns: list[str]  # the columns in which a missing value drops a row
    missing_bits: (
        Array  # (dropped, bytes): a bit for each missing column; a row with none has zero weight
    )

    def __add__(self, other: DroppedRows) -> DroppedRows:
        def concatenate_rows(first: Array, second: Array) -> Array:
            return np.concatenate([first, second[: max(MAX_RECORDED_ROWS - len(first), 0)]])

        return DroppedRows(
            self.n_given + other.n_given,
            concatenate_rows(self.positions, other.positions + self.n_given),
            concatenate_rows(self.labels, other.labels),
            self.columns,
            concatenate_rows(self.missing_bits, other.missing_bits),
        )


def find_dropped_rows(
    columns: Mapping[str, Column], keep: Array, index: pd.Index, options: Options
) -> DroppedRows:
    """Record the rows where `keep` is false. `columns` may stack several completed data sets."""
    positions, names = np.flatnonzero(~keep), get_required_columns(options)
    rows = positions + np.arange(0, len(columns[options.outcome]), max(len(keep), 1))[:, None]
    is_missing = np.zeros((len(positions), len(names)), bool)
    for k, name in enumerate(names):
        is_missing[:, k] = pd.isna(columns[name][rows.ravel()]).reshape(rows.shape).any(axis=0)
    labels = index[positions].to_numpy()
    if labels.dtype.kind not in "iu":
        labels = np.array([str(label) for label in index[positions]], str)
    return DroppedRows(len(keep), positions, labels, names, np.packbits(is_missing, axis=1))
