"""The paper's solver: least squares under the acyclicity constraint h1, by an augmented Lagrangian.

h2 is imposed exactly, as a mask. Edges from the moderators and the treatment and edges into the
outcome cannot then close a cycle, so they are solved for in closed form and only B_M is iterated.
"""

from dataclasses import dataclass

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.structure.problem import build_order

H1_TOLERANCE = 1e-8  # The solver has converged when h1 is at most this.
_MAX_RHO = 1e16  # Beyond this, the least-squares loss is lost in the rounding of the penalty.
# Initial α and ρ. The problem is not convex, and these two reach different local optima.
_INITIAL_VALUES = ((0.0, 1e3), (100.0, 1e3))
_LBFGS_TOLERANCE = 1e-7  # The weights only determine an order, so need no more precision.
# ρ grows by the first factor if an iteration reduced h1 by less than that factor, else by the second.
_FAST_RHO_GROWTH, _SLOW_RHO_GROWTH = 10, 3


@dataclass(frozen=True)
class ContinuousSolution:
    """An order of the mediators, and the remaining violation of the acyclicity constraint."""

    order: Array
    h1: float  # before the weights were rounded to an order; exactly 0 afterwards


def compute_h1(weights: Array) -> tuple[float, Array]:
    """Return tr[(I + B∘B / s)^s] − s, which is zero exactly when B is acyclic, and its gradient."""
    s = len(weights)
    base = np.eye(s) + weights * weights / s
    power = np.linalg.matrix_power(base, s - 1)
    return float(np.vdot(power.T, base)) - s, 2 * power.T * weights


def solve_order(cov: Array, allowed: Array, precedes: Array) -> ContinuousSolution:
    """Order mediators whose residual covariance is `cov`, assuming equal error variances.

    `allowed[i, j]` admits the edge i → j, and `precedes[i, j]` requires i before j.
    """
    cov = cov / np.diag(cov).min()

    def sum_residual_variances(solution: ContinuousSolution) -> float:
        factor = np.linalg.cholesky(cov[np.ix_(solution.order, solution.order)])
        return float(np.square(factor.diagonal()).sum())

    solutions = (_minimize_lagrangian(cov, allowed, precedes, *pair) for pair in _INITIAL_VALUES)
    return min(solutions, key=sum_residual_variances)


def _minimize_lagrangian(
    cov: Array, allowed: Array, precedes: Array, alpha: float, rho: float
) -> ContinuousSolution:
    """Minimize the least-squares loss + α·h1 + ρ/2·h1², increasing α and ρ until h1 vanishes."""
    from scipy.optimize import minimize

    weights, identity = np.zeros(cov.shape), np.eye(len(cov))
    # Each weight is scaled by the standard deviation of its source, to improve the conditioning.
    scale = (1 / np.sqrt(np.diag(cov)))[np.nonzero(allowed)[0]]

    def evaluate_lagrangian(free: Array) -> tuple[float, Array]:
        weights[allowed] = free * scale
        residual = identity - weights
        cross_cov = cov @ residual
        h1, h1_gradient = compute_h1(weights)
        value = 0.5 * np.vdot(residual, cross_cov) + (alpha + 0.5 * rho * h1) * h1
        return value, ((alpha + rho * h1) * h1_gradient - cross_cov)[allowed] * scale

    free, h1 = np.zeros(len(scale)), np.inf if len(scale) else 0.0
    while h1 > H1_TOLERANCE and rho < _MAX_RHO:
        with np.errstate(over="ignore", invalid="ignore"):  # A trial step may overflow h1.
            free = minimize(
                evaluate_lagrangian, free, jac=True, method="L-BFGS-B", tol=_LBFGS_TOLERANCE
            ).x
        weights[allowed] = free * scale
        h1, previous_h1 = compute_h1(weights)[0], h1
        alpha += rho * h1
        rho *= _FAST_RHO_GROWTH if h1 > previous_h1 / _FAST_RHO_GROWTH else _SLOW_RHO_GROWTH
    # Rounding: the next mediator is the one with the least squared weight from those that remain.
    order = build_order(precedes, lambda prefix: np.delete(weights**2, prefix, axis=0).sum(axis=0))
    return ContinuousSolution(order, max(h1, 0.0))
