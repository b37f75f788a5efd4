"""The total effect of each mediator on every other, under plausible orders of linear equations.

With the set P before M_i, its total effect on a later mediator is its slope in that mediator's
regression on P and M_i. So one covariance matrix serves every order. An equation that a forbidden
edge restricts then has its effect corrected, and the correction propagates to later mediators.
"""

from typing import NamedTuple

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel, subroutine
from hcgpy.numerics.sweep import (
    COUNT,
    SweepState,
    allocate_sweep,
    compute_row,
    get_state,
    reset_state,
    sweep_columns,
)
from hcgpy.structure.orders import PlausibleOrders

# A standardized effect below this is the rounding error of an absent path, and is set to zero.
_ROUNDING_TOLERANCE = 1e-11


class RegressionPlan(NamedTuple):
    """The regressions to run for each of `PlausibleOrders.pairs`."""

    sequence: Array  # (pairs,): sorted so that consecutive pairs have similar predecessors
    mediator: Array  # (pairs,)
    predecessors: Array  # (pairs, s) bool
    first_correction: Array  # (pairs + 1,)
    restricted: Array  # (corrections,): the later mediator to correct
    earlier: Array  # (corrections, s) bool: its predecessors
    parents: Array  # (corrections, s) bool: those of them that may be its parents


def build_plan(orders: PlausibleOrders, forbidden: Array) -> RegressionPlan:
    """Build the plan. `forbidden[i, j]` rules out the edge from mediator i to mediator j."""
    mediators, order_indices, _ = orders.pairs
    predecessors = orders.get_predecessors(mediators, order_indices)
    # Sets that agree on the early mediators of the best order are near one another.
    sequence = np.lexsort(predecessors[:, orders.best[::-1]].T)
    targets = np.flatnonzero(forbidden.any(axis=0))
    restricted, earlier, counts = [], [], np.zeros(1 + len(mediators), np.int64)
    for pair, positions in enumerate(orders.positions[order_indices] if len(targets) else ()):
        later = targets[positions[targets] > positions[mediators[pair]]]
        later = later[np.argsort(positions[later])]
        precedes = positions < positions[later, None]
        is_restricted = (precedes & forbidden.T[later]).any(axis=1)
        restricted += later[is_restricted].tolist()
        earlier += list(precedes[is_restricted])
        counts[1 + pair] = is_restricted.sum()
    corrected, sets = np.array(restricted, np.int64), np.array(earlier, bool)
    sets = sets.reshape(-1, len(forbidden))
    parents = sets & ~forbidden.T[corrected]
    return RegressionPlan(
        sequence, mediators, predecessors, counts.cumsum(), corrected, sets, parents
    )


def compute_effects_by_order(cov: Array, plan: RegressionPlan) -> Array:
    """Return the effects (batch, pairs, s), from the mediators' residual covariance (batch, s, s)."""
    s = cov.shape[-1]
    effects = np.empty((len(cov), len(plan.mediator), s))
    _fill_effects(np.ascontiguousarray(cov), plan, allocate_sweep(s, 3), effects)
    return effects


@subroutine
def _add_effect(
    cov: Array, sweep: SweepState, fixed: Array, i: int, size: float, effect: Array
) -> None:
    """Add the effect of shifting M_i by `size`, with the `fixed` mediators held constant."""
    sweep_columns(cov, sweep, fixed)
    compute_row(cov, sweep, i)
    scale = size / sweep.table[i, i]
    for j in range(len(effect)):
        if not fixed[j]:
            effect[j] += sweep.table[i, j] * scale


@kernel
def _fill_effects(covs: Array, plan: RegressionPlan, sweeps: SweepState, effects: Array) -> None:
    own, full, restricted = get_state(sweeps, 0), get_state(sweeps, 1), get_state(sweeps, 2)
    for b in range(len(covs)):
        cov = covs[b]
        for k in range(3):
            reset_state(cov, get_state(sweeps, k))
        for pair in plan.sequence:
            effect, i = effects[b, pair], plan.mediator[pair]
            for j in range(len(effect)):
                effect[j] = 0.0
            _add_effect(cov, own, plan.predecessors[pair], i, 1.0, effect)
            for step in range(plan.first_correction[pair], plan.first_correction[pair + 1]):
                j, size = plan.restricted[step], 0.0
                sweep_columns(cov, restricted, plan.parents[step])
                for parent in restricted.indices[: restricted.indices[COUNT]]:
                    size += restricted.table[parent, j] * effect[parent]
                _add_effect(cov, full, plan.earlier[step], j, size - effect[j], effect)
            for j in range(len(effect)):
                if abs(effect[j]) < _ROUNDING_TOLERANCE:
                    effect[j] = 0.0
            effect[i] = 1.0
