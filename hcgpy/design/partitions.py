"""Reduce a Dask data frame to moments, partition by partition, in three passes.

The first pass finds each column's range and levels, the second its mean, the third the moments.
"""

import heapq
import operator
from collections import Counter
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.arguments.combinations import FitRequest, check_combinations
from hcgpy.arguments.options import Options
from hcgpy.data.columns import find_usable_rows, read_columns, select_columns_to_check
from hcgpy.data.dropped import DroppedRows, find_dropped_rows
from hcgpy.data.missing_codes import (
    count_tail_values,
    find_codes_in_tails,
    merge_tail_counts,
    reject_missing_codes,
)
from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.model import coding
from hcgpy.model.family_selection import convert_by_role
from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import FunctionalForm
from hcgpy.model.variables import TreatmentContrast, Variable
from hcgpy.numerics.arrays import Array
from hcgpy.sampling.audit import (
    CellCounts,
    SumOfSquares,
    count_arms,
    count_cells,
    find_dominant_rows,
    sum_cell_counts,
    sum_squares,
)
from hcgpy.sampling.sample import Sample, assign_pools, count_units, is_in_subsample, sum_by_unit


class PartitionSummary(NamedTuple):
    """The result of the first pass over one partition."""

    n_given: int
    n_used: int
    missing: Counter[str]
    arms: dict[str, list[int]]
    tails: dict[str, pd.Series]
    examples: pd.DataFrame  # rows that show every level and each range


class PartitionDetails(NamedTuple):
    """What the third pass keeps of one partition, besides its moments."""

    subsample: tuple[Array, Array, Array]  # the values, weights and units
    squares: dict[str, SumOfSquares]
    cell_counts: CellCounts


class Partitions:
    """A Dask data frame after the first pass."""

    def __init__(self, frame: Any, options: Options, contrast: TreatmentContrast) -> None:
        import dask

        check_combinations(FitRequest(options, dask=True))
        frame = frame[options.list_columns()]
        parts = frame.to_delayed()
        # Arguments are bound with `partial`, since Dask takes dataclasses apart to look for tasks.
        tasks = list(map(dask.delayed(partial(_summarize_partition, options)), parts))
        summaries, self.dropped = dask.compute(
            [f[0] for f in tasks], _sum_tasks([f[1] for f in tasks])
        )
        given, used, missing, arms, tails, examples = zip(*summaries, strict=True)
        for name in options.list_columns():
            if counts := [part[name] for part in tails if name in part]:
                reject_missing_codes(name, find_codes_in_tails(merge_tail_counts(counts)))
        self.options = options
        self.parts = [part for part, size in zip(parts, used, strict=True) if size]
        self.sizes = [size for size in used if size]
        # The position in the input of each of those partitions' first row.
        self.offsets = np.cumsum([0, *given[:-1]])[np.flatnonzero(used)].tolist()
        self.missing = dict(sum(missing, Counter()))
        self.arm_sizes = {
            arm: np.sum([part[arm] for part in arms if arm in part], axis=0).tolist()
            for arm in sorted(set().union(*arms))
        }
        coding.report_dropped_rows(options, self.dropped.n_given, sum(used), self.missing)

        # Factors whose levels differ between partitions are concatenated as text.
        example_rows = pd.concat([rows for rows in examples if len(rows)])
        for name in frame.columns:
            factors = [rows[name].dtype for rows in examples if rows[name].dtype == "category"]
            if factors or frame.dtypes[name] == "category":
                values = example_rows[name].astype(object)
                example_rows[name] = values.astype(_merge_levels(frame[name], factors, values))
        columns = convert_by_role(read_columns(example_rows, options), options)
        self.variables = coding.make_variables(columns, options, contrast, dask=True)
        limits.check_size(
            coding.count_columns(self.variables, options),
            limits.MAX_COLUMNS_DASK,
            "model columns from a Dask data frame",
            "Load the rows, or a sample, into memory.",
        )

    def apply_form(self, design: Design, form: FunctionalForm) -> Design:
        """Return the design with another functional form, by repeating the last two passes."""
        spec, sample = self.reduce_to_moments(form)
        return replace(design, spec=spec, sample=sample)

    def reduce_to_moments(self, form: FunctionalForm) -> tuple[ModelSpec, Sample]:
        """Run the second and third passes. The moments are those that in-memory rows would give."""
        import dask

        options, n = self.options, sum(self.sizes)
        spec = coding.build_unscaled_spec(self.variables, options, form)
        sums = map(dask.delayed(partial(_sum_partition_columns, spec, options)), self.parts)
        totals = _sum_tasks(list(sums)).compute()
        if totals.rows != n:
            raise InputError(
                "The Dask data frame returned different rows on a second pass.",
                "Write it to files first.",
                argument="data",
            )
        spec = coding.scale_spec(spec, totals)

        starts = np.cumsum([0, *self.sizes[:-1]]).tolist()
        reduce = dask.delayed(partial(_reduce_partition, spec, options, n))
        reduced = list(map(reduce, self.parts, starts, self.offsets, strict=True))
        pooled, results = dask.compute(_sum_tasks([r[0] for r in reduced]), [r[1] for r in reduced])
        kept, squares, cell_counts = zip(*results, strict=True)
        values, weights, units = (np.concatenate(arrays) for arrays in zip(*kept, strict=True))
        scale = n / totals.weight
        sample = Sample(
            values=values[None],
            weights=weights * scale,
            units=units,
            n_units=len(pooled),
            n_obs=n,
            n_given=self.dropped.n_given,
            n_clusters=0,
            effective_size=totals.effective_size,
            missing_counts=self.missing,
            arm_sizes=self.arm_sizes if spec.treatment.levels else {},
            dominant_rows=find_dominant_rows(squares),
            cell_counts=sum_cell_counts(cell_counts),
            pooled_moments=pooled * scale,
            dropped=self.dropped,
        )
        return spec, sample


