"""Robust score tests, whose variance is estimated from the scores themselves.

They stay valid under heteroscedasticity, overdispersion and clustering.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtrc

from hcgpy.numerics.arrays import Array, transpose_matrices
from hcgpy.regression.least_squares import Projection
from hcgpy.regression.sandwich import Clusters, compute_score_covariance

# A tested column is redundant if the design matrix leaves less than this fraction of its sum of
# squares.
_REDUNDANCY_TOLERANCE = 1e-7
# The variance of a score is at least this fraction of its value under homoscedasticity. Otherwise a
# column that is non-zero only in perfectly fitted rows would be tested on rounding error.
_MIN_RELATIVE_VARIANCE = 1e-10
# The ridge, as a fraction of the trace, that makes a singular score covariance invertible.
_RELATIVE_RIDGE = 1e-12


def compute_score_statistics(totals: Array, covariance: Array) -> Array:
    """Return UᵀV⁻¹U for total scores U (..., width) with covariance V (..., width, width)."""
    ridge = _RELATIVE_RIDGE * np.trace(covariance, axis1=-2, axis2=-1) + 1e-200
    regularized = covariance + ridge[..., None, None] * np.eye(totals.shape[-1])
    statistics = np.vecdot(totals, np.linalg.solve(regularized, totals[..., None])[..., 0])
    return np.maximum(statistics, 0)


def compute_marginal_statistics(
    columns: Array, residuals: Array, clusters: Clusters | None
) -> Array:
    """Return the χ²(1) statistic of each of the columns (k, n) against weighted residuals (n,).

    The columns must already be orthogonal to the model's design matrix.
    """
    covariance = compute_score_covariance(columns[:, None], residuals[None], clusters)
    return compute_score_statistics((columns @ residuals)[:, None], covariance[:, 0])


@dataclass(frozen=True, eq=False)
class ScoreTest:
    """The test of omitted columns, in null models that share a design matrix and working weights."""

    projection: Projection  # on the design matrix, under the working weights
    residuals: Array  # (models, n): the score residuals times the rows' weights
    clusters: Clusters | None = None

    @classmethod
    def from_least_squares(
        cls,
        design_matrix: Array,
        responses: Array,
        weights: Array,
        clusters: Clusters | None = None,
    ) -> Self:
        """Take as null models the linear regressions of responses (models, n)."""
        projection = Projection(design_matrix, weights)
        return cls(projection, projection.compute_residuals(responses) * weights, clusters)

    def test_columns(self, columns: Array) -> tuple[Array, Array]:
        """Test each group of columns (groups, width, n) in each model.

        Returns the p-values (groups, models), and the degrees of freedom (groups,): the number of
        each group's columns that are not redundant.
        """
        group_count, width, row_count = columns.shape
        residualized = self.projection.compute_residuals(columns)
        # Orthonormal columns with the same span, in which a redundant column is zero.
        eigenvalues, eigenvectors = np.linalg.eigh(residualized @ transpose_matrices(residualized))
        sums_of_squares = np.vecdot(columns, columns).max(axis=1, keepdims=True)
        is_new = eigenvalues > _REDUNDANCY_TOLERANCE * sums_of_squares
        whitening = eigenvectors * (is_new / np.sqrt(np.where(is_new, eigenvalues, 1.0)))[:, None]

        totals = residualized.reshape(-1, row_count) @ self.residuals.T
        totals = transpose_matrices(totals.reshape(group_count, width, -1)) @ whitening
        covariance = compute_score_covariance(residualized, self.residuals, self.clusters)
        covariance = transpose_matrices(whitening)[:, None] @ covariance @ whitening[:, None]
        covariance += self._min_variances[:, None, None] * np.eye(width)
        df = is_new.sum(axis=1)
        return chdtrc(np.maximum(df, 1)[:, None], compute_score_statistics(totals, covariance)), df

    @cached_property
    def _min_variances(self) -> Array:
        return _MIN_RELATIVE_VARIANCE * np.square(self.residuals).mean(axis=1)
