"""The steps from columns to a `ModelSpec` that in-memory and partitioned data share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hcgpy import limits
from hcgpy.arguments.combinations import FitRequest, check_combinations
from hcgpy.arguments.options import Options
from hcgpy.arguments.validation import get_screening_advice
from hcgpy.data.columns import Column
from hcgpy.errors import InputError, format_values, warn
from hcgpy.messages import format_arg, format_setting
from hcgpy.model.family_selection import assign_family
from hcgpy.model.spec import ModelSpec
from hcgpy.model.terms import FunctionalForm, get_variable_name, make_terms
from hcgpy.model.variables import TreatmentContrast, Variable, choose_knots, make_variable
from hcgpy.numerics.arrays import Array, split_range

# Rows are coded in blocks of about this many values, which stay in the cache.
BLOCK_VALUES = 2**17


@dataclass(frozen=True)
class ColumnTotals:
    """Sums over the complete rows of a block of the data."""

    rows: int
    weight: float
    squared_weight: float
    first: Array  # Σ w·z for each basic column z, less an offset within its range
    second: Array  # Σ w·z²

    def __add__(self, other: ColumnTotals) -> ColumnTotals:
        return ColumnTotals(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def effective_size(self) -> float:
        """Kish's effective number of rows."""
        return self.weight**2 / self.squared_weight


def format_missing_counts(missing: Mapping[str, int]) -> str:
    """Format each column's count of missing values for a message."""
    return ", ".join(f"{name!r} {count:,}" for name, count in missing.items())


def report_dropped_rows(
    options: Options, n_given: int, n_used: int, missing: Mapping[str, int]
) -> None:
    """Warn of dropped rows. Raise if none is left, or for a missing value under missing="raise"."""
    if not n_given:
        raise InputError("The data have no rows.", argument="data")
    if missing and options.missing == "raise":
        raise InputError(
            f"Values are missing ({format_missing_counts(missing)}).",
            f"Complete the data, or use {format_setting('missing', 'impute')} or "
            f"{format_setting('missing', 'drop')}.",
            argument="missing",
        )
    if empty := [name for name, count in missing.items() if count == n_given]:
        raise InputError(
            f"No row is left, as {empty[0]!r} has no value at all.", "Remove it.", column=empty[0]
        )
    causes = []
    if missing and options.missing != "impute":
        causes.append(f"missing values ({format_missing_counts(missing)})")
    elif unimputed := set(missing) & set(options.get_sampling_columns().values()):
        causes.append(f"no value of {format_values(sorted(unimputed))}")
    if options.weights is not None:
        causes.append("a weight of zero")
    reason = " or ".join(causes)
    if not n_used:
        raise InputError(
            f"No row is left after dropping those with {reason}.", "Remove such columns."
        )
    if n_used < n_given:
        warn(f"Dropped {n_given - n_used:,} of {n_given:,} rows with {reason}.")


def make_variables(
    columns: Mapping[str, Column], options: Options, contrast: TreatmentContrast, dask: bool = False
) -> list[Variable]:
    """Choose each column's coding and family, and check the model's features and size."""
    variables = []
    for name, role in options.list_roles():
        variable = make_variable(name, role, columns[name], contrast)
        if role in ("mediator", "outcome"):
            variable = assign_family(variable, columns, options)
        if name in options.splines:
            knots = choose_knots(variable, columns[name], options.splines[name])
            variable = replace(variable, knots=knots)
        variables.append(variable)
    if options.link in ("logit", "probit") and not any(v.family.accepts_link for v in variables):
        raise InputError(
            f"{format_setting('link', options.link)} needs a binary outcome or mediator.",
            f"Omit {format_arg('link')}.",
            argument="link",
        )
    check_combinations(build_request(options, variables, dask))
    if any(v.role == "mediator" and not v.family.is_linear for v in variables):
        limits.check_size(
            len(options.mediators),
            limits.MAX_MEDIATORS_NONIDENTITY_LINK,
            "mediators, of which some have a non-identity link,",
            f"For linear models of binary mediators, use {format_setting('link', 'identity')}.",
        )
    moderators, arms = (
        sum(len(v.labels) for v in variables if v.role == role)
        for role in ("moderator", "treatment")
    )
    limits.check_size(
        moderators * arms, limits.MAX_COLUMNS, "moderator interactions", "Use fewer levels."
    )
    count = count_columns(variables, options)
    limits.check_size(
        count, limits.MAX_COLUMNS, "model columns", "Use fewer factor levels or interactions."
    )
    return variables


