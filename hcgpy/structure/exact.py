"""Exact search over all orders of a few mediators, by dynamic programming over subsets.

A set of mediators is a bit mask, in which bit i represents mediator i.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel, subroutine
from hcgpy.numerics.sweep import SweepState, allocate_sweep, copy_state, get_state, reset_state
from hcgpy.structure.parents import initialize_regression, record_parents, select_stepwise
from hcgpy.structure.problem import (
    OrderCandidates,
    SearchProblem,
    SearchResult,
    Workspace,
    allocate_workspace,
)

# The cost doubles with each mediator. These are the largest (mediators, columns) for which the
# search is fast enough in every resample, and in the full sample alone.
RESAMPLE_LIMITS = ((8, math.inf), (10, 32))
FULL_SAMPLE_LIMITS = ((8, math.inf), (14, 64))


def is_tractable(s: int, d: int, once: bool = False) -> bool:
    """Return whether `s` mediators and `d` columns can be searched in each resample, or `once`."""
    limits = FULL_SAMPLE_LIMITS if once else RESAMPLE_LIMITS
    return any(s <= max_mediators and d <= max_columns for max_mediators, max_columns in limits)


class _DPTables(NamedTuple):
    """The order constraints and the work arrays of the dynamic program."""

    earlier: Array  # (s,): the set that must precede each mediator
    later: Array  # (s,): the set that must follow it
    prefixes: Array  # the sets that can begin an order, in increasing order
    score: Array  # (s, 2^s): a mediator's best score with parents from a set
    source: Array  # (s, 2^s): the mediators among those parents
    parents: Array  # (s, 2^s, terms): all of those parents, by `source`
    forward: Array  # (2^s,): the best score of a set as the prefix of an order
    backward: Array  # (2^s,): the best score of the other mediators after that prefix
    offered: Array  # (s,): the set of candidate parents at each depth of the branching
    kept: Array  # (s,): its subset that deeper branches may not remove
    pending: Array  # (s,): the selected parents whose removal is still to be tried
    allowed: Array  # (terms,) bool


@functools.cache
def _enumerate_subsets(s: int) -> Array:
    return (np.arange(2**s)[:, None] >> np.arange(s) & 1).astype(np.bool_)


def search_orders(
    cov: Array, weights: Array, problem: SearchProblem, preferred: Array
) -> SearchResult:
    """Find each sample's best order, breaking ties in favor of `preferred` (batch, s)."""
    return _run_search(cov, weights, problem, preferred)[0]


def score_orders(
    cov: Array, weights: Array, problem: SearchProblem, preferred: Array
) -> tuple[SearchResult, OrderCandidates]:
    """Find one sample's best order, and score every set of predecessors."""
    result, prefixes, excess = _run_search(cov, weights, problem, preferred[None])
    best = result.order[0]
    s, bits = len(best), 1 << np.arange(len(best))

    def complete_orders(mediators: Array, chosen: Array) -> Array:
        """Extend each order in both directions, adding the mediator with the least excess score."""
        loss = np.full((2**s, s), np.inf)
        loss[prefixes] = excess.T
        tie_break = np.argsort(best) * problem.tie_tolerance / s  # Ties follow the best order.
        before = prefixes[chosen]
        prefix, position = before | bits[mediators], np.bitwise_count(before).astype(int)
        orders = np.empty((len(chosen), s), np.int64)
        orders[np.arange(len(chosen)), position] = mediators
        for step in range(1, s):
            active = np.flatnonzero(position >= step)
            without = before[active, None] & ~bits
            losses = np.where(without < before[active, None], loss[without, np.arange(s)], np.inf)
            last = (losses - tie_break).argmin(axis=1)
            orders[active, position[active] - step] = last
            before[active] &= ~bits[last]
            active = np.flatnonzero(position + step < s)
            following = (loss[prefix[active]] + tie_break).argmin(axis=1)
            orders[active, position[active] + step] = following
            prefix[active] |= bits[following]
        return orders

    return result, OrderCandidates(best, _enumerate_subsets(s)[prefixes], excess, complete_orders)


def _run_search(
    cov: Array, weights: Array, problem: SearchProblem, preferred: Array
) -> tuple[SearchResult, Array, Array]:
    """Return the result, the valid prefixes, and the last sample's excess score after each."""
    (batch, d, _), s, terms = cov.shape, preferred.shape[1], len(problem.term_start)
    bits, sets = 1 << np.arange(s), _enumerate_subsets(s)
    is_prefix = ~((sets @ problem.precedes.T) & ~sets).any(axis=1)
    prefixes = np.flatnonzero(is_prefix)
    tables = _DPTables(
        bits @ problem.precedes,
        problem.precedes @ bits,
        prefixes,
        np.empty((s, 2**s)),
        np.empty((s, 2**s), np.int64),
        np.empty((s, 2**s, terms), np.bool_),
        np.empty(2**s),
        np.empty(2**s),
        np.empty(s, np.int64),
        np.empty(s, np.int64),
        np.empty(s, np.int64),
        np.empty(terms, np.bool_),
    )
    result = SearchResult(
        np.empty((batch, s), np.int64),
        np.zeros((batch, *problem.width.shape), np.bool_),
        np.zeros(batch),
    )
    work = (allocate_workspace(problem, d), allocate_sweep(d, s), tables)
    excess = np.empty((s, len(prefixes)))
    _search_batch(
        cov, weights, problem, *work, np.array(preferred), result.order, result.selected, excess
    )
    return result, prefixes, excess


