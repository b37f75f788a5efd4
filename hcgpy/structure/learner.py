"""Tune the structure search on the full sample, and run it on batches of resamples."""

from dataclasses import dataclass, replace

import numpy as np

from hcgpy.design.design import Design
from hcgpy.numerics.arrays import Array
from hcgpy.numerics.moments import compute_residual_covariance
from hcgpy.structure import continuous, exact, local
from hcgpy.structure.parents import select_parents
from hcgpy.structure.penalty import (
    PENALTY_PER_COLUMN,
    compute_adaptive_penalty,
    compute_margin_in_edges,
    compute_strict_penalty,
    estimate_design_effects,
)
from hcgpy.structure.problem import (
    OrderCandidates,
    SearchProblem,
    SearchResult,
    build_order,
    get_allowed_terms,
)

# Scores within this tolerance are tied. Their rounding error grows with the sample size.
_ABSOLUTE_TIE_TOLERANCE, _TIE_TOLERANCE_PER_ROW = 1e-6, 1e-9
_MAX_LOG_PENALTY_RATIO = 100  # prevents overflow; no term overcomes such a penalty


@dataclass(frozen=True)
class SearchTuning:
    """The tuning parameters of the search, which the full sample fixes for every resample."""

    edge_penalty: float  # of an edge with one column
    order_margin: float  # the largest excess score of a plausible order
    error_variance: float  # the mediators' common error variance, or 0 if each has its own
    design_effects: Array  # (nodes, terms): the design effect of clusters
    order: Array  # (s,): the best order, and among tied orders the one that is reported


def build_problem(design: Design, tuning: SearchTuning) -> SearchProblem:
    """Build the search problem that `design` and `tuning` define."""
    spec, constraints, n = design.spec, design.constraints, design.sample.effective_size
    s = len(tuning.order)
    width = _get_search_widths(design)
    penalty = (tuning.edge_penalty + PENALTY_PER_COLUMN * (width - 1)) * tuning.design_effects
    penalty = np.where(constraints.required | (width == 0), 0.0, penalty)
    precision = np.zeros(len(spec.node_columns))
    if tuning.error_variance:
        precision[:s] = n * spec.scale[spec.node_columns[:s]] ** 2 / tuning.error_variance
    is_nongaussian = design.options.noise == "nongaussian"
    return SearchProblem(
        response_column=spec.node_columns,
        term_start=spec.term_starts,
        width=width,
        required=constraints.required,
        penalty=penalty,
        penalty_ratio=np.exp(np.minimum(penalty / n, _MAX_LOG_PENALTY_RATIO)),
        precision=precision,
        precedes=constraints.precedes,
        data=np.ascontiguousarray(design.data.standardized.T)
        if is_nongaussian
        else np.empty((0, 0)),
        first_mediator=spec.first_mediator_term,
        n=n,
        tie_tolerance=_ABSOLUTE_TIE_TOLERANCE + _TIE_TOLERANCE_PER_ROW * n,
    )


def _get_search_widths(design: Design) -> Array:
    """Return the term widths, with 0 for borderline terms and at most 1 between mediators."""
    first, s = design.spec.first_mediator_term, len(design.spec.mediators)
    width = design.constraints.width.copy()
    width[:s, first : first + s] = width[:s, first : first + s] > 0
    width[:, design.spec.is_borderline] = 0
    return width


