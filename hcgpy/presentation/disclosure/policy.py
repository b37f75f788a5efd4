"""The disclosure policy: which levels, variables and edges of a design shared outputs withhold."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hcgpy.design.design import Comparison, Design
from hcgpy.diagnostics.sparse_cells import get_cell_counts
from hcgpy.errors import InputError
from hcgpy.formatting import format_count, join_names
from hcgpy.model.terms import BASELINE_ROLES, Term
from hcgpy.model.variables import AUXILIARY_ROLES, Variable
from hcgpy.numerics.arrays import Array

MIN_CELL_SIZE = 5
# With a larger share of a column's variance, one row's value follows from the standard deviation to
# within about 10%. The rows of a small cell dominate together if the others are negligible.
MAX_ROW_SHARE, _MAX_CELL_SHARE = 0.8, 0.99
# The ends of a shared range are multiples of the largest power of ten within this share of it.
_MAX_ROUNDING_SHARE = 0.05
_REMEDY = "Merge rare levels, transform or correct extreme values, or omit the column."


class SharedRange(NamedTuple):
    """The values of a continuous variable that shared outputs span. Its ends are multiples of `step`."""

    low: float
    high: float
    step: float

    def round_values(self, values: Array) -> list[float]:
        """Round `values` to the distinct multiples of `step` within the range."""
        rounded = np.round(values, -round(math.log10(self.step)))
        return np.unique(np.clip(rounded, self.low, self.high)).tolist()


class DisclosurePolicy:
    """What the shared outputs of one design withhold, so that no individual's value can be read.

    A cell is small if it has fewer than `min_cell_size` observed rows, or clusters if there are any.
    """

    def __init__(self, design: Design) -> None:
        self.design, self._spec, self.min_cell_size = design, design.spec, MIN_CELL_SIZE
        roles = design.options.list_roles()
        self._variables = {
            name: self._spec.variables[self._spec.variable_index[name]]
            for name, role in roles
            if role not in AUXILIARY_ROLES
        }

    # Small cells

    @cached_property
    def _cell_counts(self) -> dict[str, Array]:
        return get_cell_counts(self.design, observed_only=True)

    def find_small_levels(self, variable: Variable) -> Array:
        """(levels,) bool: the levels of a discrete variable that are small in the whole sample."""
        return self._cell_counts[variable.name][:, -1] < self.min_cell_size

    def has_small_cell(self, variable: Variable, by_arm: bool) -> bool:
        """Whether a level of a discrete variable is small, in the whole sample or else in an arm."""
        counts = self._cell_counts[variable.name]
        return bool((counts if by_arm else counts[:, -1]).min() < self.min_cell_size)

    @cached_property
    def small_arms(self) -> list[int]:
        """The coded values of the treatment's small arms."""
        treatment = self._spec.treatment
        if not treatment.levels:
            return []
        return np.flatnonzero(self.find_small_levels(treatment)).tolist()

    def _get_cell_sizes(self, variable: Variable) -> Array:
        """(levels, cells): each level's size, also in each shared arm if the two have an interaction."""
        counts, treatment = self._cell_counts[variable.name], self._spec.treatment
        if any({variable.name, treatment.name} <= set(t.variables) for t in self._interactions):
            return np.delete(counts, self.small_arms, axis=1)
        return counts[:, -1:]

    @cached_property
    def _interactions(self) -> list[Term]:
        """The interactions that the estimates use."""
        terms = zip(self._spec.terms, self._spec.is_borderline, strict=True)
        return [t for t, is_borderline in terms if len(t.variables) > 1 and not is_borderline]

    @cached_property
    def _withheld_levels(self) -> dict[str, Array]:
        """(levels,) bool, for each discrete variable but the treatment."""
        return {
            name: _suppress_levels(self._get_cell_sizes(variable), self.min_cell_size)
            for name, variable in self._variables.items()
            if variable.is_discrete and variable.role != "treatment"
        }

    @cached_property
    def _with_small_joint_cell(self) -> set[str]:
        """The baseline variables of each interaction that singles out a few rows by several levels."""
        names: set[str] = set()
        for term in self._interactions:
            discrete = [name for name in term.variables if name in self._cell_counts]
            if len(set(discrete) - {self._spec.treatment.name}) > 1:
                coded = np.column_stack(list(map(self.design.data.get_coded, discrete)))
                coded = coded[~np.isnan(coded).any(axis=1)]
                if np.unique(coded, axis=0, return_counts=True)[1].min() < self.min_cell_size:
                    names.update(n for n in discrete if self._variables[n].role in BASELINE_ROLES)
        return names

    # Extreme values

    @cached_property
    def _dominated(self) -> set[str]:
        """The columns whose sum of squares reveals the values of a few rows."""
        options, outliers = self.design.options, self.design.sample.dominant_rows
        names = {outlier.column for outlier in outliers if outlier.share > MAX_ROW_SHARE}
        names.update(name for name, x in self._variables.items() if self._has_dominant_cell(x))
        # Estimates of survival depend on the ranks of the times, and not on their size.
        return names - {options.outcome} if options.event else names

    def _has_dominant_cell(self, variable: Variable) -> bool:
        """Whether the rows farthest from the median, too few for a cell, have all the variance."""
        if variable.is_discrete:
            return False
        spec, sample, count = self._spec, self.design.sample, self.min_cell_size - 1
        variance = spec.scale[spec.get_columns(variable).start] ** 2
        max_square_sum = count * sample.weights.max() * (variable.high - variable.low) ** 2
        if max_square_sum < _MAX_CELL_SHARE * sample.effective_size * variance:
            return False
        values = self.design.data.get_coded(variable.name)
        is_observed = ~np.isnan(values)
        deviations = values[is_observed] - np.median(values[is_observed])
        others = np.argsort(np.abs(deviations))[: max(len(deviations) - count, 1)]
        remainder = np.average(deviations[others] ** 2, weights=sample.weights[is_observed][others])
        return bool(remainder < (1 - _MAX_CELL_SHARE) * variance)

    def compute_range(self, moderator: Variable) -> SharedRange:
        """Return round limits with `min_cell_size` rows at or beyond each, or raise `InputError`."""
        if moderator.name in self.protected_variables:
            raise self._build_moderator_error(moderator, "moderator")
        low, high = self._find_inner_limits(moderator)
        digits = -math.floor(math.log10(_MAX_ROUNDING_SHARE * (high - low)))
        step = 10.0**-digits
        # The inner `round` keeps a limit that is a multiple of `step`, up to rounding error.
        first, last = math.ceil(round(low / step, 6)), math.floor(round(high / step, 6))
        return SharedRange(round(first * step, digits), round(last * step, digits), step)

    def _find_inner_limits(self, variable: Variable) -> list[float]:
        """Return the `min_cell_size`-th smallest value and the `min_cell_size`-th largest."""
        values = self.design.data.get_coded(variable.name)
        index = min(self.min_cell_size, len(values)) - 1
        return np.sort(values)[[index, -1 - index]].tolist()

    # What is withheld

    def list_shared_levels(self, variable: Variable) -> list[float]:
        """Return the coded levels of a discrete variable that may have statistics of their own."""
        if variable.name in self._with_small_joint_cell:
            return []
        return np.array(get_coded_levels(variable))[~self._withheld_levels[variable.name]].tolist()

    def list_shared_values(self, moderator: Variable) -> list[Any]:
        """Return a discrete moderator's shared levels, decoded. Raises `InputError` if there is none."""
        if not (shared := self.list_shared_levels(moderator)):
            raise self._build_moderator_error(moderator, "moderator")
        return list(map(moderator.decode_value, shared))

    def is_shared(self, variable: Variable, value: float) -> bool:
        """Whether the effects at one coded value of a moderator may be shared."""
        if variable.name not in self.protected_variables:
            return True
        return variable.is_discrete and value in self.list_shared_levels(variable)

    @cached_property
    def protected_variables(self) -> set[str]:
        """The variables, other than the treatment, whose own coefficients and means are withheld."""
        names = {name for name, is_withheld in self._withheld_levels.items() if is_withheld.any()}
        for x in self._spec.get_variables_by_role("moderator"):
            if not x.is_discrete and np.diff(self._find_inner_limits(x)) <= 0:
                names.add(x.name)
        return names | self._with_small_joint_cell | self._dominated

    def can_describe(self, variable: Variable) -> bool:
        """Whether a variable's mean and standard deviation, or its percentages, may be shared."""
        is_outlying = any(row.column == variable.name for row in self.design.sample.dominant_rows)
        return not is_outlying and variable.name not in self.protected_variables

    @cached_property
    def shared_comparisons(self) -> list[Comparison]:
        """The comparisons that involve neither a small arm nor a withheld level of the outcome."""
        return [
            comparison
            for comparison in self.design.comparisons
            if not {comparison.treated, self.design.control}.intersection(self.small_arms)
            and (
                comparison.level is None
                or comparison.level in self.list_shared_levels(self._spec.outcome)
            )
        ]

    @cached_property
    def withheld_columns(self) -> Array:
        """(d,) bool: the model's columns that stand for a protected variable or a small arm."""
        spec = self._spec
        in_term = [not self.protected_variables.isdisjoint(t.variables) for t in spec.terms]
        is_withheld = np.array([*in_term, False])[spec.column_terms]
        # The control is the first level, and has no column.
        is_withheld[[spec.n_baseline + arm - 1 for arm in self.small_arms if arm]] = True
        for interaction, left, right in spec.interaction_columns:
            is_withheld[interaction] |= is_withheld[left] | is_withheld[right]
        return is_withheld

    @cached_property
    def withheld_weights(self) -> Array:
        """(predictors, d) bool: the coefficients that are withheld."""
        spec, is_source = self._spec, self.withheld_columns.copy()
        if not spec.center:  # A factor's weight is then that at the other factor's reference.
            for _, left, right in spec.interaction_columns[::-1]:
                is_source[right] |= self.withheld_columns[left]
        # An equation with a linear predictor for each level regresses a small one on its own.
        targets = self.protected_variables | ({spec.treatment.name} if self.small_arms else set())
        nodes = [
            equation.index
            for equation in spec.equations
            if equation.response.name in targets
            and (len(equation.predictor_labels) > 1 or equation.role == "treatment")
        ]
        return np.isin(spec.predictor_nodes, nodes)[:, None] | is_source

    # Refusals and notes

    @cached_property
    def refusal(self) -> InputError | None:
        """The reason why no estimate at all may be shared, if there is one."""
        if cause := next(self._describe_revealing_columns(), None):
            return InputError(
                f"Every estimate is withheld, as it could reveal an individual's values: {cause}.",
                _REMEDY,
            )
        return None

    def _describe_revealing_columns(self) -> Iterator[str]:
        """Describe each column on which every effect depends, and which singles out a few rows."""
        design, spec, few = self.design, self._spec, self._format_small_size()
        get_label = design.options.get_label
        # Through an interaction, the average effect is proportional to the column's mean.
        interacting = {name for t in spec.terms if len(t.variables) > 1 for name in t.variables}
        for name in sorted(self._dominated):
            if name not in design.options.covariates or name in interacting:
                yield f"a few extreme values dominate {get_label(name)}"
        if {design.control} <= set(self.small_arms) or set(design.treated) <= set(self.small_arms):
            yield f"an arm of {get_label(spec.treatment.name)} has {few}"
        for name in self._withheld_levels:
            if _compute_pool_size(self._get_cell_sizes(self._variables[name])) < self.min_cell_size:
                yield f"the average effect depends on a cell of {get_label(name)} that has {few}"
        for variable in spec.endogenous:
            if variable.is_discrete:
                is_large = self._get_cell_sizes(variable).min(axis=1) >= self.min_cell_size
                if is_large.sum() < 2:
                    yield f"a level of {get_label(variable.name)} has {few}"
        for equation in spec.nonlinear_equations:
            if not equation.response.is_discrete:
                for _, has_event in design.data.list_events(equation):
                    if has_event.sum() < self.min_cell_size:
                        yield f"{get_label(equation.name)} has fewer than {self.min_cell_size} events"
        if not self.shared_comparisons:
            yield f"a level of {get_label(spec.outcome.name)} has {few}"

    def _format_small_size(self) -> str:
        unit = "cluster" if self.design.sample.n_clusters else "row"
        return f"fewer than {format_count(self.min_cell_size, unit)}"

    def describe_protection(self, name: str) -> str:
        """Give the reason why the variable `name` is protected, as a clause."""
        label = self.design.options.get_label(name)
        if name in self._dominated:
            return f"a few extreme values dominate {label}"
        return f"a cell of {label} has {self._format_small_size()}"

    def describe_withheld(self) -> list[str]:
        """Return a sentence on the variables that have withheld estimates, if there are any."""
        names = self.protected_variables | (
            {self._spec.treatment.name} if self.small_arms else set()
        )
        causes = [self.describe_protection(name) for name in self._variables if name in names]
        text = f"Estimates that could reveal an individual's values are withheld: {join_names(causes, 4)}."
        return [text] if causes else []

    def check_profiles(self, profiles: pd.DataFrame) -> None:
        """Raise `InputError` if the effects at one of the `profiles` of `at` are withheld."""
        for name in self.protected_variables.intersection(profiles.columns):
            variable = self._variables[name]
            for value in profiles[name].dropna().unique():
                if not self.is_shared(variable, variable.encode_value(value, "at")):
                    raise self._build_moderator_error(variable, "at")

    def _build_moderator_error(self, variable: Variable, argument: str) -> InputError:
        """Build the error for a request of a protected moderator's withheld effects."""
        shared = self.list_shared_levels(variable) if variable.is_discrete else []
        levels = join_names([str(variable.decode_value(code)) for code in shared])
        return InputError(
            f"The effects by {variable.name!r} are withheld{f', except at {levels}' if shared else ''}, "
            f"as {self.describe_protection(variable.name)}.",
            _REMEDY,
            argument=argument,
            column=variable.name,
        )


def get_coded_levels(variable: Variable) -> list[float]:
    """Return the coded values of a factor or of a binary numeric variable."""
    if variable.levels:
        return [float(level) for level in range(len(variable.levels))]
    return [variable.low, variable.high]


def _suppress_levels(cell_sizes: Array, min_size: int) -> Array:
    """(levels,) bool: the levels with a small cell, and as many of the smallest others as they need.

    The average and the shared levels determine the withheld levels' pooled effect, so that pool must
    not be small either (complementary suppression).
    """
    is_withheld = cell_sizes.min(axis=1) < min_size
    for level in np.argsort(cell_sizes[:, -1], kind="stable") if is_withheld.any() else ():
        if _compute_pool_size(cell_sizes[is_withheld]) >= min_size:
            break
        is_withheld[level] = True
    return is_withheld


def _compute_pool_size(cell_sizes: Array) -> float:
    """Return the inverse of the largest weight of a row in the average over these levels.

    Each level counts by its total size, which the rows of its smallest cell share.
    """
    totals = np.maximum(cell_sizes[:, -1], 1)
    return float(totals.sum() / (totals / np.maximum(cell_sizes.min(axis=1), 1)).max())