def _merge_levels(column: Any, factors: list[Any], values: pd.Series) -> pd.CategoricalDtype:
    """Order the levels as Dask declares, or as the partitions agree, or else by sorting."""
    present = set(values.dropna())
    if column.dtype == "category" and column.cat.known and present <= set(column.dtype.categories):
        return column.dtype
    sorter: TopologicalSorter[Any] = TopologicalSorter(dict.fromkeys(present, ()))
    for factor in factors:
        for earlier, later in pairwise(factor.categories):
            sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return pd.CategoricalDtype(sorted(present))
    levels: list[Any] = []
    ready: list[Any] = []
    while sorter.is_active():  # Ties go to the smallest level, whatever the partitions' order.
        for level in sorter.get_ready():
            heapq.heappush(ready, level)
        levels.append(heapq.heappop(ready))
        sorter.done(levels[-1])
    return pd.CategoricalDtype(levels, bool(factors) and all(factor.ordered for factor in factors))


def _sum_tasks(tasks: list[Any]) -> Any:
    """Sum delayed results in a binary tree, so that few are in memory at once."""
    import dask

    if len(tasks) == 1:
        return tasks[0]
    half = len(tasks) // 2
    return dask.delayed(operator.add)(_sum_tasks(tasks[:half]), _sum_tasks(tasks[half:]))


def _summarize_partition(
    options: Options, part: pd.DataFrame
) -> tuple[PartitionSummary, DroppedRows]:
    columns = read_columns(part, options, validate_labels=False)
    is_used, missing = find_usable_rows(columns, options)
    example_indices: list[Any] = []
    for column in columns.values() if is_used.any() else ():
        if isinstance(column, pd.Categorical):
            first_rows = np.unique(column.codes[is_used], return_index=True)[1]
            example_indices += list(first_rows[: 2 * limits.MAX_LEVELS])
        else:
            values = column[is_used]
            between = (values > values.min()) & (values < values.max())
            example_indices += [values.argmin(), values.argmax(), between.argmax()]
    # Each example is duplicated, so that a factor is not mistaken for an identifier.
    examples = part.iloc[np.flatnonzero(is_used)[example_indices * 2]]
    tails = {
        name: count_tail_values(v) for name, v in select_columns_to_check(columns, options).items()
    }
    arms = count_arms(columns[options.treatment], is_used)
    summary = PartitionSummary(len(part), int(is_used.sum()), missing, arms, tails, examples)
    return summary, find_dropped_rows(columns, is_used, part.index, options)


def _encode_partition(
    part: pd.DataFrame, variables: list[Variable], options: Options
) -> tuple[Array, Array, Array]:
    """Return the coded values and weights of the rows used, and their positions in `part`."""
    columns = convert_by_role(read_columns(part, options, validate_labels=False), options)
    is_used = find_usable_rows(columns, options)[0]
    used = {name: column[is_used] for name, column in columns.items()}
    return *coding.encode_columns(used, variables, options), np.flatnonzero(is_used)


def _sum_partition_columns(
    spec: ModelSpec, options: Options, part: pd.DataFrame
) -> coding.ColumnTotals:
    values, weights, _ = _encode_partition(part, spec.variables, options)
    return coding.sum_columns(spec, values, weights)


def _reduce_partition(
    spec: ModelSpec, options: Options, n: int, part: pd.DataFrame, start: int, offset: int
) -> tuple[Array, PartitionDetails]:
    """Reduce a partition that follows `start` rows used and `offset` rows given, to the units' moments."""
    values, weights, positions = _encode_partition(part, spec.variables, options)
    indices = start + np.arange(len(values))
    n_units = count_units(n, spec.n_columns)
    units, kept = assign_pools(indices, n, n_units), is_in_subsample(indices, n)
    moments = sum_by_unit(spec, values, weights, units, n_units)
    squares = sum_squares(
        spec, n, values, weights, options.weights, offset + positions, part.index[positions]
    )
    subsample = values[kept], weights[kept], units[kept]
    return moments, PartitionDetails(subsample, squares, count_cells(spec, values))
