"""Designs derived from another: on a subsample, with cluster means, or with a reduced form."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hcgpy.design.build import Rebuild, apply_form
from hcgpy.design.cluster_means import compute_cluster_means, make_mean_name
from hcgpy.design.design import Design
from hcgpy.model.terms import CLUSTER_MEAN_ROLES, FunctionalForm
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import find_independent_columns
from hcgpy.sampling.sample import assign_pools, count_units, is_in_subsample

# A column varies within clusters if it departs from its cluster means by more than rounding error.
_WITHIN_CLUSTER_TOLERANCE = 1e-6
# A cluster mean is redundant if the other columns leave less than this fraction of its sum of squares.
_COLLINEARITY_TOLERANCE = 1e-7


def mask_observed_rows(design: Design) -> Array:
    """Return a mask (n,) of the rows with no missing value, and none that is still to be imputed."""
    missing = design.sample.missing_mask
    if missing is None or len(design.sample.values) > 1:
        return design.data.is_complete
    return ~missing.any(axis=1)


def take_complete_rows(design: Design, max_rows: int, canonical_order: bool = False) -> Design:
    """Return a design of up to about `max_rows` complete rows of the first data set, sorted by cluster.

    The canonical order depends on the rows' standardized values alone, so that a fixed seed draws the
    same resamples however the data were sorted or scaled.
    """
    sample = design.sample
    kept = np.flatnonzero(
        mask_observed_rows(design)
        & is_in_subsample(np.arange(sample.n_stored), sample.n_stored, max_rows)
    )
    if canonical_order:
        standardized = design.spec.build_standardized_matrix(design.data.values[kept])
        kept = kept[np.argsort(np.vecdot(standardized, standardized).round(6), kind="stable")]
    if sample.n_clusters:
        units = pd.factorize(sample.units[kept])[0]
        kept, units = kept[np.argsort(units, kind="stable")], np.sort(units)
        n_units = int(units[-1]) + 1
    else:
        n_units = count_units(len(kept), design.spec.n_columns)
        units = assign_pools(np.arange(len(kept)), len(kept), n_units)
    weights = sample.weights[kept] / sample.weights[kept].mean()
    is_unchanged = len(kept) == sample.n_stored and (np.diff(kept) > 0).all()
    subsample = replace(
        sample,
        values=sample.values[:1] if is_unchanged else sample.values[:1, kept],
        weights=weights,
        units=units,
        n_units=n_units,
        n_obs=len(kept),
        n_clusters=n_units if sample.n_clusters else 0,
        effective_size=float(len(kept) ** 2 / (weights @ weights)),
        pooled_moments=None,
        clusters=units if sample.n_clusters else None,
        stratum_sizes=None,
        missing_mask=None,
    )
    return replace(design, options=replace(design.options, missing="drop"), sample=subsample)


def add_cluster_means(design: Design, include_mediators: bool) -> Design | None:
    """Add the cluster means as variables. Returns None if the treatment is constant within clusters."""
    spec, sample = design.spec, design.sample
    if sample.clusters is None:
        return None
    stop = spec.mediator_columns[-1] + 1 if include_mediators else spec.n_premediator
    columns = np.flatnonzero(~spec.is_added[:stop])
    means = [
        compute_cluster_means(sample, spec.build_matrix(values)[:, columns])
        for values in sample.values
    ]
    rows, standardized = (
        design.data.standardized,
        (means[0] - spec.shift[columns]) / spec.scale[columns],
    )
    varies = np.abs(rows[:, columns] - standardized).max(axis=0) > _WITHIN_CLUSTER_TOLERANCE
    if not varies[spec.roles[columns] == "treatment"].any():
        return None
    complete = design.data.is_complete
    combined = np.hstack(
        [rows[complete][:, [*range(spec.n_columns - 1), -1]], standardized[complete]]
    )
    combined[:, spec.n_columns :] += (
        1.0  # A mean that is zero throughout must count as the constant.
    )
    independent = find_independent_columns(combined.T @ combined, _COLLINEARITY_TOLERANCE)
    independent = independent[independent >= spec.n_columns] - spec.n_columns
    variables = [
        Variable(
            make_mean_name(spec, columns[k]),
            CLUSTER_MEAN_ROLES[int(columns[k] >= spec.n_premediator)],
            float(means[0][:, k].min()),
            float(means[0][:, k].max()),
            False,
        )
        for k in independent
    ]
    if not variables:
        return None
    values = np.concatenate([sample.values, np.stack(means)[:, :, independent]], axis=2)
    extended = replace(spec, variables=spec.variables + variables)
    return apply_form(
        replace(design, spec=extended, sample=replace(sample, values=values)), spec.form
    )


def reduce_form(design: Design, form: FunctionalForm, rebuild: Rebuild = apply_form) -> Design:
    """Apply a form, and drop the cluster means if it lacks them."""
    kept = [
        variable for variable in design.spec.variables if variable.role not in CLUSTER_MEAN_ROLES
    ]
    if len(kept) < len(design.spec.variables) and not form.has_cluster_means:
        sample = replace(design.sample, values=design.sample.values[:, :, : len(kept)])
        design = replace(design, spec=replace(design.spec, variables=kept), sample=sample)
    return rebuild(design, form)