def learn_graphs(
    design: Design,
    problem: SearchProblem,
    start: Array,
    cov: Array,
    weights: Array | None,
    reverse_ties: Array,
) -> SearchResult:
    """Learn the graph of each covariance matrix (batch, d, d), starting from the order `start`.

    `weights` (batch, n) apply to `problem.data`. Ties are broken towards `start`, or away from it
    where `reverse_ties` (batch,) is true, so that an unidentified direction is counted both ways.
    """
    batch, s = len(cov), len(start)
    weights = _get_row_weights(problem, weights, batch)
    if design.options.solver == "continuous":
        first = problem.first_mediator
        allowed = problem.width[:s, first : first + s].T > 0
        solutions = [
            continuous.solve_order(errors, allowed, problem.precedes)
            for errors in _compute_mediator_covariance(design, cov)
        ]
        orders = np.array([solution.order for solution in solutions])
        result = local.search_orders(cov, weights, problem, orders, False, reverse_ties)
        result = replace(result, h1=np.array([solution.h1 for solution in solutions]))
    elif exact.is_tractable(s, cov.shape[-1]):
        preferred = np.where(reverse_ties[:, None], start[::-1], start)
        result = exact.search_orders(cov, weights, problem, preferred)
    else:
        orders = np.tile(start, (batch, 1))
        result = local.search_orders(cov, weights, problem, orders, True, reverse_ties)
    return _add_non_mediator_parents(result, cov, problem)


def tune_search(
    design: Design, cov: Array, weights: Array | None
) -> tuple[SearchTuning, SearchResult, OrderCandidates]:
    """Learn the full sample's graph from `cov` (1, d, d), and fix the tuning.

    A pilot fit uses the strict penalty. Its edge statistics determine whether to lower the penalty.
    """
    spec, n = design.spec, design.sample.effective_size
    inflation = _estimate_term_design_effects(design)
    order, variance = find_initial_order(design, cov[0])
    s, searching = len(order), design.options.solver == "search"
    is_edge, strict = design.admissible_edges, compute_strict_penalty(n, design.n_admissible_edges)
    tuning = SearchTuning(strict, strict, variance, inflation, order)
    problem, no_reversal = build_problem(design, tuning), np.zeros(1, bool)
    weights = _get_row_weights(problem, weights, 1)
    starts = order[None]
    if searching and not exact.is_tractable(s, spec.n_columns):
        starts = local.search_with_restarts(cov, weights, problem, order)
    result = learn_graphs(design, problem, starts[0], cov, weights, no_reversal)

    nodes, allowed = np.arange(len(is_edge)), get_allowed_terms(problem, result.order)
    _, statistics = select_parents(cov, problem, nodes, allowed, with_statistics=True)
    statistics = (statistics / inflation - PENALTY_PER_COLUMN * (problem.width - 1))[
        allowed & is_edge
    ]
    penalty = compute_adaptive_penalty(statistics, n)
    tuning = replace(
        tuning,
        edge_penalty=penalty,
        order_margin=penalty * compute_margin_in_edges(statistics, penalty),
    )
    problem = build_problem(design, tuning)
    # One score cannot represent a nominal mediator in several equations, so no order is ruled out.
    nominal = any(v.family.n_predictors > 1 for v in spec.mediators)
    if nominal and s > 2 and _uses_exact_search(design, problem):
        tuning = replace(tuning, order_margin=float(np.finfo(float).max))
    if penalty < strict and not _uses_exact_search(design, problem):
        result = learn_graphs(design, problem, result.order[0], cov, weights, no_reversal)
    orders = np.vstack([result.order, starts[1:]])
    result, candidates = score_alternative_orders(
        design, problem, tuning, cov, weights, orders, result
    )
    return replace(tuning, order=result.order[0]), result, candidates


def score_alternative_orders(
    design: Design,
    problem: SearchProblem,
    tuning: SearchTuning,
    cov: Array,
    weights: Array | None,
    orders: Array,
    result: SearchResult | None = None,
) -> tuple[SearchResult, OrderCandidates]:
    """Return one sample's graph and the scores of the alternative orders.

    `orders` (k, s) are initial orders, best first. `result` is the graph of the first, if known.
    """
    weights = _get_row_weights(problem, weights, 1)
    if _uses_exact_search(design, problem):
        result, candidates = exact.score_orders(cov, weights, problem, orders[0])
        return _add_non_mediator_parents(result, cov, problem), candidates
    result = result or learn_graphs(design, problem, orders[0], cov, weights, np.zeros(1, bool))
    return result, local.score_orders(cov, weights, problem, orders, tuning.order_margin)