def build_request(
    options: Options, variables: Sequence[Variable], is_dask: bool = False
) -> FitRequest:
    """Describe a fit for the table of refused combinations, once its families are known."""
    links = {
        v.role: f"the {v.family.adjective} {v.role} {v.name!r}"
        for v in reversed(variables)
        if not v.family.is_linear
    }
    return FitRequest(options, links, is_dask)


def count_columns(variables: Sequence[Variable], options: Options) -> int:
    """Return d, the number of columns of the model matrix before any term is added."""
    terms = make_terms(variables, options.interactions, FunctionalForm())
    return sum(len(term.labels) for term in terms)


def encode_columns(
    columns: Mapping[str, Column], variables: Sequence[Variable], options: Options
) -> tuple[Array, Array]:
    """Return the coded values (n, variables) and the weights (n,)."""
    values = np.stack([variable.encode_column(columns[variable.name]) for variable in variables]).T
    if options.weights is None:
        return values, np.ones(len(values))
    return values, np.asarray(columns[options.weights])


def build_unscaled_spec(
    variables: list[Variable], options: Options, form: FunctionalForm
) -> ModelSpec:
    """Build a `ModelSpec` with its terms, but without the means and scales of `scale_spec`."""
    variables = [_apply_assumption(variable, form) for variable in variables]
    return ModelSpec(
        variables, options.interactions, form, options.center, np.empty(0), np.empty(0)
    )


def _apply_assumption(variable: Variable, form: FunctionalForm) -> Variable:
    """Return the variable with its family's assumption relaxed if the form has evidence against it."""
    rejected = {(evidence.kind, evidence.equation) for evidence in form.evidence}
    is_assumed = (variable.family.assumption, variable.name) not in rejected
    return replace(variable, family=variable.family.with_assumption(is_assumed))


def sum_columns(spec: ModelSpec, values: Array, weights: Array) -> ColumnTotals:
    """Return the sums that give each basic column's mean and standard deviation."""
    offsets = _choose_offsets(spec)
    totals = ColumnTotals(0, 0.0, 0.0, 0 * offsets, 0 * offsets)
    indices = [spec.variable_index[get_variable_name(factor)] for factor in spec.basic_factors]
    for rows in split_range(len(values), BLOCK_VALUES // len(offsets)):
        bases = zip(spec.basic_factors, indices, strict=True)
        z = np.concatenate([factor.evaluate_basis(values[rows, k]).T for factor, k in bases])
        z -= offsets[:, None]
        complete = ~np.isnan(z.sum(axis=0))
        z[:, ~complete] = 0.0
        w = weights[rows] * complete
        sums = (z * w).sum(axis=1), (z * z * w).sum(axis=1)
        totals += ColumnTotals(int(complete.sum()), w.sum(), np.square(w).sum(), *sums)
    return totals


def scale_spec(spec: ModelSpec, totals: ColumnTotals) -> ModelSpec:
    """Return `spec` with its means and scales. Raise if it has too many columns for the rows."""
    if totals.rows <= spec.n_columns + 1:
        fits_without_mediators = totals.rows > 2 * (spec.n_columns - len(spec.mediators))
        raise InputError(
            f"{totals.rows} complete rows are too few for an outcome equation of {spec.n_columns} terms.",
            get_screening_advice()
            if fits_without_mediators
            else "Use fewer mediators, moderators or factor levels, or more rows.",
        )
    mean = totals.first / totals.weight
    variance = totals.second / totals.weight - mean**2
    sd = np.sqrt(np.where(variance > 0, variance, 1.0))  # The rank check reports a constant.
    mean += _choose_offsets(spec)
    return replace(spec, mean=mean, sd=sd)


def _choose_offsets(spec: ModelSpec) -> Array:
    """Choose a value in each basic column's range, to avoid cancellation in sums of squares."""
    near_zero = {v.name: np.array(min(max(0.0, v.low), v.high)) for v in spec.variables}
    return np.concatenate(
        [f.evaluate_basis(near_zero[get_variable_name(f)]) for f in spec.basic_factors]
    )
