"""Select a node's parents from its allowed terms by stepwise regression."""

import math

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.compiled import kernel, subroutine
from hcgpy.numerics.sweep import (
    COUNT,
    DIAGONAL,
    RESPONSE,
    SweepState,
    allocate_sweep,
    compute_block_change,
    copy_state,
    reset_state,
    set_response,
    sweep_columns,
    toggle_column,
)
from hcgpy.structure.problem import SearchProblem, Workspace, allocate_workspace

# Backward selection finds parents that mask each other, but its cost is cubic in the column count.
_MAX_BACKWARD_COLUMNS = 64
_MIN_IMPROVEMENT = 1e-10  # relative; keeps rounding error from making the selection cycle


@subroutine
def compute_variance_change(
    cov: Array, sweep: SweepState, start: int, width: int, block: Array
) -> float:
    """Return the change in the residual variance from adding or dropping a term."""
    if width > 1:
        return compute_block_change(cov, sweep, start, width, block)
    return -(sweep.table[sweep.indices[RESPONSE], start] ** 2) / sweep.table[DIAGONAL, start]


@subroutine
def apply_penalty(
    variance: float, leaving: bool, penalty: float, ratio: float, precision: float
) -> float:
    """Return the residual variance after a step, adjusted for its penalty on the same scale."""
    if precision > 0:
        return variance + (-penalty if leaving else penalty) / precision
    return variance / ratio if leaving else variance * ratio


@subroutine
def _compute_deviance(variance: float, n: float, precision: float) -> float:
    """Return the −2 log-likelihood of a node with normal errors, up to a constant."""
    return precision * variance if precision > 0 else n * math.log(variance)


@subroutine
def _estimate_negentropy(data: Array, weights: Array, sweep: SweepState, residual: Array) -> float:
    """Approximate the negentropy of the residuals by the two-moment formula of Hyvärinen (1998)."""
    response = sweep.indices[RESPONSE]
    for i in range(len(residual)):
        residual[i] = data[response, i]
    for k in range(sweep.indices[COUNT]):
        parent, weight = data[sweep.indices[k]], sweep.table[response, sweep.indices[k]]
        for i in range(len(residual)):
            residual[i] -= weight * parent[i]
    total = mean = odd = even = 0.0
    for i in range(len(residual)):
        total += weights[i]
        mean += weights[i] * residual[i]
    mean, scale = mean / total, 1.0 / math.sqrt(sweep.table[response, response])
    for i in range(len(residual)):
        if weights[i] > 0:
            z = (residual[i] - mean) * scale
            gaussian = weights[i] * math.exp(-0.5 * z * z)
            odd += z * gaussian
            even += gaussian
    root3 = math.sqrt(3.0)
    odd, even = odd / total, even / total - math.sqrt(0.5)  # Both are 0 for normal residuals.
    return 36 / (8 * root3 - 9) * odd**2 + 24 / (16 * root3 - 27) * even**2


@subroutine
def select_stepwise(
    cov: Array,
    weights: Array,
    problem: SearchProblem,
    work: Workspace,
    node: int,
    allowed: Array,
    sweep: SweepState,
) -> float:
    """Add or drop the best term until none lowers the score, and return the node's score.

    `sweep` holds the initial parents on entry, and the selected parents on return.
    """
    y, precision = problem.response_column[node], problem.precision[node]
    width, required = problem.width[node], problem.required[node]
    penalty, ratio = problem.penalty[node], problem.penalty_ratio[node]
    while True:
        variance = sweep.table[y, y]
        best_term, best_variance, total_penalty = -1, variance * (1 - _MIN_IMPROVEMENT), 0.0
        for term in range(len(width)):
            if width[term] == 0:
                continue
            start = problem.term_start[term]
            is_selected = sweep.swept[start]
            total_penalty += penalty[term] * is_selected
            if allowed[term] and not required[term]:
                change = compute_variance_change(cov, sweep, start, width[term], work.block)
                penalized = apply_penalty(
                    variance + change, is_selected, penalty[term], ratio[term], precision
                )
                if penalized < best_variance:
                    best_term, best_variance = term, penalized
            elif is_selected != allowed[term]:
                best_term = term
                break
        if best_term < 0:
            break
        for column in range(
            problem.term_start[best_term], problem.term_start[best_term] + width[best_term]
        ):
            toggle_column(cov, sweep, column)
    score = _compute_deviance(variance, problem.n, precision) + total_penalty
    if len(weights):
        score -= 2 * problem.n * _estimate_negentropy(problem.data, weights, sweep, work.residual)
    return score


@subroutine
def initialize_regression(
    cov: Array,
    problem: SearchProblem,
    work: Workspace,
    node: int,
    allowed: Array,
    sweep: SweepState,
) -> None:
    """Set `sweep` to the regression on all `allowed` terms, or on none if they are too many."""
    count = 0
    for column in range(len(cov)):
        work.mask[column] = False
    for term in range(len(allowed)):
        for k in range(problem.width[node, term] * allowed[term]):
            work.mask[problem.term_start[term] + k] = True
            count += 1
    if count <= _MAX_BACKWARD_COLUMNS:
        sweep_columns(cov, work.full, work.mask)
        copy_state(work.full, sweep)
    else:
        reset_state(cov, sweep)
    set_response(cov, sweep, problem.response_column[node])


@subroutine
def record_parents(problem: SearchProblem, node: int, sweep: SweepState, selected: Array) -> None:
    """Set `selected` to the mask of the terms in the regression."""
    for term in range(len(selected)):
        selected[term] = problem.width[node, term] > 0 and sweep.swept[problem.term_start[term]]


def select_parents(
    cov: Array, problem: SearchProblem, nodes: Array, allowed: Array, with_statistics: bool = False
) -> tuple[Array, Array]:
    """Select the parents of `nodes` from the `allowed` terms (batch, len(nodes), terms).

    Returns the mask of selected terms and, if `with_statistics`, each allowed term's
    likelihood-ratio statistic given the other selected terms.
    """
    d = cov.shape[-1]
    selected = np.empty(allowed.shape, np.bool_)
    statistics = np.zeros(allowed.shape if with_statistics else (0, 0, 0))
    work, sweep = allocate_workspace(problem, d), allocate_sweep(d)
    allowed = np.ascontiguousarray(allowed)
    _select_parents(cov, np.empty(0), problem, work, sweep, nodes, allowed, selected, statistics)
    return selected, statistics


@kernel
def _select_parents(
    covs: Array,
    no_weights: Array,
    problem: SearchProblem,
    work: Workspace,
    sweep: SweepState,
    nodes: Array,
    allowed: Array,
    selected: Array,
    statistics: Array,
) -> None:
    for b in range(len(covs)):
        cov = covs[b]
        reset_state(cov, work.full)
        for k in range(len(nodes)):
            node = nodes[k]
            initialize_regression(cov, problem, work, node, allowed[b, k], sweep)
            select_stepwise(cov, no_weights, problem, work, node, allowed[b, k], sweep)
            record_parents(problem, node, sweep, selected[b, k])
            y, precision = problem.response_column[node], problem.precision[node]
            variance = sweep.table[y, y]
            for term in range(statistics.shape[2]):
                if allowed[b, k, term]:
                    start, width = problem.term_start[term], problem.width[node, term]
                    change = compute_variance_change(cov, sweep, start, width, work.block)
                    toggled = _compute_deviance(variance + change, problem.n, precision)
                    current = _compute_deviance(variance, problem.n, precision)
                    statistics[b, k, term] = abs(toggled - current)
