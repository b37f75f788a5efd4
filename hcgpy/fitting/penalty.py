"""The quadratic penalty of `ModelSpec.penalty`, in an equation with a non-identity link."""

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.regression.likelihood import Likelihood


class PenalizedLikelihood(Likelihood):
    """A likelihood in which every row's term is reduced by θᵀPθ / 2.

    The penalty is thus proportional to the total weight, so the scale of a resample's weights does
    not change its fit.
    """

    def __init__(self, likelihood: Likelihood, row_penalty: Array) -> None:
        """`row_penalty` (p, p) is P."""
        self._likelihood = likelihood
        self._row_penalty = row_penalty
        self.n_predictors = likelihood.n_predictors
        self.n_extra = likelihood.n_extra
        self.has_intercept = likelihood.has_intercept

    def get_initial_parameters(self, column_count: int) -> Array:
        return self._likelihood.get_initial_parameters(column_count)

    def mask_free_parameters(self, used_columns: Array) -> Array:
        return self._likelihood.mask_free_parameters(used_columns)

    def compute_gradient(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        gradient = self._likelihood.compute_gradient(design_matrix, weights, parameters)
        return gradient - weights.sum(axis=1, keepdims=True) * (parameters @ self._row_penalty)

    def compute_derivatives(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array, Array]:
        value, gradient, information = self._likelihood.compute_derivatives(
            design_matrix, weights, parameters
        )
        penalty = weights.sum(axis=1)[:, None, None] * self._row_penalty
        slope = np.matvec(penalty, parameters)
        return value - np.vecdot(slope, parameters) / 2, gradient - slope, information + penalty

    def compute_parameter_scores(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        scores = self._likelihood.compute_parameter_scores(design_matrix, weights, parameters)
        return scores - parameters @ self._row_penalty

    def compute_auxiliary_parameters(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        return self._likelihood.compute_auxiliary_parameters(design_matrix, weights, parameters)

    def estimate_dispersion(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        return self._likelihood.estimate_dispersion(design_matrix, weights, parameters)

    def add_prior(self, design_matrix: Array, weights: Array, column_counts: Array) -> Likelihood:
        with_prior = self._likelihood.add_prior(design_matrix, weights, column_counts)
        return PenalizedLikelihood(with_prior, self._row_penalty)

    def subset_batch(self, indices: Array) -> Likelihood:
        return PenalizedLikelihood(self._likelihood.subset_batch(indices), self._row_penalty)


def apply_penalty(likelihood: Likelihood, row_penalty: Array | None, columns: Array) -> Likelihood:
    """Penalize each linear predictor's coefficients on `columns`, the last of which is the ones.

    `row_penalty` (d, d) is `ModelSpec.penalty` over the number of rows.
    """
    if row_penalty is None:
        return likelihood
    block = np.pad(row_penalty, (0, 1))[np.ix_(columns, columns)]
    by_predictor = np.kron(np.eye(likelihood.n_predictors), block)
    return PenalizedLikelihood(likelihood, np.pad(by_predictor, (0, likelihood.n_extra)))
