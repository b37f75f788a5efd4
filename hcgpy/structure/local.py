"""Local search over orders of many mediators: hill climbing that moves one mediator at a time.

Each mediator's regression is cached. A swap of adjacent mediators changes the allowed parents of
only those two, and most swaps leave both regressions unchanged.
"""

from typing import Any, NamedTuple

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel, subroutine
from hcgpy.numerics.sweep import SweepState, allocate_sweep, copy_state, get_state, reset_state
from hcgpy.structure.parents import (
    apply_penalty,
    compute_variance_change,
    initialize_regression,
    record_parents,
    select_stepwise,
)
from hcgpy.structure.problem import (
    OrderCandidates,
    SearchProblem,
    SearchResult,
    Workspace,
    allocate_workspace,
    build_order,
    get_allowed_terms,
)

# An iteration costs about s², so the restarts, and the steps of the random walk, each number this
# budget over s², within these limits.
_ITERATION_BUDGET = 200_000
_MIN_ITERATIONS, _MAX_ITERATIONS = 4, 60
_SEGMENT_DIVISOR = 3  # A restart shuffles at least s // 3 positions, to leave a local optimum.


class _SearchState(NamedTuple):
    sweeps: SweepState  # one for each mediator, then two for trial moves
    order: Array  # (s,)
    score: Array  # (s,)
    allowed: Array  # (s, terms) bool
    loss: Array  # (s,): the change in score from moving the current mediator to each position


class _ScoredOrders(NamedTuple):
    orders: Array  # (batch, s)
    selected: Array  # (batch, nodes, terms) bool
    loss: Array  # (batch, s, s + 1): the same for each mediator, inserted before each position
    scores: Array  # (batch,)


def search_orders(
    cov: Array,
    weights: Array,
    problem: SearchProblem,
    start: Array,
    optimize: bool,
    reverse_ties: Array,
) -> SearchResult:
    """Select parents under the orders `start` (batch, s), after hill climbing if `optimize`.

    Where `reverse_ties` (batch,) is true, the order is then replaced by one with the same score
    and with as many pairs reversed as single moves allow.
    """
    scored = _run_search(cov, weights, problem, start, optimize, reverse_ties)
    return SearchResult(scored.orders, scored.selected, np.zeros(len(start)))


def search_with_restarts(cov: Array, weights: Array, problem: SearchProblem, start: Array) -> Array:
    """Return locally optimal orders (restarts, s) of one sample, best first (iterated local search).

    Single moves cannot reverse a whole branch of the graph, so each restart shuffles a segment of
    the best order so far. The shuffles are seeded and act on positions, so the result does not
    depend on the order in which the mediators were listed.
    """
    s, generator = len(start), np.random.PCG64(0)
    orders: list[Array] = []
    best_score, min_length = np.inf, s // _SEGMENT_DIVISOR
    for _ in range(_get_iteration_count(s)):
        scored = _run_search(cov, weights, problem, start[None], True, np.zeros(1, bool))
        if scored.scores[0] < best_score + problem.tie_tolerance:
            best_score = scored.scores[0]
            orders.insert(0, scored.orders[0])
        else:
            orders.append(scored.orders[0])
        first = int(generator.random_raw()) % (s - min_length)
        length = min_length + int(generator.random_raw()) % (s - min_length)
        priority = np.arange(s)
        segment = priority[first : first + length]
        segment[:] = segment[np.argsort(generator.random_raw(len(segment)))]
        start = build_order(problem.precedes, priority[np.argsort(orders[0])])
    return np.array(orders)


