"""An ordinal response, by proportional odds: logit P(level > k) = linear predictor − cut point k."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hcgpy.families.binary import Bernoulli
from hcgpy.families.categorical import Multicategory
from hcgpy.families.family import Family
from hcgpy.families.links import compute_cdf
from hcgpy.families.nominal import Nominal
from hcgpy.families.registry import register_family
from hcgpy.families.response import Response
from hcgpy.numerics.arrays import Array, sum_by_group
from hcgpy.regression.equation import FittedEquation
from hcgpy.regression.least_squares import Projection
from hcgpy.regression.likelihood import Likelihood, LogDensity
from hcgpy.regression.score_test import ScoreTest


@register_family
@dataclass(frozen=True)
class Ordinal(Multicategory):
    """The auxiliary parameters are the cut points."""

    name = "ordinal"
    is_ordered = True
    assumption = "proportional odds"
    coefficient_scale = "cumulative logit"

    @property
    def n_auxiliary(self) -> int:
        return self.n_levels - 1

    def describe_model(self, levels: Sequence[Any]) -> str:
        return f"proportional odds model, from {levels[0]} up to {levels[-1]}"

    def build_likelihood(self, response: Response) -> Likelihood:
        return ProportionalOdds(response.values.astype(int), self.n_levels)

    def test_assumption(self, equation: FittedEquation, tested_columns: Array) -> Array:
        """Score-test each column against the residuals at each cut point, Bonferroni-adjusted."""
        assert isinstance(equation.likelihood, ProportionalOdds)
        weights, tested = equation.weights, equation.design_matrix[:, tested_columns].T[:, None]
        predictor = equation.predict_linear(equation.design_matrix)[None]
        cuts, p_values = equation.auxiliary_parameters[None], []
        for cut, above in enumerate(self.compute_exceedance_probabilities(predictor, cuts)):
            residuals = ((equation.likelihood.levels > cut) - above) * weights
            intercept = Projection(np.ones((len(weights), 1)), (above * (1 - above))[0] * weights)
            test = ScoreTest(intercept, residuals, equation.clusters)
            p_values.append(test.test_columns(tested)[0][:, 0])
        return np.min(p_values, axis=0) * len(p_values)

    def with_assumption(self, is_assumed: bool) -> Family:
        return self if is_assumed else UnconstrainedOrdinal(self.n_levels)

    def describe_relaxation(self, name: str) -> str:
        return f"an equation for each level of {name}"

    def compute_exceedance_probabilities(self, predictor: Array, auxiliary: Array) -> list[Array]:
        return [compute_cdf(predictor[:, 0] - cut[:, None], "logit") for cut in auxiliary.T]


@register_family
@dataclass(frozen=True)
class UnconstrainedOrdinal(Nominal):
    """Ordered levels whose odds are not proportional, fitted by the multinomial logit."""

    name = "unconstrained ordinal"
    is_selectable = False
    is_ordered = True
    assumption = Ordinal.assumption
    adjective = Ordinal.name

    def with_assumption(self, is_assumed: bool) -> Family:
        return Ordinal(self.n_levels) if is_assumed else self


class ProportionalOdds(Likelihood):
    """The cumulative logit likelihood of levels (n,), numbered from 0.

    The probability of a row's level is the product of those of exceeding its lower cut point and of
    not exceeding its upper one, and of 1 − exp(lower − upper). The first two factors are a logistic
    likelihood on stacked rows, one for each of a row's cut points.
    """

    has_intercept = False

    def __init__(self, levels: Array, n_levels: int) -> None:
        self.levels = levels
        self.n_extra = n_levels - 1
        not_lowest, not_highest = np.flatnonzero(levels > 0), np.flatnonzero(levels < self.n_extra)
        self._source_rows = np.concatenate([not_lowest, not_highest])
        cut_indices = np.concatenate([levels[not_lowest] - 1, levels[not_highest]])
        self._cut_columns = -np.eye(self.n_extra)[cut_indices]
        exceeds_cut = levels[self._source_rows] > cut_indices
        self._logit = Bernoulli(1.0 * exceeds_cut[None], "logit")
        self._inner_levels = 1.0 * (levels[:, None] == np.arange(1, self.n_extra))
        self._differences = np.diff(np.eye(self.n_extra), axis=0)

    def get_initial_parameters(self, column_count: int) -> Array:
        below = np.cumsum(np.bincount(self.levels, minlength=self.n_extra + 1) + 0.5)
        return np.append(np.zeros(column_count), np.log(below[:-1] / (below[-1] - below[:-1])))

    def compute_gradient(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        stacked = self._stack_rows(design_matrix, weights)
        gradient = self._logit.compute_gradient(*stacked, parameters)
        totals, widths = self._measure_inner_levels(weights, parameters)
        gradient[:, -self.n_extra :] += (totals / np.expm1(widths)) @ self._differences
        return gradient

    def compute_derivatives(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array, Array]:
        stacked = self._stack_rows(design_matrix, weights)
        value, gradient, information = self._logit.compute_derivatives(*stacked, parameters)
        totals, widths = self._measure_inner_levels(weights, parameters)
        slope, cuts = 1 / np.expm1(widths), slice(-self.n_extra, None)
        gradient[:, cuts] += (totals * slope) @ self._differences
        curvature = totals * slope * (1 + slope)
        information[:, cuts, cuts] += (self._differences.T * curvature[:, None]) @ self._differences
        return value + np.vecdot(totals, np.log(-np.expm1(-widths))), gradient, information

    def compute_score_residuals(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array]:
        stacked = self._stack_rows(design_matrix, weights)
        score, curvature = (
            np.bincount(self._source_rows, term[0], len(design_matrix))[None]
            for term in self._logit.compute_score_residuals(*stacked, parameters)
        )
        return score, curvature

    def compute_parameter_scores(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        stacked = self._stack_rows(design_matrix, weights)[0]
        logit_scores = self._logit.compute_parameter_scores(stacked, weights, parameters)
        scores = sum_by_group(logit_scores, self._source_rows, len(design_matrix))
        slopes = self._inner_levels / np.expm1(self._measure_inner_levels(weights, parameters)[1])
        scores[:, -self.n_extra :] += slopes @ self._differences
        return scores

    def build_log_density(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> LogDensity:
        cuts = np.array([-np.inf, *parameters[0, -self.n_extra :], np.inf])

        def compute_log_density(predictor: Array, rows: Array) -> Array:
            lower, upper = (cuts[self.levels[rows] + k] - predictor[:, 0] for k in (0, 1))
            return -np.logaddexp(0, lower) - np.logaddexp(0, -upper)

        return compute_log_density

    def _stack_rows(self, design_matrix: Array, weights: Array) -> tuple[Array, Array]:
        """Return the design matrix and the weights of the logistic likelihood."""
        stacked = np.hstack([design_matrix[self._source_rows], self._cut_columns])
        return stacked, weights.take(self._source_rows, axis=1)

    def _measure_inner_levels(self, weights: Array, parameters: Array) -> tuple[Array, Array]:
        """Return each inner level's total weight and the distance between its cut points."""
        widths = np.diff(parameters[:, -self.n_extra :], axis=1)
        # Cut points out of order give NaN, so that the optimizer rejects the step.
        return weights @ self._inner_levels, np.where(widths > 0, widths, np.nan)
