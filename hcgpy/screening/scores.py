"""Score tests of one path, for many mediators in one matrix product.

Both paths are tested by the association of a mediator's residuals with some *directions*: the
treatment's columns for the first path, and the outcome's score residuals for the second. Rows are
scaled by the square root of their weight throughout.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from hcgpy.numerics.arrays import Array
from hcgpy.regression.least_squares import Projection
from hcgpy.regression.sandwich import Clusters, compute_score_covariance
from hcgpy.regression.score_test import compute_score_statistics
from hcgpy.screening.blocks import MediatorBlock

# A mediator with a smaller residual variance is collinear with the adjustment columns.
_COLLINEARITY_TOLERANCE = 1e-9
# Each iteration multiplies the imputation's error by about the fraction of missing values.
_IMPUTATION_ITERATIONS = 5
_WINSORIZING_LIMIT = 2.0  # standard deviations. It costs normal errors 1% of their information.
_MIN_RESIDUAL_FRACTION = 1e-6  # keeps the HC2 correction finite at a leverage of 1


class ScaledProjection(Projection):
    """The weighted regression on columns (n, k), for values scaled by the root of the weights."""

    def __init__(self, columns: Array, weights: Array) -> None:
        self.weights = weights
        self.sqrt_weights = np.sqrt(weights)
        super().__init__(columns * self.sqrt_weights[:, None])

    def impute_block(self, block: MediatorBlock) -> Array:
        """Return scaled values (mediators, n), imputed by the regression on the observed rows."""
        scaled = block.values * self.sqrt_weights
        if block.is_missing.any():
            mediator, row = np.nonzero(block.is_missing)
            observed = coefficients = scaled @ self.basis
            for _ in range(_IMPUTATION_ITERATIONS):
                imputed = np.vecdot(coefficients[mediator], self.basis[row])
                update = sparse.coo_array((imputed, (mediator, row)), scaled.shape) @ self.basis
                coefficients = observed + update
            scaled[mediator, row] = imputed
        return scaled

    def residualize_block(self, block: MediatorBlock) -> Array:
        """Return scaled residuals (mediators, n), which are zero where a value is missing."""
        return self.compute_residuals(self.impute_block(block))


@dataclass(frozen=True)
class PathTestResult:
    """The test of one path for each mediator."""

    p_value: Array  # NaN if the mediator is constant, or collinear with the adjustment columns
    is_moderated: Array  # whether the joint test with the interactions has the smaller p-value


class PathTest:
    """The score test of scaled `directions` (n, q), whose first `n_main` are the main effects.

    A p-value is the larger of a heteroscedasticity-robust one and a homoscedastic one. With skewed
    data each is too small in one tail, and not the same one. With `clusters` (n,), it is the
    cluster-robust one.

    `winsorize` clips a mediator's outlying residuals, which preserves power under heavy tails. It
    is valid if the directions have mean zero at every value of the mediator.
    """

    def __init__(
        self,
        projection: ScaledProjection,
        directions: Array,
        n_main: int,
        clusters: Array | None,
        winsorize: bool = False,
    ) -> None:
        self.winsorize = winsorize
        self.projection = projection
        self.n_main = n_main
        self.clusters = None if clusters is None else Clusters(clusters)
        basis, triangle = np.linalg.qr(projection.compute_residuals(directions.T).T)
        self.directions = basis * np.copysign(1.0, np.diag(triangle))

    def __call__(self, residuals: Array) -> PathTestResult:
        """Test mediators by their residuals (mediators, n) from this test's projection."""
        residuals = self._winsorize_residuals(residuals)
        scores, sums_of_squares = residuals @ self.directions, np.vecdot(residuals, residuals)
        is_testable = sums_of_squares > _COLLINEARITY_TOLERANCE * self.projection.weights.sum()
        robust = compute_score_covariance(self._hc2_directions[None], residuals, self.clusters)[0]
        robust[~is_testable] = np.eye(scores.shape[1])
        variance = np.where(is_testable, sums_of_squares, 1.0) / self._residual_weight

        def compute_p_values(q: int) -> Array:
            tested = scores[:, :q]
            p = self._compute_f_p_values(compute_score_statistics(tested, robust[:, :q, :q]), q)
            if self.clusters is not None:
                return p
            precision = np.linalg.inv(self._unit_covariance[:q, :q])
            homoscedastic = np.vecdot(tested @ precision, tested) / variance
            return np.maximum(p, self._compute_f_p_values(homoscedastic, q))

        p, is_moderated = compute_p_values(self.n_main), np.zeros(len(scores), bool)
        if scores.shape[1] > self.n_main:
            joint = compute_p_values(scores.shape[1])
            p, is_moderated = np.minimum(2 * np.minimum(p, joint), 1), joint < p
        return PathTestResult(np.where(is_testable, p, np.nan), is_moderated)

    def compute_row_scores(self, residuals: Array) -> Array:
        """Return each row's score (mediators, n), projected on the direction of the total score."""
        winsorized = self._winsorize_residuals(residuals)
        scores = winsorized @ self.directions
        scores[~self(residuals).is_moderated, self.n_main :] = 0.0
        return winsorized * (scores @ self.directions.T)

    def _winsorize_residuals(self, residuals: Array) -> Array:
        if not self.winsorize:
            return residuals
        sd = np.sqrt(np.vecdot(residuals, residuals) / self._residual_weight)
        limit = np.outer(_WINSORIZING_LIMIT * sd, self.projection.sqrt_weights)
        return self.projection.compute_residuals(np.clip(residuals, -limit, limit))

    def _compute_f_p_values(self, statistics: Array, q: int) -> Array:
        """Refer score statistics of q directions to the F distribution, exact for least squares."""
        df = self._df
        if df < q + 1:
            return np.ones(len(statistics))
        r_squared = np.clip(statistics / df, 0, 1 - 1e-12)
        return fdtrc(q, df - q, r_squared / (1 - r_squared) * (df - q) / q)

    @cached_property
    def _hc2_directions(self) -> Array:
        """(q, n): the directions, with the leverage correction of HC2."""
        fractions = self._residual_fractions
        fractions = fractions if self.clusters is None else fractions[self.clusters.codes]
        return np.ascontiguousarray(self.directions.T / np.sqrt(fractions))

    @cached_property
    def _residual_fractions(self) -> Array:
        """1 − leverage, of each row or cluster."""
        if self.clusters is None:
            return np.maximum(1 - self.projection.leverage, _MIN_RESIDUAL_FRACTION)
        first = self.directions.T[:1]
        coordinates = self.clusters.sum_products(self.projection.basis.T, first)[:, 0]
        squared_norms = np.bincount(self.clusters.codes, first[0] ** 2)
        leverage = np.square(coordinates).sum(axis=0) / (squared_norms + np.finfo(float).tiny)
        return np.maximum(1 - leverage, _MIN_RESIDUAL_FRACTION)

    @cached_property
    def _df(self) -> float:
        return float(self._residual_fractions.sum())

    @cached_property
    def _residual_weight(self) -> float:
        return float(self.projection.weights @ (1 - self.projection.leverage))

    @cached_property
    def _unit_covariance(self) -> Array:
        """(q, q): the covariance of the scores, for a mediator with an error variance of 1."""
        return (self.directions.T * self.projection.weights) @ self.directions
