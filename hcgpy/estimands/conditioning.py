"""Conditional means given the values of some baseline variables, or within subgroups.

The conditional mean of a quantity at x is its regression on a basis u of the conditioning variables,
evaluated at u(x). That is a weighted mean of the rows, with weights w·uᵀ(Σ w·uuᵀ)⁻¹u(x). If u has
only subgroup indicators, it is each subgroup's mean.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hcgpy.design.design import Design
from hcgpy.model.terms import BASELINE_ROLES
from hcgpy.model.variables import Variable
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import find_independent_columns
from hcgpy.numerics.splines import PiecewiseCubic, build_natural_splines
from hcgpy.regression.least_squares import Projection
from hcgpy.sampling.sample import DataSet

# With more conditioning variables the basis is linear, as their interactions would be too many.
MAX_NONLINEAR_MODERATORS = 4
# The bases are compared on at most this many rows, which bounds the cost.
_MAX_BIC_ROWS = 20_000
# A spline's degrees of freedom grow as the fourth root of the row count, within this range.
_SPLINE_DF_RANGE = 3, 7
# A residual sum of squares below this fraction of the total is rounding error.
_RELATIVE_RSS_FLOOR = 1e-12


class Conditioning:
    """The regressors u: linear terms, with splines and interactions if the BIC prefers them."""

    def __init__(
        self,
        design: Design,
        variables: list[Variable],
        assign_groups: Callable[[DataSet], Array] | None = None,
        group_count: int = 1,
    ) -> None:
        """`assign_groups` returns each row's subgroup, from 0 to `group_count` − 1."""
        self._spec = design.spec
        self._data = design.data
        self._variables = variables
        self._assign_groups = assign_groups
        self._group_count = group_count
        # The coefficients of the regressions on u, for each set of replicates.
        self.cache: WeakKeyDictionary[Any, dict[Any, Array]] = WeakKeyDictionary()

    def build_row_regressors(self, data: DataSet) -> Array:
        """Return the regressors (n, k) of a data set's rows."""
        return self.build_regressors(*self._get_values_and_groups(data))

    def build_regressors(self, coded: Array, groups: Array | None) -> Array:
        """Return the regressors (count, k) at coded values (count, variables) in `groups` (count,)."""
        is_nonlinear, columns = self._selected_basis
        return self._build_basis(coded, groups, is_nonlinear)[:, columns]

    def _get_values_and_groups(self, data: DataSet) -> tuple[Array, Array | None]:
        coded = data.values[:, [self._spec.variable_index[v.name] for v in self._variables]]
        return coded, None if self._assign_groups is None else self._assign_groups(data)

    def _build_basis(self, coded: Array, groups: Array | None, is_nonlinear: bool) -> Array:
        spec, linear_terms, spline_terms = self._spec, [], []
        for variable, values in zip(self._variables, coded.T, strict=True):
            # Conditional means are constant beyond the observed range.
            values = np.clip(values, variable.low, variable.high)
            columns = spec.get_columns(variable)
            centered = spec.encode_factor(variable, values) - spec.shift[columns]
            linear_terms.append(centered / spec.scale[columns])
            if is_nonlinear and variable.name in self._splines:
                spline_terms.append(self._splines[variable.name](values))
        interactions = [
            (first[:, :, None] * second[:, None]).reshape(len(coded), -1)
            for first, second in (combinations(linear_terms, 2) if is_nonlinear else ())
        ]
        groups = np.zeros(len(coded), int) if groups is None else groups
        indicators = groups[:, None] == np.arange(self._group_count)
        return np.hstack([indicators.astype(float), *linear_terms, *spline_terms, *interactions])

    @cached_property
    def _splines(self) -> dict[str, PiecewiseCubic]:
        df = int(np.clip(round(self._data.sample.n_stored**0.25) - 1, *_SPLINE_DF_RANGE))
        probabilities, splines = np.linspace(0, 1, df + 1), {}
        for variable in self._variables:
            if not variable.is_discrete:
                values = self._data.get_coded(variable.name)
                knots = np.unique(np.quantile(values, probabilities, method="inverted_cdf"))
                if len(knots) > 2:
                    splines[variable.name] = build_natural_splines(knots)
        return splines

    @cached_property
    def _selected_basis(self) -> tuple[bool, Array]:
        """Whether the basis is the nonlinear one, and its linearly independent columns."""
        coded, groups = self._get_values_and_groups(self._data)
        linear = self._build_basis(coded, groups, False)
        linear_columns = find_independent_columns(linear.T @ linear)
        if 0 < len(self._variables) <= MAX_NONLINEAR_MODERATORS:
            nonlinear = self._build_basis(coded, groups, True)
            columns = find_independent_columns(nonlinear.T @ nonlinear)
            if self._is_nonlinear_preferred(linear[:, linear_columns], nonlinear[:, columns]):
                return True, columns
        return False, linear_columns

    def _is_nonlinear_preferred(self, linear: Array, nonlinear: Array) -> bool:
        """Whether the BIC prefers the `nonlinear` basis for some column that is averaged over."""
        spec, extra_df = self._spec, nonlinear.shape[1] - linear.shape[1]
        free = [v for v in spec.variables if v.role in BASELINE_ROLES and v not in self._variables]
        if not (free and extra_df > 0):
            return False
        rows = slice(None, None, len(linear) // _MAX_BIC_ROWS + 1)
        responses = np.hstack([v.evaluate_basis(self._data.get_coded(v.name)[rows]) for v in free])
        responses = responses - responses.mean(axis=0)
        if spec.nonlinear_nodes or "modifier" in spec.roles:
            responses = np.hstack([responses, responses**2])  # Effects depend on variances too.
        floor = _RELATIVE_RSS_FLOOR * np.square(responses).sum(axis=0) + np.finfo(float).tiny
        linear_rss, nonlinear_rss = (
            np.square(Projection(basis[rows]).compute_residuals(responses.T)).sum(axis=1) + floor
            for basis in (linear, nonlinear)
        )
        n, response_count = responses.shape
        likelihood_ratio = n * np.log(linear_rss / nonlinear_rss).max()
        return bool(likelihood_ratio > extra_df * np.log(n) + 2 * np.log(response_count))