@subroutine
def _score_parent_sets(
    cov: Array,
    weights: Array,
    problem: SearchProblem,
    work: Workspace,
    stack: SweepState,
    tables: _DPTables,
    node: int,
) -> None:
    """Score a mediator given every set of predecessors.

    Removing a candidate that was not selected changes nothing, so the depth-first search branches
    only on selected ones. Each branch is warm-started from the regression of its parent branch.
    """
    s, first = len(tables.earlier), problem.first_mediator
    score, source = tables.score[node], tables.source[node]
    for subset in range(len(score)):
        score[subset] = np.inf
    for term in range(len(tables.allowed)):
        tables.allowed[term] = True
    depth = 0
    tables.offered[0] = (len(score) - 1) & ~tables.later[node] & ~(1 << node)
    tables.kept[0] = tables.earlier[node]
    while True:
        sweep = get_state(stack, depth)
        for j in range(s):
            tables.allowed[first + j] = tables.offered[depth] >> j & 1
        if depth == 0:
            initialize_regression(cov, problem, work, node, tables.allowed, sweep)
        value = select_stepwise(cov, weights, problem, work, node, tables.allowed, sweep)
        chosen = 0
        for j in range(s):
            chosen |= sweep.swept[problem.response_column[j]] << j
        key = chosen | tables.earlier[node]
        if value < score[key]:
            score[key], source[key] = value, key
            record_parents(problem, node, sweep, tables.parents[node, key])
        tables.pending[depth] = chosen & ~tables.kept[depth]
        while depth >= 0 and tables.pending[depth] == 0:
            depth -= 1
        if depth < 0:
            break
        removed = tables.pending[depth] & -tables.pending[depth]
        tables.pending[depth] ^= removed
        tables.offered[depth + 1] = tables.offered[depth] ^ removed
        tables.kept[depth + 1] = tables.kept[depth]
        tables.kept[depth] |= removed
        copy_state(get_state(stack, depth), get_state(stack, depth + 1))
        depth += 1
    # A set's best score is the minimum over its subsets.
    free = tables.offered[0] & ~tables.earlier[node]
    for j in range(s):
        if free >> j & 1:
            for subset in range(len(score)):
                smaller = subset & ~(1 << j)
                if score[smaller] < score[subset]:
                    score[subset], source[subset] = score[smaller], source[smaller]


@subroutine
def _compute_excess_scores(tables: _DPTables, excess: Array) -> None:
    """Run the forward and backward passes, and fill `excess` for each mediator after each prefix."""
    score, forward, backward = tables.score, tables.forward, tables.backward
    s, full_set = len(score), len(forward) - 1
    for subset in range(full_set + 1):
        forward[subset] = backward[subset] = np.inf
    forward[0] = backward[full_set] = 0.0
    for subset in tables.prefixes:
        for i in range(s):
            if not subset >> i & 1:
                larger = subset | 1 << i
                forward[larger] = min(forward[larger], forward[subset] + score[i, subset])
    for c in range(len(tables.prefixes) - 1, -1, -1):
        subset = tables.prefixes[c]
        for i in range(s):
            rest = np.inf if subset >> i & 1 else score[i, subset] + backward[subset | 1 << i]
            backward[subset] = min(backward[subset], rest)
            excess[i, c] = forward[subset] + rest - forward[full_set]


@kernel
def _search_batch(
    covs: Array,
    weights: Array,
    problem: SearchProblem,
    work: Workspace,
    stack: SweepState,
    tables: _DPTables,
    preferred: Array,
    orders: Array,
    selected: Array,
    excess: Array,
) -> None:
    s = preferred.shape[1]
    for b in range(len(covs)):
        reset_state(covs[b], work.full)
        for node in preferred[b]:
            _score_parent_sets(covs[b], weights[b], problem, work, stack, tables, node)
        _compute_excess_scores(tables, excess)
        prefix = c = 0
        for position in range(s):
            while tables.prefixes[c] < prefix:
                c += 1
            best = preferred[b, 0]
            for i in preferred[b]:
                if excess[i, c] < excess[best, c] - problem.tie_tolerance:
                    best = i
            orders[b, position] = best
            for term in range(len(problem.term_start)):
                selected[b, best, term] = tables.parents[best, tables.source[best, prefix], term]
            prefix |= 1 << best
