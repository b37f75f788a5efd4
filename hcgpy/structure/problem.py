"""The input and result types of the structure solvers.

*Nodes* are the equations: the s mediators, the outcome, then the treatment. *Terms* are the candidate
parents, each a range of adjacent columns. The constraint h2 holds exactly because an inadmissible
term has width 0; h1 holds because a mediator's parents precede it in an order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcgpy.numerics.arrays import Array
from hcgpy.numerics.sweep import SweepState, allocate_sweep


class SearchProblem(NamedTuple):
    """The score to minimize: the sum over nodes of the deviance plus a penalty for each parent."""

    response_column: Array  # (nodes,): each node's response column
    term_start: Array  # (terms,): each term's first column
    width: Array  # (nodes, terms): its column count in that equation; 0 where it is not admissible
    required: Array  # (nodes, terms) bool
    penalty: Array  # (nodes, terms)
    penalty_ratio: Array  # (nodes, terms): exp(penalty / n), which saves a logarithm at each step
    precision: Array  # (nodes,): n over a known error variance; 0 where the variance is estimated
    precedes: Array  # (s, s) bool: the first mediator must come before the second
    data: Array  # (d, n): the data for noise="nongaussian"; otherwise empty
    first_mediator: int  # the term index of mediator 0; the others follow it
    n: float  # the effective sample size
    tie_tolerance: float  # scores that differ by at most this are tied


class Workspace(NamedTuple):
    """Work arrays for the selection of parents."""

    full: SweepState  # the regression on every allowed term, reused from node to node
    mask: Array  # (d,) bool: the columns of that regression
    block: Array  # a square matrix for the widest term
    residual: Array  # (n,)


def allocate_workspace(problem: SearchProblem, d: int) -> Workspace:
    """Allocate the work arrays for one thread."""
    side = int(problem.width.max()) + 1
    return Workspace(
        allocate_sweep(d),
        np.empty(d, np.bool_),
        np.empty((side, side)),
        np.empty(problem.data.shape[1]),
    )


@dataclass(frozen=True)
class SearchResult:
    """The best order and parents of each sample in a batch."""

    order: Array  # (batch, s)
    selected: Array  # (batch, nodes, terms) bool
    h1: Array  # (batch,): the continuous solver's h1 before rounding; 0 for other solvers


@dataclass(frozen=True)
class OrderCandidates:
    """The scores of alternative orders, relative to the best order of one sample.

    A mediator's total effect depends only on the set of mediators before it. `prefixes` lists such
    sets. `excess[i, c]` is the minimum excess score of an order in which set c, without i, precedes i.
    """

    best: Array  # (s,)
    prefixes: Array  # (candidates, s) bool
    excess: Array  # (s, candidates)
    # Returns full orders (pairs, s) that attain `excess`, given mediators and candidates (pairs,).
    complete_orders: Callable[[Array, Array], Array]


def get_allowed_terms(problem: SearchProblem, order: Array) -> Array:
    """Return the mask (batch, nodes, terms) of allowed parents under each `order` (batch, s)."""
    s, first = order.shape[1], problem.first_mediator
    position = np.argsort(order, axis=1)
    allowed = np.repeat(problem.width[None] > 0, len(order), axis=0)
    allowed[:, :s, first : first + s] &= position[:, None, :] < position[:, :, None]
    return allowed


def build_order(precedes: Array, key: Array | Callable[[list[int]], Array]) -> Array:
    """Sort the mediators topologically under `precedes`, choosing the smallest `key` at each step.

    `key` is an array (s,), or a function that computes one from the order so far.
    """
    order: list[int] = []
    in_degree = precedes.sum(axis=0)
    for _ in precedes:
        keys = key(order) if callable(key) else key
        order.append(int(np.where(in_degree, np.inf, keys).argmin()))
        in_degree -= precedes[order[-1]]
        in_degree[order[-1]] = -1
    return np.array(order)
