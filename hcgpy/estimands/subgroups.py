"""Observed subgroups, as target populations."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from hcgpy import limits
from hcgpy.arguments.validation import read_column_names
from hcgpy.design.design import Design
from hcgpy.errors import InputError, format_values, suggest_name
from hcgpy.estimands.conditioning import Conditioning
from hcgpy.estimands.populations import Populations
from hcgpy.messages import format_arg
from hcgpy.model.terms import BASELINE_ROLES
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.sampling.sample import DataSet

# A numeric variable with more distinct values is treated as continuous, and binned by quartile.
MAX_DISTINCT_VALUES = 6


def read_subgroups(
    design: Design, by: str | Sequence[str]
) -> tuple[pd.DataFrame, Populations, Array]:
    """Return the labels, populations and row counts of the observed subgroups of `by`."""
    names = dict.fromkeys(read_column_names("by", by, True))
    variables = [_get_baseline_variable(design, name) for name in names]
    if not variables:
        raise InputError(
            f"{format_arg('by')} is empty.", "Name a moderator or covariate.", argument="by"
        )
    cuts, labels = zip(*(_choose_bins(design.data, v) for v in variables), strict=True)

    def assign_bins(data: DataSet) -> Array:
        pairs = zip(variables, cuts, strict=True)
        return np.stack([np.searchsorted(cut, data.get_coded(v.name)) for v, cut in pairs], axis=1)

    cells, sizes = np.unique(
        np.concatenate([assign_bins(data) for data in design.data_sets]), axis=0, return_counts=True
    )
    limits.check_size(
        len(cells), limits.MAX_SUBGROUPS, "subgroups", f"Name fewer columns in {format_arg('by')}."
    )
    cell_index = pd.MultiIndex.from_arrays(list(cells.T))

    def assign_groups(data: DataSet) -> Array:
        return cell_index.get_indexer(pd.MultiIndex.from_arrays(list(assign_bins(data).T)))

    columns = zip(variables, labels, cells.T, strict=True)
    frame = pd.DataFrame({v.name: pd.Series(label).array[cell] for v, label, cell in columns})
    sizes = np.rint(sizes * design.sample.n_obs / sizes.sum()).astype(int)
    conditioning = Conditioning(design, [], assign_groups, len(cells))
    populations = Populations([], np.empty((len(cells), 0)), conditioning, np.arange(len(cells)))
    return frame, populations, sizes


def _get_baseline_variable(design: Design, name: str) -> Variable:
    baseline = {v.name: v for v in design.spec.variables if v.role in BASELINE_ROLES}
    if name not in baseline:
        raise InputError(
            f"{format_arg('by')} names {name!r}, which is not a moderator or covariate."
            f"{suggest_name(name, baseline)}",
            f"Subgroups can be formed from: {format_values(baseline)}.",
            argument="by",
        )
    return baseline[name]


def _choose_bins(data: DataSet, variable: Variable) -> tuple[Array, list[Any]]:
    """Return the inclusive upper edge of each bin but the last, and each bin's label."""
    if variable.levels:
        return np.arange(len(variable.levels) - 1), variable.levels
    values = data.get_coded(variable.name)
    distinct = np.unique(values)
    if len(distinct) <= MAX_DISTINCT_VALUES:
        return distinct[:-1], distinct.tolist()
    cuts = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="inverted_cdf"))
    cuts = cuts[cuts < distinct[-1]] if cuts[0] < distinct[-1] else distinct[-2:-1]
    # Use the fewest significant digits, at least 4, that distinguish the edges.
    digits = next(k for k in range(4, 18) if len({f"{cut:.{k}g}" for cut in cuts}) == len(cuts))
    edges = [f"{cut:.{digits}g}" for cut in cuts]
    inner = [f"over {low} to {high}" for low, high in pairwise(edges)]
    return cuts, [f"up to {edges[0]}", *inner, f"over {edges[-1]}"]
