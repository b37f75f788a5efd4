"""The likelihood of a linear model with normal errors, whose maximum has a closed form."""

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.regression.least_squares import fit_least_squares
from hcgpy.regression.likelihood import Likelihood


class NormalLikelihood(Likelihood):
    """The likelihood of responses (n,). The residual variance is its dispersion."""

    def __init__(self, responses: Array) -> None:
        self.responses = responses

    def solve_closed_form(self, design_matrix: Array, weights: Array) -> Array:
        # Centering keeps the solver's ridge from shrinking a large mean.
        mean = np.average(self.responses, weights=weights)
        coefficients = fit_least_squares(design_matrix, self.responses - mean, weights)
        coefficients[-1] += mean
        return coefficients

    def compute_row_derivatives(
        self, linear_predictor: Array, rows: slice
    ) -> tuple[Array, Array, Array]:
        residuals = self.responses[rows] - linear_predictor
        return -(residuals**2) / 2, residuals, np.ones(linear_predictor.shape)

    def estimate_dispersion(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        row_count, column_count = design_matrix.shape
        return self._sum_squares(design_matrix, weights, parameters) / (row_count - column_count)

    def compute_log_likelihood(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        total_weight = weights.sum(axis=1)
        variance = self._sum_squares(design_matrix, weights, parameters) / total_weight
        return -total_weight * (np.log(2 * np.pi * variance) + 1) / 2

    def _sum_squares(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        return np.vecdot(weights, (self.responses - parameters @ design_matrix.T) ** 2)
