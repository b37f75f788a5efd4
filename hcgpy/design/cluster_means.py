"""Cluster means of columns, stored as additional variables.

Adjusting for them gives within-cluster slopes, which no cluster-level variable can confound
(Mundlak, 1978).
"""

import numpy as np

from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import CLUSTER_MEAN_ROLES, make_unique_name
from hcgpy.numerics.arrays import Array, sum_by_group
from hcgpy.sampling.sample import Sample


def make_mean_name(spec: ModelSpec, column: int) -> str:
    """Make the name of the variable that holds a column's cluster means."""
    taken = [
        variable.name for variable in spec.variables if variable.role not in CLUSTER_MEAN_ROLES
    ]
    return make_unique_name(f"mean({spec.labels[column]})", taken)


def compute_cluster_means(sample: Sample, columns: Array) -> Array:
    """Return each row's weighted cluster means (n, k) of `columns` (n, k), ignoring NaN."""
    assert sample.clusters is not None
    weights = sample.weights[:, None] * ~np.isnan(columns)
    sums, totals = (
        sum_by_group(each, sample.clusters, sample.n_clusters)
        for each in (np.nan_to_num(columns) * weights, weights)
    )
    return np.divide(sums, totals, out=np.zeros(sums.shape), where=totals > 0)[sample.clusters]


def update_cluster_means(spec: ModelSpec, sample: Sample, values: Array) -> None:
    """Recompute in place the cluster means among coded values (n, variables)."""
    means = {v.name: k for k, v in enumerate(spec.variables) if v.role in CLUSTER_MEAN_ROLES}
    if means:
        sources = {
            make_mean_name(spec, column): column
            for column in np.flatnonzero(~spec.is_added).tolist()
        }
        columns = [sources[name] for name in means]
        raw = spec.build_matrix(values)[:, columns]
        values[:, list(means.values())] = compute_cluster_means(sample, raw)