def _uses_exact_search(design: Design, problem: SearchProblem) -> bool:
    s, d = len(design.spec.mediators), design.spec.n_columns
    # The non-Gaussian score reads every row, which is too slow for the largest exact searches.
    return design.options.solver == "search" and exact.is_tractable(
        s, d, once=not problem.data.size
    )


def _add_non_mediator_parents(
    result: SearchResult, cov: Array, problem: SearchProblem
) -> SearchResult:
    """Add the parents of the outcome and the treatment, which do not depend on the order."""
    s = result.order.shape[1]
    allowed = np.repeat(problem.width[None, s:] > 0, len(cov), axis=0)
    others = select_parents(cov, problem, np.arange(s, len(problem.response_column)), allowed)[0]
    return replace(result, selected=np.concatenate([result.selected[:, :s], others], axis=1))


def _get_row_weights(problem: SearchProblem, weights: Array | None, batch: int) -> Array:
    """Return `weights` if the score reads the rows, and otherwise an empty array for the kernels."""
    return weights if weights is not None and problem.data.size else np.empty((batch, 0))


def _compute_mediator_covariance(design: Design, cov: Array) -> Array:
    """Return the mediators' covariance given the pre-mediator columns, in the original units."""
    columns = design.spec.node_columns[: len(design.spec.mediators)]
    scale = design.spec.scale[columns]
    return compute_residual_covariance(cov, columns, np.arange(columns[0])) * np.outer(scale, scale)


def find_initial_order(design: Design, cov: Array) -> tuple[Array, float]:
    """Return an order that is invariant to the mediators' listing, and their common error variance.

    With equal error variances, the mediator with the smallest residual variance comes next (Chen,
    Drton and Wang, 2019). Otherwise the one with the lowest R² does, and the variance returned is 0.
    """
    spec, equal = design.spec, design.options.noise == "equal"
    columns = spec.node_columns[: len(spec.mediators)]
    residual = _compute_mediator_covariance(design, cov)
    total = np.diag(cov)[columns] * spec.scale[columns] ** 2
    errors = residual.copy()

    def compute_keys(prefix: list[int]) -> Array:
        if prefix:
            last = prefix[-1]
            residual[:] -= np.outer(residual[last], residual[last] / residual[last, last])
        return residual.diagonal() if equal else -residual.diagonal() / total

    order = build_order(design.constraints.precedes, compute_keys)
    if not equal:
        return order, 0.0
    return order, float(np.mean(np.linalg.cholesky(errors[np.ix_(order, order)]).diagonal() ** 2))


def _estimate_term_design_effects(design: Design) -> Array:
    """Return each term's design effect in each equation, as the mean over its columns."""
    if not design.options.cluster:
        return np.ones(design.constraints.width.shape)
    spec, sample, s = design.spec, design.sample, len(design.spec.mediators)
    complete = design.data.is_complete
    rows = design.data.standardized[complete, :-1]
    sampling = sample.weights[complete], sample.units[complete]
    effects = np.ones((len(spec.node_columns), spec.n_columns))
    # An equation is not residualized on columns that are inadmissible in it.
    for_mediators = spec.roles != "context"
    for_treatment = for_mediators & (np.arange(spec.n_columns) <= spec.node_columns[-1])
    for nodes, columns in (
        (np.arange(s), np.flatnonzero(for_mediators)),
        (np.array([s]), np.arange(spec.n_columns)),
        (np.arange(s + 1, len(effects)), np.flatnonzero(for_treatment)),
    ):
        responses = np.searchsorted(columns, spec.node_columns[nodes])
        effects[nodes[:, None], columns] = estimate_design_effects(
            rows[:, columns], *sampling, responses
        )
    return np.stack([effects[:, term.columns].mean(axis=1) for term in spec.terms], axis=1)
