"""Likelihoods, and fitting by weighted maximum likelihood, for a batch of weight vectors (batch, n) at once.

The p parameters are the coefficients of each linear predictor on the design matrix (n, k), whose last
column is ones, followed by any extra parameters of the likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hcgpy.numerics.arrays import Array, split_range
from hcgpy.numerics.moments import compute_cross_products
from hcgpy.numerics.newton import OptimizationResult, maximize_by_bfgs, maximize_by_newton

# Newton's method needs about eight iterations, and never converges under separation. A penalized
# fit always has a maximum, but it may be far from the start.
_MAX_ITERATIONS, _MAX_PENALIZED_ITERATIONS = 25, 100
# Sums over rows are taken in blocks of this size, which keeps the arrays in the cache.
_BLOCK_ROWS = 8192
# The weight of the normal prior, in rows. It matters only where the data have no information.
_PRIOR_WEIGHT = 0.25

# From linear predictors (candidates, predictors, rows) and the indices of those rows, to the log
# density (candidates, rows) of their observed responses, up to a constant for each row.
type LogDensity = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class FittedBatch:
    """The fits of one equation to a batch of weight vectors."""

    parameters: Array  # (batch, p)
    penalized: Array  # (batch,) bool
    converged: Array  # (batch,) bool


@dataclass(frozen=True)
class WarmStart:
    """A nearby fit, usually the full sample's, from which quasi-Newton iterations start."""

    parameters: Array  # (p,)
    information: Array  # (p, p)
    is_penalized: bool


