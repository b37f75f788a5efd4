"""The plausible causal orders that bound each mediator's total effect.

They are chosen once, on the full sample. Together they are a confidence set for the order, so an
interval that covers the effect under each of them needs no further adjustment for order selection.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel
from hcgpy.numerics.sweep import (
    DIAGONAL,
    SweepState,
    allocate_sweep,
    reset_state,
    set_response,
    sweep_columns,
)
from hcgpy.structure.problem import OrderCandidates

# With up to this many mediators, every plausible set of predecessors is kept. With more, only those
# that minimize or maximize the effect in the linear approximation.
MAX_ENUMERATED_MEDIATORS = 4


@dataclass(frozen=True, eq=False)
class PlausibleOrders:
    """Plausible orders. Each mediator has *slots*: the indices of the orders that bound its effect."""

    permutations: Array  # (orders, s): the best first
    slots: Array  # (s, slots): slot 0, and any unused slot, holds 0 for the best order
    tied: Array  # (s, slots) bool: whether the slot's order is tied with the best
    may_precede: Array  # (s, s) bool: the first mediator precedes the second in a plausible order

    @classmethod
    def from_order(cls, order: Array) -> PlausibleOrders:
        """Return the set that contains only `order`, which is treated as known."""
        position = np.argsort(order)
        slots = np.zeros((len(order), 1), int)
        return cls(order[None], slots, slots == 0, position[:, None] < position)

    @property
    def best(self) -> Array:
        """The best-scoring order (s,)."""
        return self.permutations[0]

    @cached_property
    def positions(self) -> Array:
        """Each mediator's position in each order, with shape (orders, s)."""
        return np.argsort(self.permutations, axis=1)

    @cached_property
    def pairs(self) -> tuple[Array, Array, Array]:
        """The mediators and orders of the distinct (mediator, order) pairs, and each slot's pair."""
        s = len(self.slots)
        keys, inverse = np.unique(self.slots * s + np.arange(s)[:, None], return_inverse=True)
        return keys % s, keys // s, inverse.reshape(self.slots.shape)

    def get_predecessors(self, mediators: Array, orders: Array) -> Array:
        """Return the mask (pairs, s) of each mediator's predecessors in the corresponding order."""
        return self.positions[orders] < self.positions[orders, mediators][:, None]


def choose_orders(
    candidates: OrderCandidates, cov: Array, slopes: Array, tie: float, margin: float
) -> PlausibleOrders:
    """Choose the plausible orders, given the mediators' residual `cov` and outcome `slopes`."""
    s, prefixes, excess = len(candidates.best), candidates.prefixes, candidates.excess
    plausible, tied = excess <= margin, np.abs(excess) <= tie
    indicators = plausible.astype(np.float32)
    before = (indicators @ prefixes).T + indicators @ ~prefixes
    may_precede = (before > 0) & ~np.eye(s, dtype=bool)

    effects = _compute_total_slopes(cov, slopes, prefixes, plausible)
    position = np.argsort(candidates.best)
    chosen: list[tuple[int, int, int]] = []  # mediator, slot, candidate
    for i in range(s):
        tied_indices, plausible_indices = np.flatnonzero(tied[i]), np.flatnonzero(plausible[i])
        requested = [
            indices[extreme(effects[i, indices])]
            for indices in (tied_indices, plausible_indices)
            for extreme in (np.argmin, np.argmax)
            if len(indices)
        ]
        if s <= MAX_ENUMERATED_MEDIATORS:
            requested += [*tied_indices, *plausible_indices]
        others = np.arange(s) != i
        seen = [(position < position[i]).tobytes()]
        for c in requested:
            if (key := (prefixes[c] & others).tobytes()) not in seen:
                chosen.append((i, len(seen), c))
                seen.append(key)

    mediator, slot, candidate = np.array(chosen, int).reshape(-1, 3).T
    order_indices = {candidates.best.tobytes(): 0}
    slots = np.zeros((s, slot.max(initial=0) + 1), int)
    slots[mediator, slot] = [
        order_indices.setdefault(order.tobytes(), len(order_indices))
        for order in candidates.complete_orders(mediator, candidate)
    ]
    is_tied = np.ones(slots.shape, bool)
    is_tied[mediator, slot] = tied[mediator, candidate]
    whole = np.array([np.frombuffer(key, np.int64) for key in order_indices])
    return PlausibleOrders(whole, slots, is_tied, may_precede)


def _compute_total_slopes(cov: Array, slopes: Array, prefixes: Array, requested: Array) -> Array:
    """Return each mediator's outcome slope (s, candidates), adjusted for only a candidate prefix."""
    with_outcome = np.vstack([np.eye(len(cov)), slopes])
    effects = np.zeros(requested.shape)
    joint_cov = with_outcome @ cov @ with_outcome.T
    _fill_total_slopes(joint_cov, prefixes, requested, allocate_sweep(len(joint_cov)), effects)
    return effects


@kernel
def _fill_total_slopes(
    cov: Array, prefixes: Array, requested: Array, sweep: SweepState, effects: Array
) -> None:
    outcome = len(cov) - 1
    reset_state(cov, sweep)
    set_response(cov, sweep, outcome)
    for c in range(len(prefixes)):
        for i in range(outcome):
            if requested[i, c]:
                sweep_columns(cov, sweep, prefixes[c])
                variance = 1.0 if sweep.swept[i] else sweep.table[DIAGONAL, i]
                effects[i, c] = sweep.table[outcome, i] / variance
