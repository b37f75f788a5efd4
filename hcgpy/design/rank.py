"""Reject collinear columns, with an error that names the cause in the data."""

import numpy as np

from hcgpy.design.design import Design
from hcgpy.errors import InputError, format_values
from hcgpy.messages import format_arg, format_setting
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import COLLINEARITY_TOLERANCE

# A mediator is tested for collinearity up to rounding if the earlier ones leave less than this
# fraction of its variance.
_MAX_RESIDUAL_FRACTION = 0.02
# A column is part of an exact or a rounded linear combination if its standardized slope exceeds this.
_MIN_EXACT_SLOPE, _MIN_ROUNDED_SLOPE = 1e-4, 0.02
# A column's precision is inferred from this many rows, and only up to this many decimals.
_INSPECTED_ROWS, _MAX_DECIMALS = 1000, 12
# A tenth of the values end in zero by chance, so a precision needs this larger fraction of them.
_MIN_ROUNDED_FRACTION = 0.3


def check_rank(design: Design) -> None:
    """Raise `InputError` if a column is a linear combination of earlier ones, up to rounding."""
    moments = design.data.compute_sample_moments()
    column, cov = int(moments.collinear_column[0]), moments.cov[0]
    if column >= 0:
        raise _build_collinearity_error(design, cov, column)
    _check_rounded_mediators(design, cov)


def _list_column_variables(design: Design, column: int) -> list[str]:
    return list(design.spec.all_terms[design.spec.column_terms[column]].variables)


def _build_collinearity_error(design: Design, cov: Array, column: int) -> InputError:
    spec = design.spec
    name, variables = spec.labels[column], _list_column_variables(design, column)
    is_constant = cov[column, column] <= COLLINEARITY_TOLERANCE
    slopes = np.linalg.solve(cov[:column, :column], cov[:column, column])
    partners = [] if is_constant else np.flatnonzero(np.abs(slopes) > _MIN_EXACT_SLOPE).tolist()
    involved = {
        *variables,
        *(variable for j in partners for variable in _list_column_variables(design, j)),
    }
    for factor in (v for v in spec.variables if v.name in involved and v.levels):
        _check_singleton_levels(design, factor)
    if is_constant:
        return InputError(
            f"{name!r} is constant in the complete rows.",
            "Remove it, or merge levels.",
            column=variables[0],
        )
    is_interaction = column in spec.interaction_columns[:, 0]
    others = [v for v in spec.variables if v.name in involved.difference(variables)]
    if is_interaction and len(others) == 1 and others[0].role in ("moderator", "covariate"):
        return InputError(
            f"{others[0].name!r} is the interaction {name!r}, which the model already includes.",
            f"Remove it from the {format_arg(others[0].role + 's')}.",
            column=others[0].name,
        )
    if not is_interaction:
        mend = "Remove one of these columns."
    elif spec.roles[column] == "product":
        mend = (
            "Each level of a moderator needs rows under each treatment: merge rare levels, or list "
            f"it among the {format_arg('covariates')}."
        )
    else:
        mend = f"Use fewer {format_arg('interactions')}."
    if is_interaction and not spec.center:
        mend += f" If its values lie far from zero, use {format_setting('center', True)}."
    return InputError(
        f"{name!r} is an exact linear combination of {format_values(spec.labels[j] for j in partners)}.",
        mend,
        column=variables[0],
    )


def _check_singleton_levels(design: Design, factor: Variable) -> None:
    counts = np.bincount(design.data.get_coded(factor.name)[design.data.is_complete].astype(int))
    singletons = [factor.decode_value(code) for code in np.flatnonzero(counts == 1).tolist()]
    if singletons and design.sample.has_all_rows:
        raise InputError(
            f"Level {format_values(singletons, 3)} of {factor.name!r} has 1 observation; at least "
            "2 are required.",
            f"Recode or merge it, or give {format_setting('na', {factor.name: singletons})}.",
            column=factor.name,
        )


def _check_rounded_mediators(design: Design, cov: Array) -> None:
    """Reject mediators that are collinear up to their rounding error, as compositional ones are."""
    spec = design.spec
    continuous = [v for v in spec.mediators if not v.is_discrete]
    columns = [spec.get_columns(variable).start for variable in continuous]
    if len(continuous) < 3:
        return
    own_cov = cov[np.ix_(columns, columns)]
    residual_variances = np.diag(np.linalg.cholesky(own_cov)) ** 2
    suspects = np.flatnonzero(residual_variances < _MAX_RESIDUAL_FRACTION * np.diag(own_cov))
    if not len(suspects):
        return
    steps = np.array([_infer_precision(design.data.get_coded(v.name)) for v in continuous])
    rounding_variances = (steps / spec.scale[columns]) ** 2 / 12
    for k in suspects:
        slopes = np.linalg.solve(own_cov[:k, :k], own_cov[:k, k])
        partners = [continuous[j].name for j in np.flatnonzero(np.abs(slopes) > _MIN_ROUNDED_SLOPE)]
        expected = rounding_variances[k] + slopes**2 @ rounding_variances[:k]
        if len(partners) > 1 and residual_variances[k] < 2 * expected:
            raise InputError(
                f"{continuous[k].name!r} is an exact linear combination of {format_values(partners)}, up to "
                "rounding.",
                "Remove one of these columns.",
                column=continuous[k].name,
            )


def _infer_precision(values: Array) -> float:
    """Return the power of ten that `values` were rounded to, or 0 if they were not."""
    values = values[:_INSPECTED_ROWS]
    values = values[np.abs(values) > 0]
    for decimals in range(_MAX_DECIMALS if len(values) else 0):
        # The tolerance allows for values that were stored in single precision.
        if (
            np.isclose(values, values.round(decimals), rtol=1e-7, atol=0).mean()
            > _MIN_ROUNDED_FRACTION
        ):
            return 10.0**-decimals
    return 0.0
