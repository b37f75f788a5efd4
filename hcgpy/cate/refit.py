"""Refit the study's model to the rows of one subgroup."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hcgpy.arguments.options import Options
from hcgpy.design.build import build_design, check_rank
from hcgpy.design.design import Design
from hcgpy.errors import InputError
from hcgpy.functional_form.learn import learn_form
from hcgpy.inference.study import Study, run_study
from hcgpy.model.terms import CLUSTER_MEAN_ROLES, make_unique_name
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.regression.design_matrix import find_identified_columns

# A column is not adjusted for if fewer rows differ from its median: a resample could lack them all.
_MIN_VARYING_ROWS = 5


def refit_study(study: Study, row_indices: Array) -> Study:
    """Fit a subset of the stored rows, with each baseline column that varies there as a covariate."""
    design, spec = study.design, study.design.spec
    sample = design.sample.take_rows(row_indices)
    covariate_columns = _select_covariate_columns(design, sample.values[0])
    covariates = [spec.labels[column] for column in covariate_columns]
    options = _build_options(design, covariates)
    others = [spec.variable_index[name] for name, _ in options.list_roles()[len(covariates) :]]
    frames = []
    for values in sample.values:
        baseline = (spec.build_matrix(values) + spec.origin)[:, covariate_columns]
        columns: dict[Any, Any] = dict(zip(covariates, baseline.T, strict=True))
        for k in others:
            columns[spec.variables[k].name] = _decode_column(spec.variables[k], values[:, k])
        sampling = {options.weights: sample.weights, options.cluster: sample.clusters}
        frames.append(pd.DataFrame(columns | {name: v for name, v in sampling.items() if name}))

    treated = [spec.treatment.decode_value(arm) for arm in design.treated]
    group, rebuild = build_design(
        frames, options, spec.treatment.decode_value(design.control), treated
    )
    if group.comparisons != design.comparisons:
        raise InputError("A subgroup lacks an arm of the treatment or a level of the outcome.")
    check_rank(group)
    if options.form == "learn":
        group = learn_form(group, rebuild)
    return run_study(group, study.estimator.n_jobs, study.estimator.progress)


def _select_covariate_columns(design: Design, values: Array) -> Array:
    """Select among the baseline columns, including added terms. Cluster means are recomputed."""
    spec = design.spec
    means = {v.name for v in spec.variables if v.role in CLUSTER_MEAN_ROLES}
    columns = spec.build_matrix(values)[:, : spec.n_baseline]
    varying_counts = (columns != np.median(columns, axis=0)).sum(axis=0)
    is_mean = [spec.terms[term].name in means for term in spec.column_terms[: spec.n_baseline]]
    varying = np.flatnonzero((varying_counts >= _MIN_VARYING_ROWS) & ~np.array(is_mean))
    return varying[find_identified_columns(columns[:, varying])]


def _build_options(design: Design, covariates: list[str]) -> Options:
    """Return the study's options without moderators, and without strata, which a subgroup may split."""
    options, spec = design.options, design.spec
    nodes = {options.treatment, options.outcome, *options.mediators}
    family = spec.outcome.family
    used_names = [*covariates, *nodes, *options.get_auxiliary_columns().values()]
    group = replace(
        options,
        moderators=[],
        covariates=covariates,
        required=[edge for edge in options.required if nodes.issuperset(edge)],
        forbidden=[edge for edge in options.forbidden if nodes.issuperset(edge)],
        splines={name: df for name, df in options.splines.items() if name in nodes},
        interactions=[name for name in options.interactions if name.startswith("treatment")],
        missing="ml" if options.missing == "ml" else "drop",
        weights=options.weights and make_unique_name(options.weights, used_names),
        cluster=options.cluster and make_unique_name(options.cluster, used_names),
        strata=None,
        families={name: value for name, value in options.families.items() if name in nodes},
        na={},
        **family.get_arguments(),
    )
    return replace(group, literal=group.list_columns())  # The values are already validated.


def _decode_column(variable: Variable, coded: Array) -> Any:
    if variable.levels is None:
        return coded
    codes = np.nan_to_num(coded, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, variable.levels, variable.family.is_ordered)
