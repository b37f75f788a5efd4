"""Compiled least squares and lasso for all equations of a batch of resamples, from covariances."""

import math

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel
from hcgpy.numerics.sweep import (
    COUNT,
    DIAGONAL,
    SweepState,
    allocate_sweep,
    reset_state,
    sweep_columns,
)

# Coordinate descent stops once no standardized slope changes by more than this. It is slow on
# nearly collinear columns, so the limit on its sweeps is generous.
_LASSO_TOLERANCE, _MAX_LASSO_SWEEPS = 1e-10, 100_000


def solve_equations(
    cov: Array, columns: Array, used: Array, sequence: Array
) -> tuple[Array, Array]:
    """Return the slopes (batch, nodes, d) and residual variances (batch, nodes).

    Node j regresses `columns[j]` on the columns `used[b, j]`. In a topological `sequence`
    (batch, fitted nodes), each equation is a sweep or two from the previous one. `used` and
    `sequence` may have a batch of one.
    """
    slopes, variances = np.zeros((len(cov), *used.shape[1:])), np.ones((len(cov), used.shape[1]))
    _sweep_equations(cov, columns, used, sequence, allocate_sweep(cov.shape[-1]), slopes, variances)
    return slopes, variances


@kernel
def _sweep_equations(
    covs: Array,
    columns: Array,
    used: Array,
    sequence: Array,
    sweep: SweepState,
    slopes: Array,
    variances: Array,
) -> None:
    for b in range(len(covs)):
        reset_state(covs[b], sweep)
        for node in sequence[b % len(sequence)]:
            sweep_columns(covs[b], sweep, used[b % len(used), node])
            for k in range(sweep.indices[COUNT]):
                slopes[b, node, sweep.indices[k]] = sweep.table[sweep.indices[k], columns[node]]
            variances[b, node] = sweep.table[DIAGONAL, columns[node]]


@kernel
def apply_lasso(
    covs: Array,
    columns: Array,
    penalty_flags: Array,
    n: float,
    slopes: Array,
    variances: Array,
    converged: Array,
) -> None:
    """Turn least-squares fits into lasso fits on the same columns, by coordinate descent.

    `penalty_flags` (batch, nodes, d) is 1 for a penalized column, 0 for a free one, −1 for an unused one.
    The penalty is σ·sd(column)/√n, so a single slope shrinks by one standard error, whatever its units.
    """
    for b in range(len(covs)):
        cov = covs[b]
        for node in range(len(columns)):
            slope, y = slopes[b, node], columns[node]
            for _ in range(_MAX_LASSO_SWEEPS):
                max_change = 0.0
                for j in range(len(slope)):
                    if penalty_flags[b, node, j] < 0:
                        continue
                    partial_cov = cov[j, y] + cov[j, j] * slope[j]
                    for k in range(len(slope)):
                        partial_cov -= cov[j, k] * slope[k]
                    penalty = math.sqrt(variances[b, node] * cov[j, j] / n)
                    shrunk = max(abs(partial_cov) - penalty_flags[b, node, j] * penalty, 0.0)
                    updated = math.copysign(shrunk, partial_cov) / cov[j, j]
                    max_change, slope[j] = max(max_change, abs(updated - slope[j])), updated
                converged[b, node] = max_change < _LASSO_TOLERANCE
                if converged[b, node]:
                    break


@kernel
def propagate_effects(slopes: Array, orders: Array, effects: Array) -> None:
    """Turn direct effects (batch, s, k) on each mediator into total effects, in place.

    `slopes[b, j, i]` is the slope of mediator j in mediator i, which precedes it in `orders[b]`.
    """
    for b in range(len(slopes)):
        order = orders[b % len(orders)]
        for position in range(len(order)):
            total = effects[b, order[position]]
            for parent in order[:position]:
                slope, earlier = slopes[b, order[position], parent], effects[b, parent]
                for k in range(len(total)):
                    total[k] += slope * earlier[k]
