"""Statistics of the full input for diagnostics and disclosure control, which a subsample lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hcgpy.data.columns import Column
from hcgpy.model.spec import ModelSpec
from hcgpy.numerics.arrays import Array

# A row is dominant if it accounts for more than this fraction of a column's variance.
_DOMINANT_FRACTION = 0.5
# Among fewer rows, one may do so by chance.
_MIN_ROW_COUNT = 30
# A numeric treatment with more distinct values than this in its first rows is a dose, without arms.
_MAX_NUMERIC_ARMS, _INSPECTED_ROWS = 3, 1000

# By the name of each discrete variable, (levels, arms + 1): the count in each arm, then in all.
type CellCounts = dict[str, list[list[int]]]


@dataclass(frozen=True)
class DominantRow:
    """A row that by itself makes up most of a column's variance, or of the squared weights."""

    position: int  # in the data as given, from 0
    label: str  # in their index
    column: str
    share: float


class SumOfSquares(NamedTuple):
    """A column's sum of squares over some rows, with its largest term and that term's row."""

    total: float
    largest: float
    position: int
    label: str


def count_arms(treatment: Column, is_used: Array) -> dict[str, list[int]]:
    """Count the rows given and the rows used in each treatment arm. A dose has no arms."""
    is_numeric = isinstance(treatment, np.ndarray)
    if is_numeric and len(np.unique(treatment[:_INSPECTED_ROWS])) > _MAX_NUMERIC_ARMS:
        return {}
    codes, labels = pd.factorize(treatment, sort=True)
    given, used = (
        np.bincount(rows + 1, minlength=len(labels) + 1)[1:] for rows in (codes, codes[is_used])
    )
    names = [f"{label:g}" if isinstance(label, float) else str(label) for label in labels]
    return {name: [int(a), int(b)] for name, a, b in zip(names, given, used, strict=True) if a}


def count_cells(spec: ModelSpec, values: Array, clusters: Array | None = None) -> CellCounts:
    """Count the rows of coded `values` (n, variables) that have an outcome, or their `clusters`."""
    arm_count = len(spec.treatment.levels or ())
    arms = values[:, spec.variable_index[spec.treatment.name]]
    has_outcome = ~np.isnan(values[:, spec.variable_index[spec.outcome.name]])

    def count_units(cells: Array, cell_count: int) -> Array:
        rows = has_outcome & ~np.isnan(cells)
        indices = cells[rows].astype(np.int64)
        if clusters is not None:
            indices = np.unique(clusters[rows].astype(np.int64) * cell_count + indices) % cell_count
        return np.bincount(indices, minlength=cell_count)

    counts = {}
    for variable, coded in zip(spec.variables, values.T, strict=True):
        if variable.is_discrete:
            level_count = len(variable.levels or range(2))
            levels = coded if variable.levels else np.sign(coded - variable.low)
            by_arm = np.empty(0, int)
            if arm_count:
                by_arm = count_units(levels * arm_count + arms, level_count * arm_count)
            table = [by_arm.reshape(level_count, arm_count), count_units(levels, level_count)]
            counts[variable.name] = np.column_stack(table).tolist()
    return counts


def sum_cell_counts(parts: Sequence[CellCounts]) -> CellCounts:
    """Add the counts of disjoint sets of rows."""
    return {name: np.sum([part[name] for part in parts], axis=0).tolist() for name in parts[0]}


def sum_squares(
    spec: ModelSpec,
    row_count: int,
    values: Array,
    weights: Array,
    weights_name: str | None,
    positions: Array,
    labels: pd.Index,
) -> dict[str, SumOfSquares]:
    """Sum the squares of each column that one of all `row_count` rows may dominate, over some rows.

    `positions` and `labels` locate the rows of `values` in the input.
    """
    if row_count < _MIN_ROW_COUNT:
        return {}
    squares = {} if weights_name is None else {weights_name: weights**2}
    for variable in (v for v in spec.variables if v.name in spec.labels and not v.is_discrete):
        column = spec.get_columns(variable).start
        mean, total = spec.get_mean(variable), row_count * spec.scale[column] ** 2
        # Only the minimum or the maximum can dominate, so most columns need no pass over the rows.
        if max(variable.high - mean, mean - variable.low) ** 2 > _DOMINANT_FRACTION * total:
            deviations = values[:, spec.variable_index[variable.name]] - mean
            squares[variable.name] = np.nan_to_num(deviations) ** 2
    sums = {}
    for name, terms in squares.items():
        row = int(terms.argmax())
        sums[name] = SumOfSquares(terms.sum(), terms[row], int(positions[row]), str(labels[row]))
    return sums


def find_dominant_rows(parts: Sequence[Mapping[str, SumOfSquares]]) -> list[DominantRow]:
    """Find the dominant rows, from `sum_squares` of each part of the data."""
    dominant_rows = []
    for name in parts[0]:
        sums = [part[name] for part in parts]
        top = max(sums, key=lambda each: each.largest)
        if (share := float(top.largest / sum(each.total for each in sums))) > _DOMINANT_FRACTION:
            dominant_rows.append(DominantRow(top.position, top.label, name, share))
    return dominant_rows
