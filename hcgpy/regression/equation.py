"""One equation, fitted by weighted maximum likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.regression.least_squares import Projection, solve_normal_equations
from hcgpy.regression.likelihood import Likelihood, WarmStart, fit_equation_batch
from hcgpy.regression.sandwich import Clusters, compute_sandwich_covariance
from hcgpy.regression.score_test import ScoreTest


@dataclass(frozen=True, eq=False)
class FittedEquation:
    """The estimates of one equation. Everything derived from them is computed on first use.

    The p parameters are the coefficients of each linear predictor, followed by any others, such as
    cut points. A likelihood without an intercept has that coefficient, and its variance, at zero.
    """

    likelihood: Likelihood
    design_matrix: Array  # (n, k), whose last column is ones
    weights: Array  # (n,)
    clusters: Clusters | None
    parameters: Array  # (p,)
    is_penalized: bool  # whether separation made a prior necessary
    has_converged: bool

    @property
    def coefficients(self) -> Array:
        """(predictors, k)"""
        predictor_count, column_count = self.likelihood.n_predictors, self.design_matrix.shape[1]
        return self.parameters[: predictor_count * column_count].reshape(predictor_count, -1)

    @cached_property
    def auxiliary_parameters(self) -> Array:
        """What the family needs besides the coefficients, such as cut points or a baseline hazard."""
        return self.likelihood.compute_auxiliary_parameters(*self._as_batch)[0]

    def predict_linear(self, design_matrix: Array) -> Array:
        """Return the linear predictors (predictors, rows) of rows (rows, k), without any offset."""
        return self.coefficients @ design_matrix.T

    @cached_property
    def log_likelihood(self) -> float:
        """The weighted log likelihood at the estimates, without any prior."""
        return float(self.likelihood.compute_log_likelihood(*self._as_batch)[0])

    @property
    def model_df(self) -> int:
        """The number of estimated parameters, not counting a dispersion."""
        return int(self._is_free.sum())

    @property
    def residual_df(self) -> int:
        """The number of rows less `model_df`."""
        return len(self.weights) - self.model_df

    @cached_property
    def information(self) -> Array:
        """(p, p): the observed information at unit dispersion, including that of any prior."""
        likelihood = self.likelihood
        if self.is_penalized:
            column_counts = np.array([self.design_matrix.shape[1]])
            likelihood = likelihood.add_prior(self.design_matrix, self.weights[None], column_counts)
        return likelihood.compute_information(*self._as_batch)[0]

    @cached_property
    def scores(self) -> Array:
        """(n, p): each row's weighted score. Without a prior they sum to zero."""
        scores = self.likelihood.compute_parameter_scores(*self._as_batch)
        return scores * self.weights[:, None] * self._is_free

    @cached_property
    def score_residuals(self) -> tuple[Array, Array]:
        """Each row's score and curvature in its linear predictors: unweighted, each (predictors, n)."""
        return self.likelihood.compute_score_residuals(*self._as_batch)

    @cached_property
    def model_covariance(self) -> Array:
        """(p, p): the inverse information times the dispersion."""
        return self._inverse_information * self.likelihood.estimate_dispersion(*self._as_batch)[0]

    @cached_property
    def robust_covariance(self) -> Array:
        """(p, p): the sandwich covariance, which is cluster-robust if there are clusters."""
        return compute_sandwich_covariance(self._inverse_information, self.scores, self.clusters)

    @property
    def warm_start(self) -> WarmStart:
        """The starting point for fits to resamples or subsets of the rows."""
        return WarmStart(self.parameters, self.information, self.is_penalized)

    def build_score_tests(self) -> list[ScoreTest]:
        """Build the test of omitted columns for each linear predictor."""
        return [
            ScoreTest(
                Projection(self.design_matrix, curvature * self.weights),
                (residuals * self.weights)[None],
                self.clusters,
            )
            for residuals, curvature in zip(*self.score_residuals, strict=True)
        ]

    @property
    def _as_batch(self) -> tuple[Array, Array, Array]:
        """The arguments of the likelihood's methods, for a batch of one."""
        return self.design_matrix, self.weights[None], self.parameters[None]

    @cached_property
    def _is_free(self) -> Array:
        all_columns = np.ones((1, self.design_matrix.shape[1]), bool)
        return self.likelihood.mask_free_parameters(all_columns)[0]

    @cached_property
    def _inverse_information(self) -> Array:
        free, inverse = np.ix_(self._is_free, self._is_free), np.zeros(self.information.shape)
        inverse[free] = solve_normal_equations(self.information[free], np.eye(self.model_df))
        return inverse


def fit_equation(
    likelihood: Likelihood,
    design_matrix: Array,
    weights: Array,
    clusters: Clusters | None = None,
    start: WarmStart | None = None,
    tolerance: float = 1e-9,
) -> FittedEquation:
    """Fit one equation to a design matrix (n, k) of standardized columns, followed by ones.

    Under separation the fit is penalized. A warm `start` is iterated until no step exceeds
    `tolerance`. `fit_equation_batch` fits many weight vectors at once.
    """
    parameters = likelihood.solve_closed_form(design_matrix, weights)
    is_penalized, has_converged = False, True
    if parameters is None:
        batch = fit_equation_batch(likelihood, design_matrix, weights[None], None, start, tolerance)
        parameters = batch.parameters[0]
        is_penalized, has_converged = bool(batch.penalized[0]), bool(batch.converged[0])
    return FittedEquation(
        likelihood, design_matrix, weights, clusters, parameters, is_penalized, has_converged
    )