class Likelihood:
    """A weighted likelihood. The defaults suit independent rows with one linear predictor.

    Such a likelihood need only define `compute_row_derivatives`. Any other overrides the methods
    that call it.
    """

    n_predictors = 1
    n_extra = 0  # parameters besides the coefficients
    has_intercept = True

    def compute_row_derivatives(
        self, linear_predictor: Array, rows: slice
    ) -> tuple[Array, Array, Array]:
        """Return the log likelihood, score and curvature of `rows` at a linear predictor (batch, rows).

        The curvature is minus the second derivative. The log likelihood may omit a constant.
        """
        raise NotImplementedError

    def compute_row_scores(self, linear_predictor: Array, rows: slice) -> Array:
        """Return the score alone. An override may overwrite the linear predictor to save time."""
        return self.compute_row_derivatives(linear_predictor, rows)[1]

    def get_initial_parameters(self, column_count: int) -> Array:
        """Return the parameters (p,) from which Newton's method starts."""
        return np.zeros(column_count * self.n_predictors + self.n_extra)

    def solve_closed_form(self, design_matrix: Array, weights: Array) -> Array | None:
        """Return the maximizing parameters under weights (n,), or None if iteration is needed."""
        return None

    def mask_free_parameters(self, used_columns: Array) -> Array:
        """Return which parameters (batch, p) are estimated, given the used columns (batch, k)."""
        intercept = np.full((len(used_columns), 1), self.has_intercept)
        extra = np.ones((len(used_columns), self.n_extra), bool)
        return np.hstack([*[used_columns[:, :-1], intercept] * self.n_predictors, extra])

    def compute_log_likelihood(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        """Return the log likelihood (batch,), with any constant that `compute_derivatives` omits."""
        return self.compute_derivatives(design_matrix, weights, parameters)[0]

    def compute_parameter_scores(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        """Return each row's unweighted score (n, p), in a batch of one.

        It is the derivative of the gradient with respect to the row's weight. A likelihood with
        extra parameters, or whose rows are not independent terms, must override this.
        """
        residuals = self.compute_score_residuals(design_matrix, weights, parameters)[0]
        return (residuals.T[:, :, None] * design_matrix[:, None]).reshape(len(design_matrix), -1)

    def compute_linear_predictors(self, design_matrix: Array, parameters: Array) -> Array:
        """Return the linear predictors (batch, predictors, n)."""
        k = design_matrix.shape[1]
        coefficients = parameters[:, : k * self.n_predictors].reshape(-1, k)
        return (coefficients @ design_matrix.T).reshape(len(parameters), self.n_predictors, -1)

    def compute_gradient(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        """Return the gradient (batch, p) of the log likelihood."""
        gradient = np.zeros(parameters.shape)
        for rows in split_range(len(design_matrix), _BLOCK_ROWS):
            scores = self.compute_row_scores(parameters @ design_matrix[rows].T, rows)
            scores *= weights[:, rows]
            gradient += scores @ design_matrix[rows]
        return gradient

    def compute_derivatives(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array, Array]:
        """Return the log likelihood up to a constant, its gradient and the observed information."""
        value, score, curvature = self.compute_row_derivatives(
            parameters @ design_matrix.T, slice(None)
        )
        information = compute_cross_products(design_matrix, weights * curvature)
        return np.vecdot(weights, value), (weights * score) @ design_matrix, information

    def compute_information(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        """Return the observed information (batch, p, p)."""
        return self.compute_derivatives(design_matrix, weights, parameters)[2]

    def compute_score_residuals(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array]:
        """Return each row's score and curvature (predictors, n), in a batch of one."""
        return self.compute_row_derivatives(parameters @ design_matrix.T, slice(None))[1:]

    def compute_auxiliary_parameters(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> Array:
        """Return the family's auxiliary parameters (batch, n_auxiliary)."""
        return parameters[:, design_matrix.shape[1] * self.n_predictors :]

    def estimate_dispersion(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        """Return the factor (batch,) by which the inverse information understates the variance."""
        return np.ones(len(parameters))

    def build_log_density(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> LogDensity:
        """Build the log density of a batch of one, for imputation."""
        raise NotImplementedError

    def add_prior(self, design_matrix: Array, weights: Array, column_counts: Array) -> Likelihood:
        """Add a prior that keeps the estimates finite, for fits on `column_counts` (batch,) columns."""
        return _NormalPriorLikelihood(self, design_matrix, weights)

    def subset_batch(self, indices: Array) -> Likelihood:
        """Return the likelihood of some fits of the batch, in case it differs between them."""
        return self


class _NormalPriorLikelihood(Likelihood):
    """A likelihood with a g-prior on the slopes, which is invariant to the coding of the columns."""

    def __init__(self, likelihood: Likelihood, design_matrix: Array, weights: Array) -> None:
        self.likelihood = likelihood
        cov = np.cov(design_matrix.T, aweights=weights.mean(axis=0), ddof=0)
        precision = np.kron(np.eye(likelihood.n_predictors), _PRIOR_WEIGHT * cov)
        self.precision = np.pad(precision, (0, likelihood.n_extra))

    def compute_gradient(self, design_matrix: Array, weights: Array, parameters: Array) -> Array:
        gradient = self.likelihood.compute_gradient(design_matrix, weights, parameters)
        return gradient - parameters @ self.precision

    def compute_derivatives(
        self, design_matrix: Array, weights: Array, parameters: Array
    ) -> tuple[Array, Array, Array]:
        value, gradient, information = self.likelihood.compute_derivatives(
            design_matrix, weights, parameters
        )
        penalty_gradient = parameters @ self.precision
        penalty = np.vecdot(penalty_gradient, parameters) / 2
        return value - penalty, gradient - penalty_gradient, information + self.precision


def fit_equation_batch(
    likelihood: Likelihood,
    design_matrix: Array,
    weights: Array,
    used_columns: Array | None = None,
    start: WarmStart | None = None,
    tolerance: float = 1e-9,
) -> FittedBatch:
    """Fit one equation for each row of `weights`, on the `used_columns` (batch, k), by default all.

    A fit is penalized if its likelihood has no finite maximum, or if the warm `start` was penalized.
    """
    batch, k = len(weights), design_matrix.shape[1]
    used_columns = np.ones((batch, k), bool) if used_columns is None else used_columns
    is_free, initial = (
        likelihood.mask_free_parameters(used_columns),
        likelihood.get_initial_parameters(k),
    )
    fitted = FittedBatch(initial * is_free, np.zeros(batch, bool), np.zeros(batch, bool))

    def store_maximum(indices: Array, maximum: OptimizationResult) -> None:
        fitted.parameters[indices] = maximum.parameters
        fitted.converged[indices] = maximum.converged

    def maximize_objective(
        objective: Likelihood, indices: Array, warm_start: WarmStart | None, max_iterations: int
    ) -> None:
        """Try quasi-Newton from a warm start, then Newton's method for the fits that remain."""
        fit_weights = weights if len(indices) == batch else weights[indices]

        def compute_gradient(parameters: Array, active: Array) -> Array:
            active_weights = fit_weights if len(active) == len(indices) else fit_weights[active]
            return objective.subset_batch(active).compute_gradient(
                design_matrix, active_weights, parameters
            )

        def compute_derivatives(parameters: Array, active: Array) -> tuple[Array, Array, Array]:
            active = pending[active]
            return objective.subset_batch(active).compute_derivatives(
                design_matrix, fit_weights[active], parameters
            )

        if warm_start is not None:
            maximum = maximize_by_bfgs(
                compute_gradient,
                warm_start.parameters,
                is_free[indices],
                warm_start.information,
                tolerance,
            )
            store_maximum(indices, maximum)
        pending = np.flatnonzero(~fitted.converged[indices])
        if len(pending):
            maximum = maximize_by_newton(
                compute_derivatives, initial, is_free[indices[pending]], max_iterations
            )
            store_maximum(indices[pending], maximum)

    starts_penalized = start is not None and start.is_penalized
    if not starts_penalized:
        maximize_objective(likelihood, np.arange(batch), start, _MAX_ITERATIONS)
    if len(separated := np.flatnonzero(~fitted.converged)):
        fitted.penalized[separated] = True
        column_counts = is_free[separated, :k].sum(axis=1)
        penalized = likelihood.add_prior(design_matrix, weights[separated], column_counts)
        warm_start = start if starts_penalized else None
        maximize_objective(penalized, separated, warm_start, _MAX_PENALIZED_ITERATIONS)
    return fitted


def fit_warm_start(likelihood: Likelihood, design_matrix: Array, weights: Array) -> WarmStart:
    """Fit the full sample, whose weights are (n,), as the warm start of its resamples."""
    weights = weights[None]
    fitted = fit_equation_batch(likelihood, design_matrix, weights)
    if fitted.penalized[0]:
        likelihood = likelihood.add_prior(
            design_matrix, weights, np.array([design_matrix.shape[1]])
        )
    information = likelihood.compute_information(design_matrix, weights, fitted.parameters)
    return WarmStart(fitted.parameters[0], information[0], bool(fitted.penalized[0]))
