"""Maximize a batch of concave log-likelihoods by Newton's method or BFGS."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hcgpy.numerics.arrays import Array

# Both take the parameters (active, k) of the unconverged problems, and their indices in the batch.
type Gradient = Callable[[Array, Array], Array]
# Returns the log-likelihood (active,), its gradient, and the information matrix (active, k, k).
type Derivatives = Callable[[Array, Array], tuple[Array, Array, Array]]

_STEP_TOLERANCE = 1e-6  # Convergence is quadratic, so the error after such a step is near 1e-12.
_ROUNDING_TOLERANCE = 1e-9  # A smaller relative decrease of the log-likelihood is not an overshoot.
_MAX_BFGS_ITERATIONS = 20  # A problem that needs more is left to Newton's method.
# A ridge on the diagonal keeps a singular information matrix invertible, even if it is all zero.
_RELATIVE_RIDGE, _ABSOLUTE_RIDGE = 1e-13, 1e-100


@dataclass(frozen=True)
class OptimizationResult:
    """The final parameters of each problem in a batch, and whether they converged."""

    parameters: Array  # (batch, k)
    converged: Array  # (batch,) bool


def maximize_by_newton(
    derivatives: Derivatives, start: Array, free: Array, max_iterations: int
) -> OptimizationResult:
    """Maximize over the `free` (batch, k) parameters by Newton's method with step halving."""
    parameters = np.array(np.broadcast_to(start, free.shape))
    best_value = np.full(len(free), -np.inf)
    step = np.zeros(free.shape)
    converged = np.zeros(len(free), bool)
    active = np.arange(len(free))
    for _ in range(max_iterations):
        with np.errstate(all="ignore"):  # A step that overflows is rejected.
            value, gradient, information = derivatives(parameters[active], active)
        improved = value >= best_value[active] - _ROUNDING_TOLERANCE * np.abs(best_value[active])
        rejected, accepted = active[~improved], active[improved]
        step[rejected] /= 2
        parameters[rejected] -= step[rejected]
        best_value[accepted] = value[improved]
        system = _restrict_information(information[improved], free[accepted])
        free_gradient = (gradient * free[active])[improved, :, None]
        step[accepted] = np.linalg.solve(system, free_gradient)[..., 0]
        parameters[accepted] += step[accepted]
        converged[accepted] = np.abs(step[accepted]).max(axis=1) < _STEP_TOLERANCE
        active = active[~converged[active]]
        if not len(active):
            break
    return OptimizationResult(parameters, converged)


def maximize_by_bfgs(
    gradient: Gradient, start: Array, free: Array, information: Array, tolerance: float
) -> OptimizationResult:
    """Maximize by BFGS, warm-started at a nearby maximum `start` with its `information` (k, k).

    It does not evaluate the information matrix, which is most of the cost of a Newton step. It has
    no line search: solve a problem that does not converge again with `maximize_by_newton`.
    """
    batch_size = len(free)
    if free.all():
        inverse = np.linalg.inv(_restrict_information(information, free[0]))
        inverse = np.tile(inverse, (batch_size, 1, 1))
    else:
        inverse = np.linalg.inv(_restrict_information(information, free))
    parameters = start * free
    converged = np.zeros(batch_size, bool)
    active = np.arange(batch_size)
    with np.errstate(all="ignore"):
        score = gradient(parameters, active) * free
        for _ in range(_MAX_BFGS_ITERATIONS):
            step = (inverse @ score[..., None])[..., 0]
            parameters[active] += step
            done = np.abs(step).max(axis=1) < tolerance
            if done.any():
                converged[active[done]] = True
                active, step, score, inverse = (a[~done] for a in (active, step, score, inverse))
                if not len(active):
                    break
            new_score = gradient(parameters[active], active) * free[active]
            inverse += _compute_bfgs_update(inverse, step, score - new_score)
            score = new_score
    return OptimizationResult(parameters, converged)


def _compute_bfgs_update(inverse: Array, step: Array, score_decrease: Array) -> Array:
    """Return the rank-two update of the inverse information matrix, as uvᵀ + vuᵀ."""
    implied_step = (inverse @ score_decrease[..., None])[..., 0]
    curvature = np.vecdot(step, score_decrease)[:, None]
    v = step / curvature
    u = v * (curvature + np.vecdot(score_decrease, implied_step)[:, None]) / 2 - implied_step
    return np.stack([u, v], axis=2) @ np.stack([v, u], axis=1)


def _restrict_information(information: Array, free: Array) -> Array:
    """Return the information matrix of the `free` parameters, with the identity for the others."""
    identity = np.eye(free.shape[-1])
    mean_diagonal = np.trace(information, axis1=-2, axis2=-1)[..., None, None] / len(identity)
    regularized = information + (_RELATIVE_RIDGE * mean_diagonal + _ABSOLUTE_RIDGE) * identity
    return np.where(free[..., :, None] & free[..., None, :], regularized, identity)