def score_orders(
    cov: Array, weights: Array, problem: SearchProblem, orders: Array, margin: float
) -> OrderCandidates:
    """Score the orders that are one move away from the plausible orders of one sample.

    The plausible orders are `orders[0]`, which counts as the best; that order with its ties
    reversed; the other `orders` within `margin`; and a random walk of edge reversals within it.
    """
    s, first = orders.shape[1], problem.first_mediator

    def score_moves(starts: Array, reverse_ties: bool = False) -> _ScoredOrders:
        return _run_search(cov, weights, problem, starts, False, np.full(len(starts), reverse_ties))

    reversed_order = score_moves(orders[:1], reverse_ties=True).orders
    scored = score_moves(np.vstack([orders[:1], reversed_order, orders[1:]]))
    best_score = scored.scores[0]
    kept = np.flatnonzero(scored.scores <= best_score + margin)
    visited = [_ScoredOrders(*(array[[k]] for array in scored)) for k in kept]
    generator, current = np.random.PCG64(1), visited[0]
    for _ in range(_get_iteration_count(s)):
        position = np.argsort(current.orders[0])
        is_parent = current.selected[0, :s, first : first + s]
        earlier_neighbors = np.cumsum((is_parent | is_parent.T)[:, current.orders[0]], axis=1)
        earlier_neighbors = np.pad(earlier_neighbors, ((0, 0), (1, 0)))
        reverses = earlier_neighbors != earlier_neighbors[np.arange(s), position][:, None]
        within = current.scores[0] + current.loss[0] <= best_score + margin
        moves = np.argwhere((reverses & within)[current.orders[0]])
        if not len(moves):
            break
        mover, target = moves[int(generator.random_raw()) % len(moves)]
        moved = _move_mediators(current.orders, current.orders[0, [mover]], np.array([target]))
        current = score_moves(moved)
        visited.append(current)

    anchors, _, loss, scores = (np.concatenate(arrays) for arrays in zip(*visited, strict=True))
    sets = np.argsort(anchors, axis=1)[:, None, :] < np.arange(s + 1)[:, None]
    excess = (loss + (scores - best_score)[:, None, None]).transpose(1, 0, 2).reshape(s, -1)

    def complete_orders(mediators: Array, chosen: Array) -> Array:
        anchor, target = np.divmod(chosen, s + 1)
        return _move_mediators(anchors[anchor], mediators, target)

    return OrderCandidates(orders[0], sets.reshape(-1, s), excess, complete_orders)


def _get_iteration_count(s: int) -> int:
    return int(np.clip(_ITERATION_BUDGET / s**2, _MIN_ITERATIONS, _MAX_ITERATIONS))


def _move_mediators(orders: Array, mediators: Array, targets: Array) -> Array:
    """Return each order with its mediator inserted just before its target position."""
    position = np.argsort(orders, axis=1).astype(float)
    position[np.arange(len(orders)), mediators] = targets - 0.5
    return np.argsort(position, axis=1)


def _run_search(
    cov: Array,
    weights: Array,
    problem: SearchProblem,
    start: Array,
    optimize: bool,
    reverse_ties: Array,
) -> _ScoredOrders:
    """Run the kernel. `cov` and `weights` may have a batch of one, shared by all `start` orders."""
    d, (batch, s) = cov.shape[-1], start.shape
    state = _SearchState(
        allocate_sweep(d, s + 2),
        np.empty(s, np.int64),
        np.empty(s),
        np.empty((s, len(problem.term_start)), np.bool_),
        np.empty(s),
    )
    scored = _ScoredOrders(
        np.array(start),
        get_allowed_terms(problem, start),
        np.empty((batch, s, s + 1)),
        np.zeros(batch),
    )
    work = allocate_workspace(problem, d)
    _search_batch(cov, weights, problem, work, state, optimize, reverse_ties, scored)
    return scored


@subroutine
def _changes_parents(
    cov: Array, problem: SearchProblem, work: Workspace, node: int, other: int, sweep: SweepState
) -> bool:
    """Return whether allowing or disallowing the mediator `other` changes the parents of `node`."""
    term, y = problem.first_mediator + other, problem.response_column[node]
    start, width = problem.term_start[term], problem.width[node, term]
    if width == 0 or sweep.swept[start]:
        return width > 0
    variance = sweep.table[y, y]
    new_variance = variance + compute_variance_change(cov, sweep, start, width, work.block)
    penalty, ratio = problem.penalty[node, term], problem.penalty_ratio[node, term]
    return apply_penalty(new_variance, False, penalty, ratio, problem.precision[node]) < variance


