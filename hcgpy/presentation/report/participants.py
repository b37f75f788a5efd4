"""Descriptive tables: the variables, and the baseline characteristics of the sample."""

import numpy as np
import pandas as pd

from hcgpy.design.design import Design
from hcgpy.formatting import format_level
from hcgpy.model.terms import BASELINE_ROLES
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.presentation.disclosure.policy import DisclosurePolicy, get_coded_levels
from hcgpy.presentation.summary.description import describe_variable_model
from hcgpy.presentation.summary.number_format import NumberFormat

# With more arms, a column for each would not fit the page.
_MAX_ARM_COLUMNS = 4


def tabulate_variables(design: Design) -> pd.DataFrame:
    """Tabulate each column's label, role, kind and number of missing values."""
    options, spec = design.options, design.spec
    rows = [
        (
            name,
            options.labels.get(name),
            role,
            _describe_kind(spec.variables[spec.variable_index[name]]),
            design.sample.missing_counts.get(name, 0),
        )
        for name, role in options.list_roles()
    ]
    return pd.DataFrame(rows, columns=["column", "label", "role", "kind", "missing"])


def _describe_kind(variable: Variable) -> str:
    if variable.is_discrete:
        return describe_variable_model(variable) or f"{len(get_coded_levels(variable))} levels"
    return describe_variable_model(variable) or "numeric"


def tabulate_baseline(policy: DisclosurePolicy) -> pd.DataFrame:
    """Describe the moderators and covariates overall, and by arm if the arms are few and not small."""
    design = policy.design
    data, treatment = design.data, design.spec.treatment
    groups = {"all": np.ones(design.sample.n_stored, bool)}
    if len(treatment.levels or ()) <= _MAX_ARM_COLUMNS and not policy.small_arms:
        for arm, level in enumerate(treatment.levels or ()):
            heading = f"{design.options.get_label(treatment.name)} = {format_level(level)}"
            groups[heading] = data.get_coded(treatment.name) == arm
    rows = [["rows", "", *(f"{mask.sum():,}" for mask in groups.values())]]
    if not design.sample.has_all_rows:
        rows[0][1] = f"a subsample of the {design.sample.n_obs:,}"
    for variable in design.spec.variables:
        if variable.role in BASELINE_ROLES and policy.can_describe(variable):
            if not variable.is_discrete:
                rows += _describe_moments(design, variable, list(groups.values()))
            elif not policy.has_small_cell(variable, by_arm=len(groups) > 1):
                rows += _describe_levels(design, variable, list(groups.values()))
    return pd.DataFrame(rows, columns=["variable", "value", *groups])


def _compute_mean(design: Design, values: Array, mask: Array) -> float:
    """Return the weighted mean of `values` (data sets, n) over the data sets and the masked rows."""
    return float(np.average(values.mean(axis=0)[mask], weights=design.sample.weights[mask]))


def _describe_levels(design: Design, variable: Variable, groups: list[Array]) -> list[list[str]]:
    values, rows = design.sample.values[:, :, design.spec.variable_index[variable.name]], []
    for level in get_coded_levels(variable):
        percentages = [f"{_compute_mean(design, values == level, mask):.1%}" for mask in groups]
        rows.append([variable.name, format_level(variable.decode_value(level)), *percentages])
    return rows


def _describe_moments(design: Design, variable: Variable, groups: list[Array]) -> list[list[str]]:
    values, moments = design.sample.values[:, :, design.spec.variable_index[variable.name]], []
    for mask in groups:
        mean = _compute_mean(design, values, mask)
        moments.append((mean, np.sqrt(_compute_mean(design, (values - mean) ** 2, mask))))
    style = NumberFormat.from_array(moments, digits=3)
    cells = [f"{style.format_number(mean)} ({style.format_number(sd)})" for mean, sd in moments]
    return [[variable.name, "mean (SD)", *cells]]
