"""The sampling units that are resampled: rows, clusters or pools of them, within any strata."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.data.columns import Column
from hcgpy.data.value_labels import to_plain_label
from hcgpy.errors import InputError, build_argument_error, format_values
from hcgpy.messages import format_arg, format_hint
from hcgpy.numerics.arrays import Array
from hcgpy.sampling.sample import assign_pools, count_units

# The bootstrap draws `CLUSTERS_LEFT_OUT` fewer clusters than there are, and needs at least 2.
MIN_CLUSTERS = 5


class SamplingUnits(TypedDict):
    """The fields of `Sample` that describe its sampling units."""

    units: Array
    n_units: int
    clusters: Array | None
    n_clusters: int
    stratum_sizes: Array | None


def assign_sampling_units(
    columns: Mapping[str, Column], is_used: Array, options: Options, column_count: int
) -> SamplingUnits:
    """Assign a unit to each row that `is_used`. `column_count` bounds the number of pools."""
    # A stratum keeps its clusters even if they lose all their rows, as in a domain analysis.
    is_sampled = is_used
    if options.strata is not None:
        labels = [columns[name] for name in (options.strata, options.cluster) if name]
        strata = pd.Categorical(labels[0]).codes
        is_labeled = ~np.any([pd.isna(column) for column in labels], axis=0)
        is_sampled = is_labeled & np.isin(strata, strata[is_used])
    ids = np.arange(is_sampled.sum())
    if options.cluster is not None:
        ids = pd.factorize(columns[options.cluster][is_sampled])[0]
    sizes = None
    if options.strata is None:
        count = int(ids.max()) + 1
        n_units = count_units(count, column_count)
        units = assign_pools(ids, count, n_units)
    else:
        ids, units, sizes = _assign_units_within_strata(
            ids, columns[options.strata][is_sampled], options, column_count
        )
        count, n_units = int(ids.max()) + 1, int(sizes.sum())
    kept = is_used[is_sampled]
    if options.cluster is not None and count < MIN_CLUSTERS:
        raise build_argument_error(
            "cluster",
            f"{options.cluster!r} has {count} clusters; resampling needs at least {MIN_CLUSTERS}.",
            f"Adjust for so few as a factor{format_hint('factor')} among the {format_arg('covariates')}.",
            column=options.cluster,
        )
    return SamplingUnits(
        units=units[kept],
        n_units=n_units,
        clusters=None if options.cluster is None else ids[kept].astype(np.int32),
        n_clusters=0 if options.cluster is None else count,
        stratum_sizes=sizes,
    )


def _assign_units_within_strata(
    ids: Array, labels: Column, options: Options, column_count: int
) -> tuple[Array, Array, Array]:
    """Return each row's cluster and unit, numbered by stratum, and each stratum's unit count."""
    strata, names = pd.factorize(labels, sort=True)
    ids = pd.factorize(strata * (ids.max() + 1) + ids)[0]
    pairs, clusters = np.unique(strata * (ids.max() + 1) + ids, return_inverse=True)
    stratum = pairs // (ids.max() + 1)
    sizes = np.bincount(stratum)
    if len(singletons := np.asarray(names)[sizes == 1]):
        listed = format_values(map(to_plain_label, singletons), 3)
        raise InputError(
            f"The stratum {listed} of {options.strata!r} has only one "
            f"{'cluster' if options.cluster else 'row'}, so its variance cannot be estimated.",
            "Merge it with a similar stratum.",
            argument="strata",
            column=options.strata,
        )
    n_units = count_units(len(pairs), column_count)
    if n_units == len(pairs):
        return clusters, clusters.astype(np.int32), sizes
    # Pools are filled round-robin: if their sizes varied, so would a resampled stratum's size.
    pool_counts = np.clip(sizes * n_units // len(pairs), 2, sizes)
    order = np.lexsort((pd.util.hash_array(np.arange(len(pairs))), stratum))
    units = np.empty(len(pairs), np.int32)
    first_pools = np.cumsum(pool_counts) - pool_counts
    units[order] = first_pools[stratum] + np.arange(len(pairs)) % pool_counts[stratum]
    return clusters, units[clusters], pool_counts