@subroutine
def _shift_mediator(
    cov: Array,
    weights: Array,
    problem: SearchProblem,
    work: Workspace,
    state: _SearchState,
    position: int,
    end: int,
    commit: Any,
) -> None:
    """Record the loss of each swap from `position` towards `end`, and apply them if `commit`."""
    s, first, mover = len(state.order), problem.first_mediator, state.order[position]
    step = 1 if end > position else -1
    mover_sweep = get_state(state.sweeps, mover if commit else s)
    copy_state(get_state(state.sweeps, mover), mover_sweep)
    old_score = new_score = state.score[mover]
    others_change, k = 0.0, position
    while k != end:
        other = state.order[k + step]
        if problem.precedes[mover, other] or problem.precedes[other, mover]:
            break
        state.allowed[mover, first + other] = step > 0
        state.allowed[other, first + mover] = step < 0
        if _changes_parents(cov, problem, work, mover, other, mover_sweep):
            new_score = select_stepwise(
                cov, weights, problem, work, mover, state.allowed[mover], mover_sweep
            )
        if _changes_parents(cov, problem, work, other, mover, get_state(state.sweeps, other)):
            trial = get_state(state.sweeps, other if commit else s + 1)
            copy_state(get_state(state.sweeps, other), trial)
            score = select_stepwise(cov, weights, problem, work, other, state.allowed[other], trial)
            others_change += score - state.score[other]
            if commit:
                state.score[other] = score
        if commit:
            state.order[k], state.order[k + step], state.score[mover] = other, mover, new_score
        k += step
        state.loss[k] = new_score - old_score + others_change
    while not commit and k != position:
        other = state.order[k]
        state.allowed[mover, first + other] = step < 0
        state.allowed[other, first + mover] = step > 0
        k -= step


@subroutine
def _run_pass(
    cov: Array,
    weights: Array,
    problem: SearchProblem,
    work: Workspace,
    state: _SearchState,
    movers: Array,
    excess: Array,
    improve: bool,
    reverse_ties: bool,
) -> bool:
    """Try each mediator at each position, and return whether any moved.

    With `improve` it moves to its best position; with `reverse_ties`, to the earliest tied one.
    """
    s, moved = len(movers), False
    for mover in movers:
        position = 0
        for k in range(s):
            state.loss[k] = np.inf
            if state.order[k] == mover:
                position = k
        state.loss[position] = 0.0
        for end in (0, position if reverse_ties else s - 1):
            _shift_mediator(cov, weights, problem, work, state, position, end, np.False_)
        best = position
        for k in range(s):
            excess[mover, k + (k > position)] = state.loss[k]
            if improve and state.loss[k] < state.loss[best] - problem.tie_tolerance:
                best = k
            if reverse_ties and k < best and abs(state.loss[k]) <= problem.tie_tolerance:
                best = k
        excess[mover, position + 1] = np.inf
        if best != position:
            _shift_mediator(cov, weights, problem, work, state, position, best, np.True_)
            moved = True
    return moved


@kernel
def _search_batch(
    covs: Array,
    weights: Array,
    problem: SearchProblem,
    work: Workspace,
    state: _SearchState,
    optimize: bool,
    reverse_ties: Array,
    scored: _ScoredOrders,
) -> None:
    s = len(state.order)
    for b in range(len(scored.orders)):
        cov, w, order = covs[b % len(covs)], weights[b % len(covs)], scored.orders[b]
        reset_state(cov, work.full)
        for k in range(s):
            node = state.order[k] = order[k]
            sweep, allowed = get_state(state.sweeps, node), state.allowed[node]
            for term in range(len(problem.term_start)):
                allowed[term] = scored.selected[b, node, term]
            initialize_regression(cov, problem, work, node, allowed, sweep)
            state.score[node] = select_stepwise(cov, w, problem, work, node, allowed, sweep)
        for reversing in (False, True):
            improve = optimize and not reversing
            moved = reverse_ties[b] or not reversing
            while moved:
                moved = _run_pass(
                    cov, w, problem, work, state, order, scored.loss[b], improve, reversing
                )
                moved &= improve
                for k in range(s):
                    order[k] = state.order[k]
        for node in range(s):
            record_parents(problem, node, get_state(state.sweeps, node), scored.selected[b, node])
            scored.scores[b] += state.score[node]
