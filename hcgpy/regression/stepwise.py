"""Stepwise selection of terms. The caller supplies the entry and removal tests.

The structure search runs too often for Python, and has a compiled form on moments in
`hcgpy.structure.parents`.
"""

import math
from collections.abc import Callable, Iterable, Sequence

# From the selected terms to the candidates that pass the entry test given those, strongest first.
type CandidateRanking[Term] = Callable[[list[Term]], Iterable[Term]]


def select_forward[Term](
    rank_candidates: CandidateRanking[Term],
    initial: Sequence[Term] = (),
    try_add: Callable[[Term], bool] = lambda term: True,
    max_terms: float = math.inf,
) -> list[Term]:
    """Add the strongest candidate that `try_add` accepts, until there is none.

    A ranking is consumed only up to the accepted candidate, so it may be computed lazily.
    """
    selected = list(initial)
    while len(selected) < max_terms:
        term = next(filter(try_add, rank_candidates(selected)), None)
        if term is None:
            break
        selected.append(term)
    return selected


def eliminate_backward[Term](
    terms: Sequence[Term],
    compute_removal_ratio: Callable[[Term, list[Term]], float],
    initial: Sequence[Term] = (),
) -> list[Term]:
    """Remove the weakest term until all pass their tests, or only the `initial` terms are left.

    `compute_removal_ratio` returns a term's p-value, given the other terms, over its threshold.
    """
    selected = list(terms)
    while selected and selected != list(initial):
        ratios = [
            compute_removal_ratio(term, [other for other in selected if other != term])
            for term in selected
        ]
        if max(ratios) < 1:
            break
        del selected[ratios.index(max(ratios))]
    return selected


def exchange_terms[Term](
    terms: Sequence[Term], rank_candidates: CandidateRanking[Term]
) -> list[Term]:
    """Replace each term in turn with the strongest candidate given the others, if there is one.

    This removes an early term that was only a proxy for a later one. The last term is kept, because
    forward selection chose it given all the others.
    """
    selected = list(terms)
    for term in terms[:-1]:
        selected.remove(term)
        selected = select_forward(rank_candidates, selected, max_terms=len(selected) + 1)
    return selected
